#include "model/chain.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <stdexcept>
#include <string>

#include "platform/threads.hpp"

namespace elmcore {

void standardize_row(double* row, Index width) noexcept {
  kernels().standardize(row, width, kVarianceFloor);
}

void refuse_overflow(Index row, const char* name) {
  throw std::invalid_argument("row " + std::to_string(row) + " of " + name +
                              " lies so far from the training data that the model overflows");
}

Matrix<double> Envelope::bounds() const {
  constexpr double kMost = std::numeric_limits<double>::max();
  const RowVector<double> margin = reach.cwiseProduct((high - low).cwiseMin(kMost));
  Matrix<double> both(low.size(), 2);
  both.col(0) = (low - margin).cwiseMax(-kMost);
  both.col(1) = (high + margin).cwiseMin(kMost);
  return both;
}

template <class T>
void Chain<T>::check() const {
  Index width = inputs();
  bool fits = width > 0 && input.scale.size() == width;
  for (const Layer<T>& layer : layers) {
    fits = fits && layer.weights.rows() == width;
    width = layer.weights.cols();
    const auto optional = [&](Index size) { return size == 0 || size == width; };
    fits = fits && width > 0 && layer.bias.size() == width && optional(layer.radial.size()) &&
           optional(static_cast<Index>(layer.mixed.size()));
  }
  fits = fits && output_scale.size() == output_offset.size() &&
         (output_scale.size() == 0 || output_scale.size() == width);
  const Index bounded = envelope.empty() ? 0 : output_scale.size();
  fits = fits && envelope.low.size() == bounded && envelope.high.size() == bounded &&
         envelope.reach.size() == bounded;
  if (!fits) throw std::invalid_argument("the stages of the model do not fit each other");
}

template <class T>
Chain<T> Chain<T>::without_last_layer() const {
  if (layers.empty()) throw std::invalid_argument("the model has no layer");
  Chain shorter(input);
  shorter.layers.assign(layers.begin(), layers.end() - 1);
  shorter.output_scale = output_scale;
  shorter.output_offset = output_offset;
  shorter.envelope = envelope;
  return shorter;
}

template <class T>
void ChainSource<T>::read_scaled(Index row, Index col, View<T> out) const {
  const Scaling& scaling = chain_.input;
  parallel_ranges(out.rows(), x_.cols, [&](Index first, Index count) {
    const Index step = std::min(count, ceil_div(4096, x_.cols));
    Matrix<double> block(step, x_.cols);
    for (Index done = 0; done < count; done += step) {
      const Index height = std::min(step, count - done);
      x_.read<double>(row + first + done, 0, block.topRows(height));
      for (Index i = 0; i < height; ++i) {
        double* values = &block(i, 0);
        T* to = &out(first + done + i, 0);
        if (!scaling.per_sample) {
          kernels<T>().affine(values + col, &scaling.offset[col], &scaling.scale[col], nullptr, to,
                              out.cols());
          continue;
        }
        kernels<double>().affine(values, scaling.offset.data(), scaling.scale.data(), nullptr,
                                 values, x_.cols);
        standardize_row(values, x_.cols);
        cast_row(values + col, out.cols(), to);
      }
    }
  });
}

template <class T>
void ChainSource<T>::read(Index row, Index col, View<T> out) const {
  const std::vector<Layer<T>>& layers = chain_.layers;
  if (layers.empty()) return read_scaled(row, col, out);
  const std::size_t first_dense = sparse_ ? 1 : 0;
  Index widest = 0;
  for (std::size_t i = first_dense; i < layers.size(); ++i)
    widest = std::max(widest, layers[i].weights.rows());
  const Index step = std::min(block_lines(widest), out.rows());
  for (std::size_t i = first_dense; i < layers.size(); ++i) {
    if (inputs_[i].rows() < step)
      inputs_[i] = allocate<T>(step, layers[i].weights.rows(), "a block of rows");
  }
  for (Index done = 0; done < out.rows(); done += step) {
    const Index height = std::min(step, out.rows() - done);
    if (!sparse_) read_scaled(row + done, 0, inputs_[0].topRows(height));
    for (std::size_t i = 0; i < layers.size(); ++i) {
      const bool last = i + 1 == layers.size();
      const View<T> to =
          last ? View<T>(out.middleRows(done, height)) : View<T>(inputs_[i + 1].topRows(height));
      if (i < first_dense) {
        sparse_->apply(x_, row + done, last ? col : 0, to);
      } else {
        layers[i].apply(inputs_[i].topRows(height), last ? col : 0, to,
                        last ? rounding_ : Rounding::kNone);
      }
    }
  }
}

template <class Out, class T>
Matrix<Out> forward(const Chain<T>& chain, const Table& x) {
  if (x.cols != chain.inputs()) {
    throw std::invalid_argument("X has " + std::to_string(x.cols) +
                                " features, but the model expects " +
                                std::to_string(chain.inputs()));
  }
  largest_finite_magnitude(x, "X");
  Matrix<Out> result = allocate<Out>(x.rows, chain.outputs(), "the output");
  const Matrix<double> bounds = chain.envelope.bounds();
  for_row_blocks(ChainSource<T>(chain, x), [&](Index row, View<T> block) {
    parallel_ranges(block.rows(), block.cols(), [&](Index first, Index count) {
      for (Index i = first; i < first + count; ++i) {
        auto out = result.row(row + i);
        if (chain.output_scale.size() == 0) {
          out = block.row(i).template cast<Out>();
        } else {
          out = (block.row(i).template cast<double>().cwiseProduct(chain.output_scale) +
                 chain.output_offset)
                    .template cast<Out>();
        }
        if (!all_finite(out.data(), out.size())) refuse_overflow(row + i, "X");
        for (Index j = 0; j < bounds.rows(); ++j)
          out[j] = static_cast<Out>(std::min(std::max<double>(out[j], bounds(j, 0)), bounds(j, 1)));
      }
    });
  });
  return result;
}

Chain<double> widened(const Chain<float>& chain) {
  Chain<double> wide(chain.input);
  for (const Layer<float>& layer : chain.layers) {
    wide.layers.push_back({layer.weights.cast<double>(), layer.bias.cast<double>(),
                           layer.activation, layer.radial.cast<double>(), layer.mixed});
  }
  wide.output_scale = chain.output_scale;
  wide.output_offset = chain.output_offset;
  wide.envelope = chain.envelope;
  return wide;
}

template struct Chain<float>;
template struct Chain<double>;
template class ChainSource<float>;
template class ChainSource<double>;
template Matrix<float> forward<float>(const Chain<float>&, const Table&);
template Matrix<double> forward<double>(const Chain<float>&, const Table&);
template Matrix<double> forward<double>(const Chain<double>&, const Table&);

}  // namespace elmcore
