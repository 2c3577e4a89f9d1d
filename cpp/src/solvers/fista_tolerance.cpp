#include "solvers/fista_tolerance.hpp"

namespace elmcore::detail {

std::vector<double> FistaTolerance::approach(double largest, double l1, bool wide) const {
  constexpr double kStep = 0.03, kFaint = 1e-5;
  std::vector<double> steps;
  double above = largest * kStep;
  while (l1 > 0 && l1 < kFaint * largest && above * kStep > 2 * l1) {
    above *= kStep;
    steps.push_back(above);
    // Less than this changes nothing but to fill the zeros with rounding errors.
    if (wide && hides_all(above * kStep)) return steps;
  }
  steps.push_back(l1);
  return steps;
}

bool has_large_offsets(const Table& a) {
  constexpr double kSpreads = 1e7;
  const Index count = std::min<Index>(a.rows, 8), step = a.rows / count;
  Matrix<double> rows(count, a.cols);
  for (Index i = 0; i < count; ++i) a.read<double>(i * step, 0, rows.middleRows(i, 1));
  Index offset = 0, varying = 0;
  for (Index j = 0; j < a.cols; ++j) {
    double spread = 0;
    for (Index i = 1; i < count; ++i) spread = std::max(spread, std::abs(rows(i, j) - rows(0, j)));
    const bool distant = std::abs(rows(0, j)) > kSpreads * spread;
    offset += distant;
    varying += distant && spread > 0;
  }
  return offset >= 2 && varying >= 1;
}

}  // namespace elmcore::detail
