#include "solvers/moments.hpp"

#include <cmath>

#include "linalg/product.hpp"
#include "platform/threads.hpp"

namespace elmcore {

// Each block is summed about its own mean, and merged by the rule of Chan, Golub and LeVeque.
template <class T>
Moments column_moments(const Source<T>& source, Weights weights) {
  constexpr Index kBand = 64;
  using Band = Eigen::Array<double, 1, Eigen::Dynamic, Eigen::RowMajor, 1, kBand>;
  Moments moments{RowVector<double>::Zero(source.cols()), RowVector<double>::Zero(source.cols())};
  double seen = 0;
  for_row_blocks(source, [&](Index row, View<T> block) {
    double added = 0;
    for (Index i = 0; i < block.rows(); ++i) added += weights[row + i];
    if (added == 0) return;
    parallel_for(ceil_div(block.cols(), kBand), [&](Index band) {
      const Index col = band * kBand, width = std::min(kBand, block.cols() - col);
      Band mean(width), squares(width);
      kernels<T>().moments(plain(block.middleCols(col, width)),
                           weights.values ? weights.values + row : nullptr, added, mean.data(),
                           squares.data());
      const Band shift = mean - moments.mean.segment(col, width).array();
      const double share = added / (seen + added);
      moments.mean.segment(col, width).array() += share * shift;
      moments.variance.segment(col, width).array() += squares + seen * share * shift.square();
    });
    seen += added;
  });
  moments.variance /= seen;
  return moments;
}

RowVector<double> column_means(const Source<double>& source, Weights weights) {
  const RowVector<double> shares = weights.copy(source.rows()) / weights.total(source.rows());
  const auto mean_of = [&](const Source<double>& values) {
    RowVector<double> sums = RowVector<double>::Zero(values.cols());
    for_row_operands(values, [&](Index row, Operand<double> block) {
      multiply<double>(shares.segment(row, block.rows), block, sums, Update::kAdd);
    });
    return sums;
  };
  Index heaviest = 0;
  shares.maxCoeff(&heaviest);
  RowVector<double> means = mean_of(source), row = source.pick({heaviest});
  if (!((means - row).array().abs() < 1e-9 * row.array().abs()).any()) return means;
  return row + mean_of(Centred<double>(source, row, {}));
}

template <class T>
void Centred<T>::read(Index row, Index col, View<T> out) const {
  source_.read(row, col, out);
  parallel_ranges(out.rows(), out.cols(), [&](Index first, Index count) {
    for (Index i = first; i < first + count; ++i) {
      const T root = static_cast<T>(std::sqrt(weights_[row + i]));
      if (root == 0) {
        out.row(i).setZero();
      } else {
        kernels<T>().centre(&out(i, 0), centre_.data() + col, root, out.cols());
      }
    }
  });
}

template Moments column_moments(const Source<float>&, Weights);
template Moments column_moments(const Source<double>&, Weights);
template class Centred<float>;
template class Centred<double>;

}  // namespace elmcore
