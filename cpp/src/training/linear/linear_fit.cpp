#include "training/linear/linear_fit.hpp"

#include <algorithm>
#include <utility>

#include "linalg/product.hpp"
#include "platform/monitor.hpp"
#include "training/rows/sums.hpp"
#include "training/tuning/alpha_search.hpp"

namespace elmcore {
namespace {

struct Penalised {
  double penalty;
  Loss loss;
  HeldOut held_out;

  double alpha() const { return penalty; }
};

// Conjugate gradients, for a table too large for its normal equations. Each solve starts from the
// last solution.
template <class T>
class IteratedLinear {
 public:
  IteratedLinear(const Chain<T>& input, const Rows<T>& rows)
      : input_(input),
        x_(rows.x),
        targets_(read_all(rows.targets, "y").template cast<double>()),
        weights_(Matrix<double>::Zero(x_.cols, targets_.cols())),
        fitted_(Matrix<double>::Zero(x_.rows, targets_.cols())) {}

  void solve(const Vector<double>& of_rows, double alpha) {
    constexpr int kMostSteps = 200;
    constexpr double kSettled = 1e-5;  // what a step may gain, as a share of the loss
    const RowVector<double> shares = of_rows.transpose() / of_rows.sum();
    const auto centred = [&](const Matrix<double>& values) -> Matrix<double> {
      return values.rowwise() - product<double>(shares, values).row(0);
    };
    const auto squares = [&](const Matrix<double>& values, const Matrix<double>& weights) {
      const Matrix<double> of_values =
          product<double>(of_rows.transpose(), values.cwiseAbs2().eval());
      return (of_values + alpha * weights.colwise().squaredNorm()).array().eval();
    };
    Matrix<double> residuals = centred(targets_ - fitted_);
    Matrix<double> direction = Matrix<double>::Zero(weights_.rows(), weights_.cols());
    RowVector<double> last = RowVector<double>::Ones(weights_.cols());
    for (int step = 0, idle = 0; step < kMostSteps && idle < 3; ++step) {
      const Matrix<double> pull =
          transposed_times(of_rows.asDiagonal() * residuals) - alpha * weights_;
      const RowVector<double> size = pull.colwise().squaredNorm().array() + 1e-300;
      direction = pull + direction * size.cwiseQuotient(std::exchange(last, size)).asDiagonal();
      const Matrix<double> image = times(direction), move = centred(image);
      const RowVector<double> lengths = size.array() / (squares(move, direction) + 1e-200);
      weights_ += direction * lengths.asDiagonal();
      fitted_ += image * lengths.asDiagonal();
      residuals -= move * lengths.asDiagonal();
      idle = lengths.dot(size) > kSettled * squares(residuals, weights_).sum() ? 0 : idle + 1;
      checkpoint();
    }
    bias_ = product<double>(shares, (targets_ - fitted_).eval());
  }

  Matrix<double> scores(const std::vector<Index>& rows) const {
    return fitted_(rows, Eigen::indexing::all).rowwise() + bias_;
  }
  Layer<double> layer() const { return {weights_, bias_}; }

 private:
  Matrix<double> times(const Matrix<double>& weights) const {
    Chain<T> chain = input_;
    chain.add({weights.cast<T>(), RowVector<T>::Zero(weights.cols())});
    return read_all(ChainSource<T>(chain, x_), "the linear path").template cast<double>();
  }

  // Each column of `values` adds up to zero, so the input's offsets do not count.
  Matrix<double> transposed_times(const Matrix<double>& values) const {
    const Scaling scaling = input_.scaling();
    if (!x_.sparse() || scaling.per_sample) {
      Matrix<T> sums = Matrix<T>::Zero(x_.cols, values.cols());
      const Matrix<T>& narrow = values.cast<T>();
      for_row_blocks(ChainSource<T>(input_, x_), [&](Index row, View<T> block) {
        multiply<T>(block.transpose(), narrow.middleRows(row, block.rows()), sums, Update::kAdd);
      });
      return sums.template cast<double>();
    }
    Matrix<double> sums = Matrix<double>::Zero(x_.cols, values.cols());
    const auto [starts, cols, numbers] = x_.nonzeros;
    for (Index i = 0; i < x_.rows; ++i) {
      for (auto k = starts[i]; k < starts[i + 1]; ++k)
        sums.row(cols[k]) += numbers[k] * values.row(i);
    }
    return scaling.scale.asDiagonal() * sums;
  }

