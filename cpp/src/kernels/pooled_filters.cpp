#include "elmcore/kernels/pooled_filters.hpp"

#include <algorithm>
#include <utility>

#include "elmcore/kernels/packed_layer.hpp"
#include "microkernel.hpp"

namespace elmcore {
namespace {

constexpr int kPlaces = 6;  // along a line, at once
template <class T>
constexpr int kFilterPanel = 2 * detail::Microkernel<T>::kLanes;  // filters at once
template <class T>
using Panel = Eigen::Array<T, kFilterPanel<T>, 1>;

struct Field {
  Index lines, run;          // a field is `lines` runs of `run` numbers
  Index line_stride, pixel;  // in the image
  Index out_stride;
};

// Neighbouring fields overlap in the image, so they are read where they lie, and never copied.
template <int Places, class T>
void respond_at(const Field& field, const T* image, const T* weights, T* out) {
  using namespace Eigen::internal;
  using Packet = typename detail::Microkernel<T>::Packet;
  constexpr int kLanes = kFilterPanel<T> / 2;
  Packet low[Places], high[Places];
  ELMCORE_UNROLL
  for (int i = 0; i < Places; ++i) low[i] = high[i] = pset1<Packet>(T(0));
  for (Index line = 0; line < field.lines; ++line, image += field.line_stride) {
    for (Index k = 0; k < field.run; ++k, weights += kFilterPanel<T>) {
      const Packet first = ploadu<Packet>(weights), second = ploadu<Packet>(weights + kLanes);
      ELMCORE_UNROLL
      for (int i = 0; i < Places; ++i) {
        const Packet value = pset1<Packet>(image[i * field.pixel + k]);
        low[i] = pmadd(value, first, low[i]);
        high[i] = pmadd(value, second, high[i]);
      }
    }
  }
  ELMCORE_UNROLL
  for (int i = 0; i < Places; ++i) {
    pstoreu(out + i * field.out_stride, low[i]);
    pstoreu(out + i * field.out_stride + kLanes, high[i]);
  }
}

}  // namespace

bool PooledFilters::within_limits() const {
  const auto fit = [](Index a, Index b, Index c) {
    return static_cast<double>(a) * static_cast<double>(b) * static_cast<double>(c) <= kMostNumbers;
  };
  const Index padded = round_up(filters.weights.cols(), 32);  // enough on any instruction set
  return fit(height(), width(), channels) && fit(1, across.cols(), padded) &&
         fit(down.rows(), across.rows(), padded);
}

template <class T>
PackedFilters<T>::PackedFilters(PooledFilters plain)
    : plain_(std::move(plain)),
      padded_(round_up(plain_.filters.weights.cols(), kFilterPanel<T>)),
      weights_(Matrix<T>::Zero(padded_ / kFilterPanel<T>,
                               plain_.filters.weights.rows() * kFilterPanel<T>)),
      bias_(RowVector<T>::Zero(padded_)),
      down_(plain_.down.cast<T>()),
      across_(plain_.across.cast<T>()) {
  const Matrix<double>& given = plain_.filters.weights;
  for (Index j = 0; j < given.cols(); ++j) {
    bias_[j] = static_cast<T>(plain_.filters.bias[j]);
    for (Index i = 0; i < given.rows(); ++i)
      weights_(j / kFilterPanel<T>, i * kFilterPanel<T> + j % kFilterPanel<T>) =
          static_cast<T>(given(i, j));
  }
  const auto span_of = [](const auto& weights) {
    Span span{0, weights.size()};
    while (span.first < span.end && weights[span.first] == 0) ++span.first;
    while (span.first < span.end && weights[span.end - 1] == 0) --span.end;
    return span;
  };
  for (const auto& weights : across_.rowwise()) across_spans_.push_back(span_of(weights));
  for (const auto& weights : down_.colwise()) down_spans_.push_back(span_of(weights));
}

template <class T>
Index PackedFilters<T>::scratch_size() const {
  return (across_.cols() + down_.rows() * across_.rows()) * padded_;
}

template <class T>
void PackedFilters<T>::respond(const T* line, T* responses) const noexcept {
  const Index places = across_.cols(), pixel = plain_.channels;
  const Field field{plain_.field_height, plain_.field_width * pixel, plain_.width() * pixel, pixel,
                    padded_};
  const Index step = places >= kPlaces ? kPlaces : 1;
  const auto kernel = places >= kPlaces ? respond_at<kPlaces, T> : respond_at<1, T>;
  for (Index panel = 0; panel < weights_.rows(); ++panel) {
    for (Index next = 0; next < places; next += step) {
      const Index place = std::min(next, places - step);  // the last tile overlaps its neighbour
      kernel(field, line + place * pixel, &weights_(panel, 0),
             responses + place * padded_ + panel * kFilterPanel<T>);
    }
  }
  auto all = Matrix<T>::Map(responses, places, padded_);
  activate<T>(plain_.filters.activation, bias_.data(), all);
}

template <class T>
void PackedFilters<T>::pool(Index line, const T* responses, T* sums) const noexcept {
  const Span lines = down_spans_[line];
  for (Index col = 0; col < across_.rows(); ++col) {
    const Span places = across_spans_[col];
    for (Index first = 0; first < padded_; first += kFilterPanel<T>) {
      Panel<T> sum = Panel<T>::Zero();
      for (Index x = places.first; x < places.end; ++x)
        sum += across_(col, x) * Panel<T>::Map(responses + x * padded_ + first);
      for (Index row = lines.first; row < lines.end; ++row) {
        Panel<T>::Map(sums + (row * across_.rows() + col) * padded_ + first) +=
            down_(row, line) * sum;
      }
    }
  }
}

template <class T>
void PackedFilters<T>::apply(const T* in, Index rows, T* out, T* scratch) const noexcept {
  const Index pools = down_.rows() * across_.rows(), count = plain_.filters.weights.cols();
  T* responses = scratch;
  auto sums = Matrix<T>::Map(scratch + across_.cols() * padded_, pools, padded_);
  for (Index i = 0; i < rows; ++i) {
    sums.setZero();
    for (Index line = 0; line < down_.cols(); ++line) {
      respond(in + line * plain_.width() * plain_.channels, responses);
      pool(line, responses, sums.data());
    }
    // By whole panels, since Eigen's scalar root rounds differently from its vector one.
    for (T* at = sums.data(); at < sums.data() + sums.size(); at += kFilterPanel<T>)
      Panel<T>::Map(at) = Panel<T>::Map(at).abs().sqrt();
    Matrix<T>::Map(out, pools, count) = sums.leftCols(count);
    PackedLayer<T>::pad(out, outputs());
    in += PackedLayer<T>::stride(inputs());
    out += PackedLayer<T>::stride(outputs());
  }
}

template class PackedFilters<float>;
template class PackedFilters<double>;

}  // namespace elmcore
