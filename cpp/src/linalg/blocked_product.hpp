// Goto and van de Geijn's scheme: pack slabs of both factors, then sweep tiles of the result
// with a panel of the left factor in the L1 cache and a block of the right one in L2.
#pragma once

#include <algorithm>

#include "linalg/product.hpp"
#include "platform/resources.hpp"
#include "platform/threads.hpp"

namespace elmcore::detail {

// Lines of each factor that are packed at once. This bounds the packing buffer.
constexpr Index kPackedLines = 3072;
constexpr Index kLinesPerPackTask = simd::kMostPackedLines;
// Multiply-adds below which waking another thread costs more than it saves.
constexpr Index kParallelWork = Index{1} << 20;

template <class T>
T* packing_buffer(Index size) {
  thread_local Vector<T> buffer;
  if (buffer.size() < size) {
    buffer = Vector<T>(size);
    advise_huge_pages(buffer.data(), static_cast<std::size_t>(size) * sizeof(T));
  }
  return buffer.data();
}

// The part of a product that is packed at once.
struct Slab {
  Index row, rows, col, cols, step, depth, packed_depth;
};

template <class Input, class T, class Result>
class BlockedProduct {
 public:
  using Kernel = simd::ProductKernel<Input, T, Result>;

  BlockedProduct(const Kernel& kernel, Operand<Input> a, Operand<Input> b, View<Result>& c,
                 Update update, bool lower, const TileHook<Result>& hook)
      : kernel_(kernel), a_(a), b_(b), c_(c), update_(update), lower_(lower), hook_(hook) {}

  // Factors that are rounded already have a unit for each line of the result, padded to tiles.
  void run(const float* row_units = nullptr, const float* col_units = nullptr) {
    row_units_ = row_units;
    col_units_ = col_units;
    const Index depth = ceil_div(a_.cols, ceil_div(a_.cols, kernel_.slab_depth));
    const Index packed = kernel_.packed_depth(depth);
    const Index right_size = round_up(std::min(b_.cols, kPackedLines), kernel_.cols) * packed;
    const Index left_size = round_up(std::min(a_.rows, kPackedLines), kernel_.rows) * packed;
    right_ = packing_buffer<T>(right_size + left_size);
    left_ = right_ + right_size;
    Slab slab{};
    for (slab.col = 0; slab.col < b_.cols; slab.col += kPackedLines) {
      slab.cols = std::min(kPackedLines, b_.cols - slab.col);
      for (slab.step = 0; slab.step < a_.cols; slab.step += depth) {
        slab.depth = std::min(depth, a_.cols - slab.step);
        slab.packed_depth = kernel_.packed_depth(slab.depth);
        const Index first_row = lower_ ? slab.col : 0;
        for (slab.row = first_row; slab.row < a_.rows; slab.row += kPackedLines) {
          slab.rows = std::min(kPackedLines, a_.rows - slab.row);
          pack_slab(slab, /*right_too=*/slab.row == first_row);
          sweep(slab);
        }
      }
    }
  }

 private:
  template <class Task>
  void for_each(const Slab& slab, Index count, const Task& task) const {
    if (slab.rows * round_up(slab.cols, kernel_.cols) * slab.depth >= kParallelWork) {
      return parallel_for(count, task);
    }
    for (Index i = 0; i < count; ++i) task(i);
  }

  void pack_slab(const Slab& slab, bool right_too) const {
    const Index left_tasks = ceil_div(slab.rows, kLinesPerPackTask);
    const Index right_tasks = right_too ? ceil_div(slab.cols, kLinesPerPackTask) : 0;
    for_each(slab, left_tasks + right_tasks, [&](Index task) {
      if (task < left_tasks) {
        const Index line = task * kLinesPerPackTask;
        kernel_.pack_left(a_.data + (slab.row + line) * a_.row_stride + slab.step * a_.col_stride,
                          std::min(kLinesPerPackTask, slab.rows - line), a_.row_stride, slab.depth,
                          a_.col_stride, left_ + line * slab.packed_depth);
      } else {
        const Index line = (task - left_tasks) * kLinesPerPackTask;
        kernel_.pack_right(b_.data + (slab.col + line) * b_.col_stride + slab.step * b_.row_stride,
                           std::min(kLinesPerPackTask, slab.cols - line), b_.col_stride, slab.depth,
                           b_.row_stride, right_ + line * slab.packed_depth);
      }
    });
  }

  void sweep(const Slab& slab) const {
    const Index across = ceil_div(slab.cols, kernel_.block_cols);
    // Several tiles a thread even out the load. Their height does not affect rounding.
    const Index wanted_down = std::max(ceil_div(8 * thread_count(), across), slab.rows / 384);
    const Index height = round_up(ceil_div(slab.rows, wanted_down), kernel_.rows);
    const Index down = ceil_div(slab.rows, height);
    for_each(slab, across * down, [&](Index task) {
      const Index row = task % down * height, col = task / down * kernel_.block_cols;
      tile(slab, row, std::min(height, slab.rows - row), col,
           std::min(kernel_.block_cols, slab.cols - col));
    });
  }

  void tile(const Slab& slab, Index row, Index rows, Index col, Index cols) const {
    const Update update = slab.step > 0 && update_ == Update::kAssign ? Update::kAdd : update_;
    const Index top = slab.row + row, left = slab.col + col;
    View<Result> out = c_.block(top, left, rows, cols);
    kernel_.sweep({left_ + row * slab.packed_depth, right_ + col * slab.packed_depth,
                   slab.packed_depth, writable(out), update, lower_ ? top - left : cols,
                   row_units_ ? row_units_ + top : nullptr,
                   col_units_ ? col_units_ + left : nullptr});
    if (hook_ && slab.step + slab.depth == a_.cols) hook_(out, top, left);
  }

  const Kernel& kernel_;
  const Operand<Input> a_, b_;
  View<Result>& c_;
  const Update update_;
  const bool lower_;
  const TileHook<Result>& hook_;
  const float *row_units_ = nullptr, *col_units_ = nullptr;
  T* left_ = nullptr;
  T* right_ = nullptr;
};

}  // namespace elmcore::detail
