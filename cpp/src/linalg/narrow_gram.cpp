#include "linalg/narrow_gram.hpp"

#include <optional>
#include <vector>

#include "platform/monitor.hpp"
#include "platform/threads.hpp"

namespace elmcore {
namespace {

// One copy of a slab serves as both factors. Its padding spares the tiles all edges.
template <class T>
class SlabGram {
  static constexpr Index kLine = 64 / sizeof(T), kDepth = 96;

 public:
  SlabGram(Operand<T> a, Operand<T> b) : a_(a), b_(b), size_(a.cols + b.cols) {
    const Index rows = round_up(size_, kernels<T>().product.rows);
    // An odd number of cache lines keeps a strip's rows out of each other's cache sets.
    slab_.setZero(std::min(kDepth, a.rows), (ceil_div(rows, kLine) | 1) * kLine);
    sum_.setZero(rows, slab_.cols());
  }

  // Adds the sum of these rows.
  void add_rows(Index first, Index end) {
    for (Index row = first; row < end; row += kDepth) add(row, std::min(kDepth, end - row));
  }
  auto sum() { return sum_.topLeftCorner(size_, size_); }

 private:
  void add(Index row, Index depth) {
    const Index stride = slab_.cols();
    const T* from = a_.data + row * a_.row_stride;
    if (a_.col_stride != 1)
      kernels<T>().transpose({from, a_.cols, depth, a_.col_stride}, slab_.data(), stride);
    for (Index k = 0; k < depth; ++k) {
      if (a_.col_stride == 1) std::copy_n(from + k * a_.row_stride, a_.cols, &slab_(k, 0));
      for (Index j = 0; j < b_.cols; ++j)
        slab_(k, a_.cols + j) = b_.data[(row + k) * b_.row_stride + j * b_.col_stride];
    }
    kernels<T>().add_slab_gram({slab_.data(), depth, size_, stride}, sum_.data());
  }

  const Operand<T> a_, b_;
  const Index size_;
  Matrix<T> slab_, sum_;
};

}  // namespace

template <class T>
Matrix<T> narrow_gram(Operand<T> a, Operand<T> b) {
  constexpr Index kRun = 96 * 128;  // longer sums are carried in double
  // A part must be worth a thread and, beyond the first two, a sum of its own.
  const Index worth_thread = a.rows * a.cols * a.cols >> 20, worth_sum = a.rows / (16 * a.cols);
  const Index parts = std::clamp<Index>(std::min(worth_thread, 2 + worth_sum) / 2 * 2, 1, 64);
  std::vector<std::optional<SlabGram<T>>> grams(parts);
  std::vector<Matrix<double>> carried(parts);
  parallel_for(parts, [&](Index part) {
    SlabGram<T>& gram = grams[part].emplace(a, b);
    const Index first = a.rows * part / parts, end = a.rows * (part + 1) / parts;
    for (Index row = first; row < end; row += kRun) {
      gram.add_rows(row, std::min(row + kRun, end));
      if (a.rows <= kRun) return;
      if (row == first) carried[part].setZero(gram.sum().rows(), gram.sum().cols());
      carried[part] += gram.sum().template cast<double>();
      gram.sum().setZero();
      checkpoint();
    }
  });
  for (Index part = 1; part < parts; ++part) {
    carried[0] += carried[part];
    if (a.rows <= kRun) grams[0]->sum() += grams[part]->sum();
  }
  if (a.rows <= kRun) return grams[0]->sum();
  return carried[0].template cast<T>();
}

template Matrix<float> narrow_gram(Operand<float>, Operand<float>);
template Matrix<double> narrow_gram(Operand<double>, Operand<double>);

}  // namespace elmcore
