#include "model/steps/convolutions.hpp"

#include <limits>
#include <vector>

namespace elmcore {
namespace {

template <class T>
class PackedConvolutions final : public Packed<T> {
  static constexpr Index kRoom = 4 * Packed<T>::kLine, kReach = simd::kTaps / 2;

 public:
  explicit PackedConvolutions(const Convolutions& plain)
      : Packed<T>(plain.inputs(), plain.outputs()),
        plain_(plain),
        margin_(kReach * static_cast<Index>(plain.kernels.col(0).maxCoeff())),
        apart_(round_up(plain.length + margin_, Packed<T>::kLine)),
        lines_(round_up(margin_ + 2 * plain.channels * apart_ + kRoom, Packed<T>::kLine)),
        thresholds_(plain.thresholds.cast<T>()) {
    for (const auto& kernel : plain.kernels.rowwise()) {
      const auto dilation = static_cast<Index>(kernel[0]),
                 before = static_cast<Index>(kernel[1]) * kReach * dilation;
      const Index places = plain.length - 2 * (kReach * dilation - before);
      for (Index i = 0; i < static_cast<Index>(kernel[2]); ++i) {
        const auto term = plain.terms.row(static_cast<Index>(terms_.size()));
        terms_.push_back({margin_ + static_cast<Index>(term[0]) * apart_ - before, {}});
        cast_row(term.data() + 1, simd::kTaps, terms_.back().weights);
      }
      const Index pools =
          (kernels_.empty() ? 0 : kernels_.back().pools_end) + static_cast<Index>(kernel[3]);
      kernels_.push_back({dilation, places, static_cast<Index>(terms_.size()), pools});
      work_ += places * static_cast<Index>(simd::kTaps * kernel[2] + kernel[3]);
    }
  }

  void apply(const T* in, Index rows, T* out, T* scratch) const noexcept override {
    const simd::PackedSeries<T> series{kernels_.data(), kernels_.data() + kernels_.size(),
                                       terms_.data(), thresholds_.data()};
    const Index length = plain_.length;
    std::fill_n(scratch, lines_, T(0));
    for (Index i = 0; i < rows; ++i, in += this->in_stride, out += this->out_stride) {
      for (Index channel = 0; channel < plain_.channels; ++channel) {
        const T* from = in + channel * length;
        T *values = scratch + margin_ + channel * apart_,
          *changes = values + plain_.channels * apart_;
        std::copy_n(from, length, values);
        for (Index t = 1; t < length; ++t) changes[t] = from[t] - from[t - 1];
      }
      kernels<T>().pool_series(series, scratch, out, scratch + lines_);
      // A comparison would hide it.
      if (!all_finite(in, this->inputs))
        std::fill_n(out, this->outputs, std::numeric_limits<T>::quiet_NaN());
      this->pad(out, this->outputs);
    }
  }

  Index scratch_size() const override { return lines_ + plain_.length + kRoom; }
  Index work() const override { return work_; }
  Record record() const override { return plain_.record(); }

 private:
  Convolutions plain_;
  Index margin_, apart_, lines_, work_ = 0;  // the zeros before a line; two lines; all of them
  RowVector<T> thresholds_;
  std::vector<simd::SeriesKernel> kernels_;
  std::vector<simd::SeriesTerm<T>> terms_;
};

}  // namespace

std::optional<Convolutions> Convolutions::read(Record& record, Index width) {
  if (record.kind != "convolutions") return std::nullopt;
  const RowVector<double> shape = record.take("series", 1, 2);
  if (!is_index(shape[0] - 1, kMostNumbers) || !is_index(shape[1] - 1, kMostNumbers) ||
      shape.prod() > kMostNumbers ||
      (width != kAnyWidth && static_cast<double>(width) != shape.prod()))
    refuse_damaged("its series have the wrong shape");
  Convolutions step{static_cast<Index>(shape[0]), static_cast<Index>(shape[1]),
                    record.take("kernels", kAnyWidth, 4),
                    record.take("terms", kAnyWidth, 1 + simd::kTaps), record.take("thresholds", 1)};
  bool valid = step.kernels.col(2).sum() == static_cast<double>(step.terms.rows()) &&
               step.kernels.col(3).sum() == static_cast<double>(step.outputs());
  const Index widest = (step.length - 1) / (simd::kTaps - 1);  // dilation that fits without padding
  for (const auto& kernel : step.kernels.rowwise()) {
    valid = valid && is_index(kernel[1], 2) && is_index(kernel[0] - 1, widest + (kernel[1] == 1)) &&
            is_index(kernel[2] - 1, step.terms.rows()) && is_index(kernel[3] - 1, step.outputs());
  }
  for (const double line : step.terms.col(0)) valid = valid && is_index(line, 2 * step.channels);
  if (!valid) refuse_damaged("its convolutions do not fit their series");
  return step;
}

Record Convolutions::record() const {
  const Eigen::RowVector2<Index> shape(channels, length);
  return Record{"convolutions"}
      .add("series", shape.cast<double>())
      .add("kernels", kernels)
      .add("terms", terms)
      .add("thresholds", thresholds);
}

template <class T>
std::unique_ptr<const Packed<T>> Convolutions::packed() const {
  return std::make_unique<PackedConvolutions<T>>(*this);
}

template <class T>
void Convolutions::apply(ConstView<T> in, Index first, View<T> out, Rounding) const {
  apply_packed<T>(PackedConvolutions<T>(*this), in, first, out);
}

#define ELMCORE_INSTANTIATE(T)                                            \
  template std::unique_ptr<const Packed<T>> Convolutions::packed() const; \
  template void Convolutions::apply<T>(ConstView<T>, Index, View<T>, Rounding) const;
ELMCORE_INSTANTIATE(float)
ELMCORE_INSTANTIATE(double)
#undef ELMCORE_INSTANTIATE

}  // namespace elmcore