  const Chain<T>& input_;
  Table x_;
  Matrix<double> targets_, weights_, fitted_;
  RowVector<double> bias_;
};

template <class T>
LinearFit iterated_fit(const Chain<T>& input, double unit, const Rows<T>& rows,
                       const RowSampler& sampler, Criterion criterion) {
  const Split split(sampler, rows.weights);
  const Vector<double> kept = split.kept(rows.weights, rows.x.rows);
  const Index count = split.factors.size();
  const Sample<T> sample = sampler.draw(rows, count);
  std::vector<Index> firsts;
  for (const std::vector<Index>& copies : sampler.groups(count)) firsts.push_back(copies.front());
  IteratedLinear<T> solver(input, rows);
  Penalised best = detail::search_alpha(0, false, [&](int step) {
    const double alpha = detail::alpha_at_step(std::max(step, -6)) * unit;
    solver.solve(kept, alpha);
    HeldOut held{solver.scores(firsts), sample.targets.template cast<double>(),
                 sample.validation_weights.cwiseProduct(split.factors),
                 Vector<double>::Zero(count)};
    return Penalised{alpha, criterion(held), std::move(held)};
  });
  solver.solve(rows.weights.copy(rows.x.rows), best.penalty);
  return {input.scaling(), solver.layer(), best.penalty, std::move(best.held_out), best.loss};
}

template <class T>
LinearFit exact_fit(const Chain<T>& input, double unit, const Rows<T>& rows,
                    const RowSampler& sampler, Criterion criterion, Solver asked) {
  const Index size = std::min(sampler.population(), rows.x.cols);
  // Of the mean diagonal: about the least that sums in double can serve.
  const double least =
      1e-10 * unit * static_cast<double>(sampler.population()) / static_cast<double>(size);
  ReadoutOptions options;
  options.solver = asked;
  options.labels = criterion.classify;
  ReadoutSolver<T> solver(input, rows, sampler, options);
  ChoiceByOthers choice;
  // The loss is flat until alpha is below the one weak direction that may matter.
  Penalised best = detail::search_alpha(-1, size <= 256, [&](int step) {
    const double alpha = std::max(detail::alpha_at_step(step) * unit, least);
    const HeldOut& held = solver.solve(rows.x.cols, alpha, false);
    Loss loss = criterion(held);
    choice.offer(held.scores - held.targets, loss.of_rows, {});
    return Penalised{alpha, std::move(loss), held};
  });
  solver.solve(rows.x.cols, best.penalty, true);
  const Layer<T> layer = solver.take().layer;
  if (!criterion.classify) best.held_out.sober(choice.optimism(best.held_out.weights));
  return {input.scaling(),
          {layer.weights.template cast<double>(), layer.bias.template cast<double>()},
          best.penalty,
          std::move(best.held_out),
          best.loss};
}

// The normal equations take a sparse table for a dense one.
bool is_too_large(const Table& x) {
  const auto size = static_cast<double>(std::min(x.rows, x.cols));
  const double work = size * static_cast<double>(x.rows) * static_cast<double>(x.cols);
  return size > 4096 || (x.sparse() && work > 1e10);
}

}  // namespace

template <class T>
std::optional<LinearFit> fit_linear(const Rows<T>& rows, const RowSampler& sampler,
                                    const std::vector<Scaling>& scalings, Criterion criterion,
                                    Solver solver) {
  std::optional<LinearFit> best;
  for (const Scaling& scaling : scalings) {
    const Chain<T> input(scaling);
    const double variance = output_moments(input, rows.x, rows.weights).variance.sum();
    if (!(variance > 1e-20 && variance < 1e20)) continue;
    // What one row adds to the trace of the equations. Its copies count as its weight.
    const double unit =
        variance * rows.weights.total(rows.x.rows) / static_cast<double>(sampler.population());
    LinearFit fit = is_too_large(rows.x) ? iterated_fit(input, unit, rows, sampler, criterion)
                                         : exact_fit(input, unit, rows, sampler, criterion, solver);
    if (fit.held_out.scores.allFinite() && (!best || fit.loss.beats(best->loss)))
      best = std::move(fit);
  }
  return best;
}

template std::optional<LinearFit> fit_linear(const Rows<float>&, const RowSampler&,
                                             const std::vector<Scaling>&, Criterion, Solver);
template std::optional<LinearFit> fit_linear(const Rows<double>&, const RowSampler&,
                                             const std::vector<Scaling>&, Criterion, Solver);

}  // namespace elmcore
