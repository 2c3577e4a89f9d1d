// Goto and van de Geijn's scheme: pack slabs of both factors, then sweep tiles of the result
// with a panel of the left factor in the L1 cache and a block of the right one in L2.
#pragma once

#include <algorithm>

#include "elmcore/kernels/resources.hpp"
#include "elmcore/kernels/threads.hpp"
#include "microkernel.hpp"

namespace elmcore::detail {

// Lines of each factor that are packed at once. This bounds the packing buffer.
constexpr Index kPackedLines = 3072;
constexpr Index kLinesPerPackTask = 192;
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

template <class Kernel>
class BlockedProduct {
  using T = typename Kernel::Factor;
  using Input = typename Kernel::Input;
  using Result = typename Kernel::Result;
#if defined(EIGEN_VECTORIZE_AVX512)
  static constexpr Index kTileCols = 1152 / sizeof(T);  // 432 KiB of an L2 cache of 1 MiB or more
#else
  static constexpr Index kTileCols = 512 / sizeof(T) / Kernel::kCols * Kernel::kCols;
#endif
  static_assert(kTileCols % Kernel::kCols == 0 && kLinesPerPackTask % Kernel::kCols == 0);

 public:
  BlockedProduct(const Kernel& kernel, Operand<Input> a, Operand<Input> b, View<Result>& c,
                 Update update, bool lower, const TileHook<Result>& hook)
      : kernel_(kernel), a_(a), b_(b), c_(c), update_(update), lower_(lower), hook_(hook) {}

  void run() {
    const Index depth = ceil_div(a_.cols, ceil_div(a_.cols, Kernel::kSlabDepth));
    const Index packed = Kernel::packed_depth(depth);
    const Index right_size = round_up(std::min(b_.cols, kPackedLines), Kernel::kCols) * packed;
    const Index left_size = round_up(std::min(a_.rows, kPackedLines), Kernel::kRows) * packed;
    right_ = packing_buffer<T>(right_size + left_size);
    left_ = right_ + right_size;
    Slab slab{};
    for (slab.col = 0; slab.col < b_.cols; slab.col += kPackedLines) {
      slab.cols = std::min(kPackedLines, b_.cols - slab.col);
      for (slab.step = 0; slab.step < a_.cols; slab.step += depth) {
        slab.depth = std::min(depth, a_.cols - slab.step);
        slab.packed_depth = Kernel::packed_depth(slab.depth);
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
  static void for_each(const Slab& slab, Index count, const Task& task) {
    if (slab.rows * round_up(slab.cols, Kernel::kCols) * slab.depth >= kParallelWork) {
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
        Kernel::template pack<Kernel::kRows>(
            a_.data + (slab.row + line) * a_.row_stride + slab.step * a_.col_stride,
            std::min(kLinesPerPackTask, slab.rows - line), a_.row_stride, slab.depth, a_.col_stride,
            left_ + line * slab.packed_depth);
      } else {
        const Index line = (task - left_tasks) * kLinesPerPackTask;
        Kernel::template pack<Kernel::kCols>(
            b_.data + (slab.col + line) * b_.col_stride + slab.step * b_.row_stride,
            std::min(kLinesPerPackTask, slab.cols - line), b_.col_stride, slab.depth, b_.row_stride,
            right_ + line * slab.packed_depth);
      }
    });
  }

  void sweep(const Slab& slab) const {
    const Index across = ceil_div(slab.cols, kTileCols);
    // Several tiles a thread even out the load. Their height does not affect rounding.
    const Index wanted_down = std::max(ceil_div(8 * thread_count(), across), slab.rows / 384);
    const Index height = round_up(ceil_div(slab.rows, wanted_down), Kernel::kRows);
    const Index down = ceil_div(slab.rows, height);
    for_each(slab, across * down, [&](Index task) {
      const Index row = task % down * height, col = task / down * kTileCols;
      tile(slab, row, std::min(height, slab.rows - row), col, std::min(kTileCols, slab.cols - col));
    });
  }

  void tile(const Slab& slab, Index row, Index rows, Index col, Index cols) const {
    const Update update = slab.step > 0 && update_ == Update::kAssign ? Update::kAdd : update_;
    for (Index i = row; i < row + rows; i += Kernel::kRows) {
      const Index panel_rows = std::min<Index>(Kernel::kRows, row + rows - i);
      const Index end =
          lower_ ? std::min(col + cols, slab.row + i + panel_rows - slab.col) : col + cols;
      for (Index j = col; j < end; j += Kernel::kCols) {
        const Index panel_cols = std::min<Index>(Kernel::kCols, col + cols - j);
        kernel_.tile({slab.row + i, slab.col + j, panel_rows, panel_cols}, slab.packed_depth,
                     left_ + i * slab.packed_depth, right_ + j * slab.packed_depth, c_, update);
      }
    }
    if (hook_ && slab.step + slab.depth == a_.cols) {
      hook_(c_.block(slab.row + row, slab.col + col, rows, cols), slab.row + row, slab.col + col);
    }
  }

  const Kernel kernel_;
  const Operand<Input> a_, b_;
  View<Result>& c_;
  const Update update_;
  const bool lower_;
  const TileHook<Result>& hook_;
  T* left_ = nullptr;
  T* right_ = nullptr;
};

}  // namespace elmcore::detail
