#include "elmcore/training/readout.hpp"

#include <cmath>
#include <cstring>
#include <limits>
#include <optional>
#include <type_traits>
#include <utility>

#include "elmcore/kernels/cholesky.hpp"
#include "elmcore/solvers/online_ridge.hpp"
#include "elmcore/solvers/ridge.hpp"
#include "elmcore/training/sums.hpp"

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
// Only large float jobs put up with that, since double would take them several times as long.
// Their limit allows for a guessed diagonal, so that every tuned alpha passes.
template <class T>
double least_one_pass_alpha(Index rows, Index nodes) {
  const bool large = static_cast<double>(rows) * std::pow(static_cast<double>(nodes), 2) > 4e9;
  return gram_rounding<T>(nodes) * (large && sizeof(T) == 4 ? 0.5 : 1000);
}

template <class T>
Layer<T> layer_of(const Matrix<T>& weights, const RowVector<double>& feature_mean,
                  const RowVector<double>& target_mean) {
  const Matrix<double> wide = weights.template cast<double>();
  const RowVector<double> intercept = target_mean - product<double>(feature_mean, wide);
  return {weights, intercept.cast<T>(), Activation::kIdentity};
}

template <class T>
Table hold(ReadoutSeed& seed, Matrix<T> matrix) {
  const auto held = std::make_shared<const Matrix<T>>(std::move(matrix));
  seed.owner = held;
  return Table::of(*held);
}

// In place, so that keeping a factor never raises the peak of memory.
template <class T>
Matrix<T> packed_lower(Matrix<T> square) {
  const Index size = square.rows();
  square.resize(size * size, 1);
  for (Index i = 1; i < size; ++i)
    std::memmove(&square(i * (i + 1) / 2, 0), &square(i * size, 0), (i + 1) * sizeof(T));
  square.conservativeResize(size * (size + 1) / 2, 1);
  return square;
}

// Centring must come before the sums, or it cancels in float. A guess at the means is enough for
// that: what it misses is small, and is taken out afterwards.
template <class Sum, class T>
std::optional<Layer<T>> solve_in_one_pass(const EquationRequest<T>& request, const Rows<T>& rows,
                                          double alpha, ReadoutSeed* seed) {
  auto [gram, cross] = centred_equations<Sum>(request, rows.x, rows.weights);
  const Index nodes = gram.rows(), targets = cross.cols() - 1;
  const Sum total = cross(nodes, targets);
  const Vector<Sum> sums = cross.col(targets).head(nodes);
  const RowVector<Sum> missed = sums.transpose() / total;
  const RowVector<Sum> missed_target = cross.row(nodes).head(targets) / total;
  multiply_lower<Sum>(sums, missed, gram, Update::kSubtract);
  gram.diagonal().array() += static_cast<Sum>(alpha);
  if (!cholesky<Sum>(gram)) return std::nullopt;
  const Matrix<Sum> right = cross.topLeftCorner(nodes, targets) - sums * missed_target;
  const Matrix<T> weights = cholesky_solve<Sum>(gram, right).template cast<T>();
  const auto mean = [](const RowVector<double>& centre, const RowVector<Sum>& rest) {
    return (centre.cast<Sum>().template cast<double>() + rest.template cast<double>()).eval();
  };
  if (seed) {
    seed->lower = hold(*seed, packed_lower(std::move(gram)));
    seed->mean = mean(request.centre, missed);
    seed->total_weight = rows.weights.total(rows.x.rows);
  }
  return layer_of(weights, mean(request.centre, missed),
                  mean(request.target_centre, missed_target));
}

// Empty if alpha is too small for normal equations to be trusted. They may still yield a seed.
template <class T>
std::optional<Layer<T>> solve_tall(const Chain<T>& features, const Rows<T>& rows,
                                   const RowSampler& sampler, double alpha, ReadoutSeed* seed) {
  const Sample<T> probe = sampler.draw(rows, kProbeRows);
  const Weights weights{probe.weights.data()};
  const Moments guess = output_moments(features, Table::of(probe.x), weights);
  const EquationRequest<T> request{
      features, guess.mean, &rows.targets,
      column_moments(TableSource<T>(Table::of(probe.targets)), weights).mean, Rounding::kAllowed};
  const double diagonal = guess.variance.mean() * rows.weights.total(rows.x.rows);
  const auto suffices = [&](auto sum) {
    const double least = least_one_pass_alpha<decltype(sum)>(rows.x.rows, features.outputs());
    return diagonal > 0 && alpha >= least * diagonal;
  };
  std::optional<Layer<T>> layer;
  if constexpr (std::is_same_v<T, float>) {
    if (suffices(float())) layer = solve_in_one_pass<float>(request, rows, alpha, seed);
  }
  if (layer || !(seed || suffices(double()))) return layer;
  layer = solve_in_one_pass<double>(request, rows, alpha, seed);
  return suffices(double()) ? layer : std::nullopt;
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
                     double alpha, ReadoutSeed* seed) {
  if (alpha < OnlineRidge::kLeastAlpha) seed = nullptr;
  if (seed) seed->alpha = alpha;
  if (rows.x.rows >= features.outputs()) {
    if (auto layer = solve_tall(features, rows, sampler, alpha, seed)) return std::move(*layer);
  } else if (seed) {
    Matrix<double> x = read_all(TableSource<double>(rows.x), "X");
    seed->weights.resize(x.rows());
    for (Index i = 0; i < x.rows(); ++i) {
      seed->weights[i] = rows.weights[i];
      if (rows.weights[i] == 0) x.row(i).setZero();
    }
    seed->x = hold(*seed, std::move(x));
  }
  const ChainSource<T> hidden(features, rows.x);
  const Centred<T> a(hidden, output_moments(features, rows.x, rows.weights).mean, rows.weights);
  const Centred<T> b(rows.targets, column_moments(rows.targets, rows.weights).mean, rows.weights);
  return layer_of(ridge<T>(a, b, alpha), a.centre(), b.centre());
}

#define ELMCORE_INSTANTIATE(T)                                                              \
  template double least_relative_alpha<T>(Index);                                           \
  template void require_readout_memory<T>(Index, Index, Index, Index);                      \
  template Layer<T> fit_readout(const Chain<T>&, const Rows<T>&, const RowSampler&, double, \
                                ReadoutSeed*);
ELMCORE_INSTANTIATE(float)
ELMCORE_INSTANTIATE(double)

}  // namespace elmcore
