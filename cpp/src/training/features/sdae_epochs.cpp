#include "training/features/sdae_epochs.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <sstream>
#include <stdexcept>

#include "data/pager.hpp"
#include "platform/monitor.hpp"
#include "training/engine/engine.hpp"
#include "training/features/random_layer.hpp"
#include "training/rows/batches.hpp"

namespace elmcore::detail {
namespace {

enum LayerDraw : std::uint64_t { kEncoder, kDecoder, kProbe, kOrder, kNoise };

constexpr Index kLossProbeRows = 400;
constexpr Index kDefaultSteps = 9000, kMostDefaultEpochs = 200;
// A bad start can right itself, so a high loss must last this long to end the run.
constexpr Index kStepsOfGrace = 100;

double logit(double share) { return std::log(share / (1 - share)); }

template <class T>
Trainable<T> trainable(const Matrix<T>& weights, const RowVector<double>& bias) {
  const Matrix<T> zeros = Matrix<T>::Zero(weights.rows() + 1, weights.cols());
  Trainable<T> result{zeros, zeros, zeros};
  result.values << weights, bias.cast<T>();
  return result;
}

// Starts near the wanted activity and the mean input, which saves the first epoch from learning
// them, and gives divergence a fair mark to be measured against.
template <class T>
DenoisingLayer<T> untrained_layer(const Moments& moments, Index nodes, double sparsity,
                                  Random random) {
  const Index inputs = moments.mean.size();
  const double variance = std::max(moments.variance.sum(), 0.01 * static_cast<double>(inputs));
  const Matrix<T> encoder = random_directions<T>(inputs, nodes, variance, random.spawn(kEncoder));
  const Matrix<T> decoder =
      random_directions<T>(nodes, inputs, 4.0 * static_cast<double>(nodes), random.spawn(kDecoder));
  const RowVector<double> shift =
      product<T>(RowVector<T>(moments.mean.cast<T>()), encoder).template cast<double>();
  return {trainable<T>(encoder, logit(sparsity) - shift.array()),
          trainable<T>(decoder, moments.mean.unaryExpr([](double mean) {
            return logit(std::clamp(mean, 0.01, 0.99));
          }))};
}

// A step shifts a node's input for all rows alike: Adam's by the sum of the mean corrupted row,
// and plain descent's by its squared length. On wide or bright input that would saturate the node.
double default_rate(const RowVector<double>& clean_mean, const StepOptions& options) {
  const double flipped = options.corruption.salt_and_pepper;
  const RowVector<double> mean =
      clean_mean.array() * (1 - options.corruption.masking) * (1 - flipped) + flipped / 2;
  return options.adam ? std::min(7e-3, 4 / std::max(mean.sum(), 1.0))
                      : 80 / std::max(mean.squaredNorm(), 80.0);
}

[[noreturn]] void throw_diverged(double before, double after, double rate, bool adam) {
  std::ostringstream message;
  message.precision(3);
  message << "training diverged: the loss went from " << before << " to " << after
          << ". Lower learning_rate, which is " << rate << ", at least tenfold";
  if (!adam) message << ", or use solver='adam'";
  throw std::invalid_argument(message.str());
}

}  // namespace

template <class T>
LossCurves train_layer(DenoisingLayer<T>& layer, Index nodes, const Chain<T>& front, const Table& x,
                       const SplitRows& rows, const SdaeOptions& options, Random random) {
  const auto count = static_cast<Index>(rows.training.size());
  const Index batch_size = std::min(options.batch_size, count),
              batches = ceil_div(count, batch_size);
  const Index epochs =
      options.epochs.value_or(std::min(ceil_div(kDefaultSteps, batches), kMostDefaultEpochs));
  std::vector<Index> order(count), probe(std::min(count, kLossProbeRows)),
      held_out(rows.held_out.size());
  draw_rows(rows.training, probe, random.spawn(kProbe));
  if (!held_out.empty()) draw_rows(rows.held_out, held_out, random.spawn(kProbe));

  const Pager::Page probed = copy_rows(x, probe);
  const Moments moments = column_moments(ChainSource<T>(front, probed.rows), {});
  const double rate = options.learning_rate.value_or(default_rate(moments.mean, options.step));
  const bool untrained = layer.steps == 0;
  if (untrained) layer = untrained_layer<T>(moments, nodes, options.step.sparsity, random);
  const auto start = [&] {
    return engine_for<T>(x)->descent(layer, front, options.step, rate, batch_size);
  };
  std::unique_ptr<LayerDescent> descent = start();
  // The noise is the same each time, so two losses differ only by what was learned.
  const auto loss_on = [&](const std::vector<Index>& some) {
    Random noise = random.spawn(kProbe);
    return mean_over(some, batch_size, [&](const Index* batch, Index size) {
      return descent->step(batch, size, Random(noise.bits()), false);
    });
  };

  // Sigmoids bound the loss, so a run that diverges seldom reaches infinity. It saturates, and
  // does clearly worse than no training at all. The slack is for a loss that starts near 0, which
  // the noise of a few rows can raise in each input's error and in each node's penalty.
  const double before = loss_on(probe);
  if (untrained) layer.untrained_loss = before;
  const double slack = 0.005 * static_cast<double>(layer.inputs()) +
                       0.02 * options.step.sparsity_weight * static_cast<double>(nodes);
  const double limit = 1.25 * std::max(before, layer.untrained_loss) + slack;
  const auto refuse_divergence = [&] {
    descent->fetch();
    const bool finite = layer.encoder.values.allFinite() && layer.decoder.values.allFinite() &&
                        layer.encoder.square.allFinite() && layer.decoder.square.allFinite();
    const double after = finite ? loss_on(probe) : std::numeric_limits<double>::infinity();
    if (!(after <= limit)) throw_diverged(before, after, rate, options.step.adam);
  };

  Stage stage("autoencoder", static_cast<double>(epochs) * static_cast<double>(batches));
  LossCurves curves;
  std::optional<DenoisingLayer<T>> best;
  double best_loss = std::numeric_limits<double>::infinity();
  for (Index epoch = 0, bad_steps = 0, idle_epochs = 0; epoch < epochs; ++epoch) {
    const auto steps = [&] { return static_cast<std::uint64_t>(layer.steps); };
    draw_rows(rows.training, order, random.spawn(kOrder).spawn(steps()));
    const double loss = mean_over(order, batch_size, [&](const Index* batch, Index size) {
      stage.advance(1);
      const double value = descent->step(batch, size, random.spawn(kNoise).spawn(steps()), true);
      bad_steps = value <= limit ? 0 : bad_steps + 1;
      if (!std::isfinite(value)) throw_diverged(before, value, rate, options.step.adam);
      return value;
    });
    curves.training.push_back(loss);
    if (bad_steps >= kStepsOfGrace) refuse_divergence();
    if (options.early_stopping) {
      const double now = curves.held_out.emplace_back(loss_on(held_out));
      idle_epochs = now < best_loss * (1 - options.early_stopping->tolerance) ? 0 : idle_epochs + 1;
      if (now < best_loss) {
        best_loss = now;
        descent->fetch();
        best = layer;
      }
      if (idle_epochs >= options.early_stopping->patience) break;
    }
    if (loss < options.loss_threshold) break;
  }
  if (best) {
    descent.reset();
    layer = std::move(*best);
    descent = start();
  }
  refuse_divergence();
  stage.finish();
  return curves;
}

#define ELMCORE_INSTANTIATE(T)                                                              \
  template LossCurves train_layer(DenoisingLayer<T>&, Index, const Chain<T>&, const Table&, \
                                  const SplitRows&, const SdaeOptions&, Random);
ELMCORE_INSTANTIATE(float)
ELMCORE_INSTANTIATE(double)
#undef ELMCORE_INSTANTIATE

}  // namespace elmcore::detail
