#include "model/steps/filters.hpp"

#include <string_view>
#include <vector>

namespace elmcore {
namespace {

constexpr std::string_view kSplitKind = "filters crelu";

template <class T>
class PackedFilters final : public Packed<T> {
 public:
  explicit PackedFilters(const PooledFilters& filters)
      : Packed<T>(filters.inputs(), filters.outputs()),
        plain_(filters),
        down_(plain_.down.cast<T>()),
        across_(plain_.across.cast<T>()) {
    const Index lanes = kernels<T>().lanes;
    const Index panel = plain_.filters.outputs() <= lanes ? lanes : 2 * lanes;
    bias_.setZero(round_up(plain_.filters.outputs(), panel));
    weights_.setZero(bias_.size() / panel, plain_.filters.inputs() * panel);
    const Matrix<double>& given = plain_.filters.weights;
    for (Index j = 0; j < given.cols(); ++j) {
      bias_[j] = static_cast<T>(plain_.filters.bias[j]);
      for (Index i = 0; i < given.rows(); ++i)
        weights_(j / panel, i * panel + j % panel) = static_cast<T>(given(i, j));
    }
    const auto span_of = [](const auto& weights) {
      simd::Span span{0, weights.size()};
      while (span.first < span.end && weights[span.first] == 0) ++span.first;
      while (span.first < span.end && weights[span.end - 1] == 0) --span.end;
      return span;
    };
    for (const auto& weights : across_.rowwise()) across_spans_.push_back(span_of(weights));
    for (const auto& weights : down_.colwise()) down_spans_.push_back(span_of(weights));
  }

  void apply(const T* in, Index rows, T* out, T* scratch) const noexcept override {
    const simd::PackedFields<T> fields{plain_.field_height,  plain_.field_width,
                                       plain_.channels,      plain_.width(),
                                       plain_.stride(),      plain_.filters.outputs(),
                                       bias_.size(),         weights_.data(),
                                       bias_.data(),         plain_.filters.activation,
                                       plain_.split,         static_cast<T>(plain_.threshold),
                                       plain(down_),         plain(across_),
                                       across_spans_.data(), down_spans_.data()};
    for (Index i = 0; i < rows; ++i, in += this->in_stride, out += this->out_stride) {
      if (plain_.frame) frame(in, scratch);
      kernels<T>().pool_filters(fields, plain_.frame ? scratch : in, out, scratch + framed_size());
      this->pad(out, this->outputs);
    }
  }

  Index scratch_size() const override {
    return framed_size() + (across_.cols() + plain_.pools()) * bias_.size();
  }
  Index work() const override { return down_.cols() * across_.cols() * weights_.size(); }
  Record record() const override { return plain_.record(); }

 private:
  Index framed_size() const {
    const Index numbers = plain_.height() * plain_.width() * plain_.channels;
    return plain_.frame ? round_up(numbers, this->kLine) : 0;
  }

  void frame(const T* image, T* to) const noexcept {
    const FieldFrame& given = *plain_.frame;
    const Index width = plain_.width(), pixel = plain_.channels;
    const Index first = std::min(given.left, width);
    const Index end = std::min(given.left + given.width, width);
    for (Index y = 0; y < plain_.height(); ++y, to += width * pixel) {
      const T* line =
          image + std::clamp<Index>(y - given.top, 0, given.height - 1) * given.width * pixel;
      for (Index x = 0; x < first; ++x) std::copy_n(line, pixel, to + x * pixel);
      std::copy_n(line, (end - first) * pixel, to + first * pixel);
      for (Index x = end; x < width; ++x)
        std::copy_n(line + (given.width - 1) * pixel, pixel, to + x * pixel);
    }
  }

  PooledFilters plain_;
  Matrix<T> weights_;  // a row for each panel of filters
  RowVector<T> bias_;  // padded to whole panels
  Matrix<T> down_, across_;
  std::vector<simd::Span> across_spans_, down_spans_;
};

FieldFrame frame_of(const RowVector<double>& numbers) {
  const auto is_size = [](double each) { return is_index(each, PooledFilters::kMostNumbers + 1); };
  if (!std::all_of(numbers.begin(), numbers.end(), is_size) ||
      numbers[0] * numbers[1] * numbers[4] == 0)
    refuse_damaged("its filters have no valid frame");
  const RowVector<Index> sizes = numbers.cast<Index>();
  return {sizes[0], sizes[1], sizes[2], sizes[3], sizes[4]};
}

}  // namespace

bool PooledFilters::within_limits() const {
  const auto fit = [](Index a, Index b, Index c) {
    return static_cast<double>(a) * static_cast<double>(b) * static_cast<double>(c) <= kMostNumbers;
  };
  const Index padded = round_up(filters.weights.cols(), 32);  // enough on any instruction set
  return fit(height(), width(), channels) && fit(1, across.cols(), padded) &&
         fit(1, pools(), padded) && (!frame || fit(frame->height, frame->width, channels));
}

std::optional<PooledFilters> PooledFilters::read(Record& record, Index given_width) {
  const bool parts = record.kind == kSplitKind;
  const auto activation = parts ? std::optional(Activation::kIdentity)
                                : record.choice<Activation>("filters", kActivationNames);
  if (!activation) return std::nullopt;
  const RowVector<double> field = record.take("field", 1, 3);
  Layer<double> layer{record.take("weights"), {}, *activation};
  layer.bias = record.take("bias", 1, layer.weights.cols());
  if (field.minCoeff() < 1 || field != field.array().floor().matrix() ||
      field.prod() != static_cast<double>(layer.weights.rows())) {
    refuse_damaged("its filters do not fit their field");
  }
  const RowVector<Index> sizes = field.cast<Index>();
  PooledFilters pooled{
      sizes[0], sizes[1], sizes[2], std::move(layer), record.take("down"), record.take("across")};
  pooled.split = parts;
  if (record.has("frame")) pooled.frame = frame_of(record.take("frame", 1, 5));
  if (parts) pooled.threshold = record.take("threshold", 1, 1)(0, 0);
  if (!pooled.within_limits()) refuse_damaged("its images are too large");
  if (given_width != kAnyWidth && given_width != pooled.inputs())
    refuse_damaged("its images have the wrong shape");
  return pooled;
}

Record PooledFilters::record() const {
  Record found = filters.record();
  found.kind =
      split ? std::string(kSplitKind) : "filters " + std::string(name_of(filters.activation));
  if (frame) {
    const Eigen::RowVector<Index, 5> sizes(frame->height, frame->width, frame->top, frame->left,
                                           frame->stride);
    found.add("frame", sizes.cast<double>());
  }
  if (split) found.add("threshold", RowVector<double>::Constant(1, threshold));
  const Eigen::RowVector3<Index> field(field_height, field_width, channels);
  return found.add("field", field.cast<double>()).add("down", down).add("across", across);
}

template <class T>
std::unique_ptr<const Packed<T>> PooledFilters::packed() const {
  return std::make_unique<PackedFilters<T>>(*this);
}

template <class T>
void PooledFilters::apply(ConstView<T> in, Index first, View<T> out, Rounding) const {
  apply_packed<T>(PackedFilters<T>(*this), in, first, out);
}

#define ELMCORE_INSTANTIATE(T)                                             \
  template std::unique_ptr<const Packed<T>> PooledFilters::packed() const; \
  template void PooledFilters::apply<T>(ConstView<T>, Index, View<T>, Rounding) const;
ELMCORE_INSTANTIATE(float)
ELMCORE_INSTANTIATE(double)
#undef ELMCORE_INSTANTIATE

}  // namespace elmcore
