#include "elmcore/training/readout.hpp"

#include <cmath>
#include <limits>
#include <optional>
#include <utility>

#include "elmcore/kernels/cholesky.hpp"
#include "elmcore/solvers/gram.hpp"
#include "elmcore/solvers/ridge.hpp"

namespace elmcore {
namespace {

// The dual form could go on, but a wider layer is a slip of the finger rather than a model.
constexpr Index kMostDualNodes = 1'000'000;
constexpr Index kProbeRows = 384;

// The rounding error of normal equations, as a share of their mean diagonal.
template <class T>
double gram_rounding(Index size) {
  return 4 * std::numeric_limits<T>::epsilon() * std::sqrt(static_cast<double>(size));
}

// Near that error, an unrefined solution is off in the directions that the data hardly fix.
// Only large float jobs put up with that, since refining would take them several times as long.
// Their limit allows for a guessed diagonal, so that every tuned alpha passes.
template <class T>
double least_one_pass_alpha(Index rows, Index nodes) {
  const bool large = static_cast<double>(rows) * std::pow(static_cast<double>(nodes), 2) > 4e9;
  return gram_rounding<T>(nodes) * (large && sizeof(T) == 4 ? 0.5 : 1000);
}

// The targets and one more column, the roots of the weights, through which the normal equations
// also yield the sums of the features.
template <class T>
class WithRoots final : public Source<T> {
 public:
  WithRoots(const Source<T>& targets, Weights weights) : targets_(targets), weights_(weights) {}
  Index rows() const override { return targets_.rows(); }
  Index cols() const override { return targets_.cols() + 1; }
  void read(Index row, Index col, View<T> out) const override {
    const Index plain = std::min(out.cols(), targets_.cols() - col);
    targets_.read(row, col, out.leftCols(plain));
    for (Index i = 0; plain < out.cols() && i < out.rows(); ++i) {
      out(i, plain) = static_cast<T>(std::sqrt(weights_[row + i]));
    }
  }

 private:
  const Source<T>& targets_;
  Weights weights_;
};

template <class T>
struct Solution {
  Matrix<T> weights;
  RowVector<double> feature_mean;
};

// Centring must come before the sums, or it cancels in float. A guess at the mean is enough for
// that: what it misses is small, and is taken out afterwards.
template <class T>
std::optional<Solution<T>> solve_in_one_pass(const Centred<T>& features, const Centred<T>& targets,
                                             Weights weights, double alpha) {
  const WithRoots<T> right(targets, weights);
  NormalEquations<T> equations = normal_equations<T>(features, &right, Rounding::kAllowed);
  const Vector<T> sums = equations.cross.rightCols(1);
  const RowVector<T> missed = sums.transpose() / static_cast<T>(weights.total(features.rows()));
  multiply_lower<T>(sums, missed, equations.gram, Update::kSubtract);
  equations.gram.diagonal().array() += static_cast<T>(alpha);
  if (!cholesky<T>(equations.gram)) return std::nullopt;
  return Solution<T>{cholesky_solve<T>(equations.gram, equations.cross.leftCols(targets.cols())),
                     features.centre() + missed.template cast<double>()};
}

}  // namespace

template <class T>
double least_relative_alpha(Index size) {
  // Below 1e-8, even double would be sent on to slow orthogonal factors.
  return std::max(1e-8, gram_rounding<T>(size));
}

template <class T>
void require_readout_memory(Index rows, Index inputs, Index nodes, Index targets) {
  const auto width = static_cast<double>(nodes);
  const std::string what = "n_hidden=" + std::to_string(nodes);
  if (nodes > kMostDualNodes) {
    throw OutOfMemory(what + " needs " + format_bytes(sizeof(T) * width * width) +
                      " of memory for its normal equations; the most is " +
                      std::to_string(kMostDualNodes) + " nodes");
  }
  const auto size = static_cast<double>(std::min(rows, nodes));
  const double equations = size * size * ProductSum<T>::bytes_per_number(std::max(rows, nodes));
  const auto lines =
      static_cast<double>(3 * inputs + 4 * targets + 2 * std::min(rows, block_lines(nodes)));
  require_memory(equations + sizeof(T) * width * lines, what);
}

template <class T>
Layer<T> fit_readout(const Chain<T>& features, const Rows<T>& rows, const RowSampler& sampler,
                     double alpha) {
  const ChainSource<T> hidden(features, rows.x);
  const Centred<T> targets(rows.targets, column_moments(rows.targets, rows.weights).mean,
                           rows.weights);
  std::optional<Solution<T>> solution;
  if (hidden.rows() >= hidden.cols()) {
    const Sample<T> probe = sampler.draw(rows, kProbeRows);
    const Moments guess =
        column_moments(ChainSource<T>(features, Table::of(probe.x)), {probe.weights.data()});
    const double diagonal = guess.variance.mean() * rows.weights.total(hidden.rows());
    if (diagonal > 0 && alpha >= least_one_pass_alpha<T>(hidden.rows(), hidden.cols()) * diagonal) {
      solution = solve_in_one_pass(Centred<T>(hidden, guess.mean, rows.weights), targets,
                                   rows.weights, alpha);
    }
  }
  if (!solution) {
    const Centred<T> centred(hidden, column_moments(hidden, rows.weights).mean, rows.weights);
    solution = {ridge<T>(centred, targets, alpha), centred.centre()};
  }
  const Matrix<double> weights = solution->weights.template cast<double>();
  const RowVector<double> intercept =
      targets.centre() - product<double>(solution->feature_mean, weights);
  return {std::move(solution->weights), intercept.cast<T>(), Activation::kIdentity};
}

#define ELMCORE_INSTANTIATE(T)                                         \
  template double least_relative_alpha<T>(Index);                      \
  template void require_readout_memory<T>(Index, Index, Index, Index); \
  template Layer<T> fit_readout(const Chain<T>&, const Rows<T>&, const RowSampler&, double);
ELMCORE_INSTANTIATE(float)
ELMCORE_INSTANTIATE(double)

}  // namespace elmcore
