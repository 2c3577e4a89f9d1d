#include "model/steps/pooled_filters.hpp"

#include <algorithm>
#include <utility>

#include "model/steps/packed_layer.hpp"

namespace elmcore {
namespace {

template <class T>
Index filter_panel() {
  return 2 * kernels<T>().lanes;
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
      padded_(round_up(plain_.filters.weights.cols(), filter_panel<T>())),
      weights_(Matrix<T>::Zero(padded_ / filter_panel<T>(),
                               plain_.filters.weights.rows() * filter_panel<T>())),
      bias_(RowVector<T>::Zero(padded_)),
      down_(plain_.down.cast<T>()),
      across_(plain_.across.cast<T>()) {
  const Matrix<double>& given = plain_.filters.weights;
  for (Index j = 0; j < given.cols(); ++j) {
    bias_[j] = static_cast<T>(plain_.filters.bias[j]);
    for (Index i = 0; i < given.rows(); ++i)
      weights_(j / filter_panel<T>(), i * filter_panel<T>() + j % filter_panel<T>()) =
          static_cast<T>(given(i, j));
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

template <class T>
Index PackedFilters<T>::scratch_size() const {
  return (across_.cols() + down_.rows() * across_.rows()) * padded_;
}

template <class T>
void PackedFilters<T>::apply(const T* in, Index rows, T* out, T* scratch) const noexcept {
  const simd::PackedFields<T> fields{plain_.field_height,
                                     plain_.field_width,
                                     plain_.channels,
                                     plain_.width(),
                                     plain_.filters.weights.cols(),
                                     padded_,
                                     weights_.data(),
                                     bias_.data(),
                                     plain_.filters.activation,
                                     plain(down_),
                                     plain(across_),
                                     across_spans_.data(),
                                     down_spans_.data()};
  for (Index i = 0; i < rows; ++i) {
    kernels<T>().pool_filters(fields, in, out, scratch);
    PackedLayer<T>::pad(out, outputs());
    in += PackedLayer<T>::stride(inputs());
    out += PackedLayer<T>::stride(outputs());
  }
}

template class PackedFilters<float>;
template class PackedFilters<double>;

}  // namespace elmcore
