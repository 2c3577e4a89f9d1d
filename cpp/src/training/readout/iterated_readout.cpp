#include "training/readout/iterated_readout.hpp"

#include <stdexcept>
#include <utility>

#include "linalg/product.hpp"
#include "solvers/iterated_ridge.hpp"
#include "training/rows/sums.hpp"

namespace elmcore {
namespace {

// Of the targets' variance, what the rounding errors may add to the scores.
constexpr double kMostNoiseShare = 0.004;

// One layer, on input that needs no scaling.
Chain<float> chain_of(const Layer<float>& layer) {
  Chain<float> chain(Scaling::none(layer.weights.rows()));
  chain.add(layer);
  return chain;
}

// `inputs` are those of the hidden layer.
WarmStart deferred_state(const Pager::Page& inputs, Weights weights, double alpha) {
  WarmStart state;
  state.alpha = alpha;
  state.deferred = true;
  state.x = inputs.rows;
  state.owner = inputs.owner;
  state.weights = weights.copy(inputs.rows.rows);
  return state;
}

}  // namespace

std::optional<Readout<float>> iterated_readout(const Chain<float>& features,
                                               const Rows<float>& rows, const RowSampler& sampler,
                                               double alpha, bool resumable,
                                               const ReadoutMethod& method) {
  if (alpha > 1e12 || sampler.population() < 4) return std::nullopt;
  const Index count = rows.x.rows, targets = rows.targets.cols();
  const Split split(sampler, rows.weights);
  const Sample<float> sample = sampler.draw(rows, split.factors.size());
  Table probe = sample.x;
  probe.rows = std::min(probe.rows, simd::kByteRows);
  const Weights probe_weights{sample.validation_weights.data()};
  const RowVector<double> centre =
      output_moments(features, probe, probe_weights).mean.cast<float>().cast<double>();
  const double probe_share = probe_weights.total(probe.rows) / rows.weights.total(count);
  if (!(engine_for<float>(probe)->ridge_steps({features, centre}, probe_weights, nullptr)->noise() <
        alpha * probe_share))
    return std::nullopt;

  Pager::Page inputs{};
  const std::unique_ptr<RidgeSteps> steps = engine_for<float>(rows.x)->ridge_steps(
      {features, centre}, rows.weights, resumable ? &inputs : nullptr);
  const double noise = steps->noise();
  if (!(noise < 1.5 * alpha)) return std::nullopt;
  const Matrix<float> b =
      read_all(Centred<float>(rows.targets, RowVector<double>::Zero(targets), rows.weights), "y")
          .transpose();
  const RowVector<float> roots = rows.weights.copy(count).cwiseSqrt().cast<float>();
  // The rounding errors act as a penalty themselves.
  const double penalty = std::max(alpha - noise, alpha / 4);
  IteratedProblem problem{b, roots, penalty, split.absent.rows, method.iterations};
  const auto held_out = [&](const Matrix<float>& scores) {
    const std::vector<Index>& places = split.absent.places;
    HeldOut held{Matrix<double>::Zero(sample.x.rows, targets), sample.targets.cast<double>(),
                 sample.validation_weights.cwiseProduct(split.factors),
                 Vector<double>::Zero(sample.x.rows)};
    held.scores(places, Eigen::indexing::all) =
        scores.topRows(static_cast<Index>(places.size())).cast<double>();
    return held;
  };
  if (method.hinge) {
    problem.hinge = [&](const Matrix<float>& scores) {
      const HeldOut judged = held_out(scores);
      return brier_loss(judged.scores, judged.targets, judged.weights).value;
    };
  }
  const auto solution = iterated_ridge(*steps, problem);
  if (!solution) return std::nullopt;
  const Matrix<float> unit = roots.normalized();
  // Weights that fit noisy labels are large, and fit the rounding errors too.
  const Matrix<float> spread = b - product<float>(product<float>(b, unit.transpose()), unit);
  if (!(noise * solution->x.squaredNorm() <= kMostNoiseShare * spread.squaredNorm()))
    return std::nullopt;
  Readout<float> readout;
  if (resumable) readout.warm_start = deferred_state(inputs, rows.weights, alpha);
  readout.layer = layer_through(solution->x, centre, solution->intercept);
  readout.held_out = held_out(solution->held_scores);
  readout.solver = Solver::kIterative;
  readout.hinge = method.hinge;
  return readout;
}

WarmStart completed_warm_start(const Chain<float>& model, const WarmStart& deferred) {
  const Table& x = deferred.x;
  if (model.layer(-2).inputs() != x.cols || deferred.weights.size() != x.rows) {
    throw std::invalid_argument("the online state does not fit the model");
  }
  const Matrix<float> zeros = Matrix<float>::Zero(x.rows, 1);
  const TableSource<float> unknown(Table::of(zeros));
  const Rows<float> rows{x, unknown, {deferred.weights.data()}};
  ReadoutOptions options;
  options.resumable = options.only_state = true;
  WarmStart state = fit_readout(chain_of(model.layer(-2)), rows,
                                RowSampler(x, {Table::of(zeros)}, rows.weights, Random(0)),
                                deferred.alpha, options)
                        .warm_start;
  state.weight_divisor = deferred.weight_divisor;
  state.platt = deferred.platt;
  return state;
}

}  // namespace elmcore
