#include "model/blocks.hpp"

#include <algorithm>
#include <stdexcept>
#include <string>

#include "platform/threads.hpp"

namespace elmcore {

void refuse_overflow(Index row, const char* name) {
  throw std::invalid_argument("row " + std::to_string(row) + " of " + name +
                              " lies so far from the training data that the model overflows");
}

template <class T>
ChainSource<T>::ChainSource(const Chain<T>& chain, const Table& x, Rounding rounding)
    : chain_(chain),
      x_(x),
      rounding_(rounding),
      layers_(chain.layer_places()),
      inputs_(layers_.size()) {
  if (SparseLayer<T>::suits(chain, x)) sparse_.emplace(chain);
}

template <class T>
void ChainSource<T>::read_through(const Table& x, std::size_t first, std::size_t end, Index row,
                                  Index col, View<T> out) const {
  const Step<T>* steps = chain_.steps.data();
  const Affine* alone = end == first + 1 ? std::get_if<Affine>(steps + first) : nullptr;
  const Index width = alone ? out.cols() : x.cols;
  parallel_ranges(out.rows(), width, [&](Index from, Index count) {
    const Index step = std::min(count, ceil_div(4096, width));
    Matrix<double> block(step, width);
    for (Index done = 0; done < count; done += step) {
      const Index height = std::min(step, count - done);
      x.read<double>(row + from + done, alone ? col : 0, block.topRows(height));
      if (alone) {
        kernels<T>().affine(plain(block.topRows(height)), &alone->offset[col], &alone->scale[col],
                            &alone->shift[col], &out(from + done, 0), out.outerStride());
        continue;
      }
      for (Index i = 0; i < height; ++i) {
        apply_to_row(steps + first, steps + end, &block(i, 0), x.cols,
                     x.element == Element::kFloat32);
        cast_row(&block(i, col), out.cols(), &out(from + done + i, 0));
      }
    }
  });
}

template <class T>
void ChainSource<T>::read(Index row, Index col, View<T> out) const {
  if (layers_.empty()) return read_through(x_, 0, chain_.steps.size(), row, col, out);
  const auto width = [&](std::size_t i) {
    return std::visit([](const auto& kind) { return kind.inputs(); }, chain_.steps[layers_[i]]);
  };
  const std::size_t first_dense = sparse_ ? 1 : 0;
  Index widest = 0;
  for (std::size_t i = first_dense; i < layers_.size(); ++i) widest = std::max(widest, width(i));
  const Index step = std::min(block_lines(widest), out.rows());
  for (std::size_t i = first_dense; i < layers_.size(); ++i) {
    if (inputs_[i].rows() < step) inputs_[i] = allocate<T>(step, width(i), "a block of rows");
  }
  for (Index done = 0; done < out.rows(); done += step) {
    const Index height = std::min(step, out.rows() - done);
    for (std::size_t i = 0; i < layers_.size(); ++i) {
      const bool last = i + 1 == layers_.size();
      const View<T> to =
          last ? View<T>(out.middleRows(done, height)) : View<T>(inputs_[i + 1].topRows(height));
      if (i < first_dense) {
        sparse_->apply(x_, row + done, last ? col : 0, to);
        continue;
      }
      View<T> in = inputs_[i].topRows(height);
      if (i == 0) {
        read_through(x_, 0, layers_[0], row + done, 0, in);
      } else if (layers_[i - 1] + 1 < layers_[i]) {
        read_through(Table::of(in), layers_[i - 1] + 1, layers_[i], 0, 0, in);
      }
      const auto apply = [&](const auto& kind) {
        if constexpr (std::decay_t<decltype(kind)>::kLayer)
          kind.apply(ConstView<T>(in), last ? col : 0, to, last ? rounding_ : Rounding::kNone);
      };
      std::visit(apply, chain_.steps[layers_[i]]);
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
  const Index width = chain.outputs();
  Matrix<Out> result = allocate<Out>(x.rows, width, "the output");
  const auto end = chain.steps.end();
  const auto rest = chain.depth() > 0 ? chain.steps.begin() + chain.layer_places().back() + 1 : end;
  for_row_blocks(ChainSource<T>(chain, x), [&](Index row, View<T> block) {
    parallel_ranges(block.rows(), width, [&](Index first, Index count) {
      RowVector<double> wide(rest == end ? 0 : width);
      for (Index i = first; i < first + count; ++i) {
        if (!all_finite(&block(i, 0), width)) refuse_overflow(row + i, "X");
        Out* out = &result(row + i, 0);
        if (rest == end) {
          cast_row(&block(i, 0), width, out);
          continue;
        }
        cast_row(&block(i, 0), width, wide.data());
        apply_to_row(rest, end, wide.data(), width, sizeof(T) == 4);
        cast_row(wide.data(), width, out);
        if (!all_finite(out, width)) refuse_overflow(row + i, "X");
      }
    });
  });
  return result;
}

template class ChainSource<float>;
template class ChainSource<double>;
template Matrix<float> forward<float>(const Chain<float>&, const Table&);
template Matrix<double> forward<double>(const Chain<float>&, const Table&);
template Matrix<double> forward<double>(const Chain<double>&, const Table&);

}  // namespace elmcore
