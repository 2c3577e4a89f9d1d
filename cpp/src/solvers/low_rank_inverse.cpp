#include "solvers/low_rank_inverse.hpp"

#include <algorithm>

#include "data/random.hpp"
#include "data/table.hpp"
#include "linalg/cholesky.hpp"
#include "platform/threads.hpp"
#include "solvers/gram.hpp"

namespace elmcore::detail {
namespace {

// More of either saves iterations, but costs about as much as it saves.
constexpr Index kColumnsPerRegressor = 8, kRowsPerRegressor = 8, kMostRegressors = 2048;

// The rows of a plan, centred and scaled.
class RowsOfRuns final : public Source<float> {
 public:
  RowsOfRuns(const ByteMatrix& a, const RowVector<float>& constant,
             const LowRankInverse::Plan& plan)
      : a_(a), constant_(constant), plan_(plan), along_(1, a.cols()) {
    a.transposed_times(constant, along_);
  }
  Index rows() const override { return plan_.scales.size(); }
  Index cols() const override { return a_.cols(); }
  // Of whole rows only.
  void read(Index row, Index, View<float> out) const override {
    parallel_ranges(out.rows(), out.cols(), [&](Index first, Index count) {
      for (Index i = first; i < first + count; ++i) {
        const Index chosen = plan_.rows[row + i];
        a_.read_row(chosen, &out(i, 0));
        out.row(i) = (out.row(i) - constant_[chosen] * along_) * plan_.scales[row + i];
      }
    });
  }

 private:
  const ByteMatrix& a_;
  const RowVector<float>& constant_;
  const LowRankInverse::Plan& plan_;
  Matrix<float> along_;
};

}  // namespace

LowRankInverse::Plan::Plan(Index height, Index width)
    : rank(std::min(ceil_div(width, kColumnsPerRegressor), kMostRegressors)),
      scales(std::min(height, kRowsPerRegressor * rank)) {
  for (Index i = 0; i < scales.size(); ++i) {
    const Index start = i * height / scales.size();
    const Index length = (i + 1) * height / scales.size() - start;
    rows.push_back(start + static_cast<Index>((Random::mix(start) >> 1) % length));
    scales[i] = std::sqrt(static_cast<float>(length));
  }
}

std::optional<LowRankInverse> LowRankInverse::of(const ByteMatrix& a,
                                                 const RowVector<float>& constant, double alpha) {
  const Plan plan(a.rows(), a.cols());
  const Index size = a.cols(), rank = plan.rank;
  ProductSum<float> sum(rank, size, true);
  RowVector<float> rest = RowVector<float>::Zero(size);
  const RowsOfRuns sample(a, constant, plan);
  for_row_blocks(sample, [&](Index, View<float> block) {
    sum.add_gram(block, Rounding::kAllowed);
    parallel_ranges(size, block.rows() / 8, [&](Index first, Index count) {
      for (Index i = 0; i < block.rows(); ++i)
        rest.segment(first, count) += block.row(i).segment(first, count).cwiseAbs2();
    });
  });
  LowRankInverse inverse;
  Matrix<float>& u = inverse.u_;
  Matrix<float> lower;
  {
    Matrix<float> products = sum.take();
    mirror_lower<float>(products.rightCols(rank));
    lower = products.rightCols(rank);
    u = allocate<float>(size, rank, "the preconditioner");
    TableSource<float>(Table::of(products).transposed()).read(0, 0, u);
  }
  lower.diagonal().array() += static_cast<float>(alpha);
  if (!cholesky<float>(lower)) return std::nullopt;
  solve_lower<float>(lower, u);
  for (Index j = 0; j < size; ++j)
    rest[j] = std::max(rest[j] - u.row(j).squaredNorm(), 0.f) + static_cast<float>(alpha);
  // The regressors explain themselves, but are otherwise like the rest.
  RowVector<float> sorted = rest;
  float* middle = sorted.data() + (size - rank) / 2;
  std::nth_element(sorted.data(), middle, sorted.data() + size - rank);
  rest.tail(rank).setConstant(*middle);
  inverse.remainder_ = *middle;
  inverse.scales_ = rest.cwiseSqrt().cwiseInverse();
  for (Index j = 0; j < size; ++j) u.row(j) *= inverse.scales_[j];

  // Woodbury's identity. Its two terms nearly cancel along U, so U must be right to the last bit.
  const TableSource<double> wide(Table::of(u));
  Matrix<double> inner = normal_equations<double>(wide, nullptr).gram;
  inner.diagonal().array() += 1;
  if (!cholesky<double>(inner)) return std::nullopt;
  for_row_blocks(wide, [&](Index row, View<double> block) {
    solve_lower<double>(inner, block);
    u.middleRows(row, block.rows()) = block.cast<float>();
  });
  return inverse;
}

void LowRankInverse::apply(View<float> rows) const {
  constexpr float kAboveRounding = 1 + 1e-6f;  // keeps it positive definite
  for (Index i = 0; i < rows.rows(); ++i) rows.row(i).array() *= scales_.array();
  const Matrix<float> back = product<float>(u_, product<float>(rows, u_).transpose());
  for (Index i = 0; i < rows.rows(); ++i)
    rows.row(i) = (kAboveRounding * rows.row(i) - back.col(i).transpose()).cwiseProduct(scales_);
}

}  // namespace elmcore::detail
