#include "training/features/sdae.hpp"

#include <algorithm>
#include <cmath>
#include <stdexcept>
#include <string>
#include <utility>

#include "training/features/sdae_epochs.hpp"
#include "training/rows/batches.hpp"
#include "training/rows/rows.hpp"
#include "training/rows/scaling.hpp"
#include "training/rows/typical_rows.hpp"

namespace elmcore {
namespace {

Index default_width(Index inputs) { return std::min<Index>(800, 50 * inputs); }

Matrix<double> bounds_holding(const Matrix<double>& bounds, const ColumnStatistics& seen) {
  Matrix<double> all(bounds.rows() + 2, seen.low().size());
  all.topRows(2) << seen.low(), seen.low() + seen.range();
  if (bounds.size() == 0) return all;
  all.bottomRows(2) = bounds;
  return bounds_holding({}, ColumnStatistics(Table::of(all), {}, "X"));
}

// The offset and the length of the range that maps to [0, 1]. A constant column has no length.
struct Ranges {
  RowVector<double> low, length;
};

Ranges ranges_of(const Matrix<double>& bounds, bool common) {
  const RowVector<double> low = bounds.row(0), length = bounds.row(1) - bounds.row(0);
  const auto varies = length.array() > 0;
  if (!common || !varies.any()) return {low, length};
  const double least = varies.select(low, low.maxCoeff()).minCoeff();
  const double most = varies.select(bounds.row(1), least).maxCoeff();
  return {varies.select(least, low), (most - least) * length.cwiseSign()};
}

// Many columns that span the same range are in one unit, as pixels are. Stretching the few that
// fall short, such as faint pixels at an image's edge, would blow up any later noise in them.
bool share_a_range(const Matrix<double>& bounds) {
  const RowVector<double> own = ranges_of(bounds, false).length;
  const Index varying = (own.array() > 0).count();
  const Index spanning = (own.array() > 0.9 * ranges_of(bounds, true).length.array()).count();
  return varying >= 32 && 4 * spanning >= 3 * varying;
}

template <class T>
Layer<T> sigmoid_layer(const Trainable<T>& trainable) {
  return {trainable.weights(), trainable.bias(), Activation::kSigmoid};
}

template <class T>
Chain<T> scaling_chain(const Sdae<T>& model) {
  const Ranges ranges = ranges_of(model.bounds, model.common_range);
  return Chain<T>(Scaling{ranges.low, reciprocal(ranges.length), false});
}

detail::SplitRows split(std::vector<WeightedRow> rows, const std::optional<EarlyStopping>& stopping,
                        Random random) {
  if (!stopping) return {std::move(rows), {}};
  if (rows.size() < 2)
    throw std::invalid_argument(
        "early_stopping needs at least 2 distinct rows, but X has 1 sample");
  detail::shuffle(rows, random);
  const auto size = static_cast<Index>(rows.size());
  const auto end =
      rows.begin() +
      std::clamp<Index>(std::llround(stopping->held_out_share * static_cast<double>(size)), 1,
                        size - 1);
  return {{end, rows.end()}, {rows.begin(), end}};
}

template <class T>
void require_layers_memory(Index inputs, const std::vector<Index>& widths) {
  // Weights, Adam's two means, and the copies for early stopping and for the trained chains.
  constexpr double kCopies = 2 * 7;
  double numbers = 0;
  for (Index width : widths)
    numbers += static_cast<double>(std::exchange(inputs, width) + 1) * static_cast<double>(width);
  require_memory(kCopies * sizeof(T) * numbers, "an SDAE with these layers");
}

}  // namespace

template <class T>
Chain<T> Sdae<T>::encoder() const {
  Chain<T> chain = scaling_chain(*this);
  for (const DenoisingLayer<T>& layer : layers) chain.add(sigmoid_layer(layer.encoder));
  return chain;
}

template <class T>
Chain<T> Sdae<T>::decoder() const {
  Chain<T> chain(Scaling::none(layers.back().nodes()));
  for (auto layer = layers.rbegin(); layer != layers.rend(); ++layer)
    chain.add(sigmoid_layer(layer->decoder));
  const Ranges ranges = ranges_of(bounds, common_range);
  chain.add_units({ranges.length, ranges.low});
  return chain;
}

template <class T>
void Sdae<T>::check() const {
  const auto has_shape = [](const Trainable<T>& part, Index inputs, Index outputs) {
    const auto right = [&](const Matrix<T>& m) {
      return m.rows() == inputs + 1 && m.cols() == outputs;
    };
    return outputs > 0 && right(part.values) && right(part.mean) && right(part.square);
  };
  Index width = bounds.cols();
  bool fits = bounds.rows() == 2 && !layers.empty();
  for (const DenoisingLayer<T>& layer : layers) {
    fits = fits && has_shape(layer.encoder, width, layer.nodes()) &&
           has_shape(layer.decoder, layer.nodes(), width);
    width = layer.nodes();
  }
  if (!fits) throw std::invalid_argument("the parts of the autoencoder do not fit each other");
}

template <class T>
std::vector<LossCurves> train_sdae(Sdae<T>& model, const Table& x, const double* weights,
                                   const SdaeOptions& options) {
  std::vector<Index> widths;
  for (const DenoisingLayer<T>& layer : model.layers) widths.push_back(layer.nodes());
  if (widths.empty()) {
    widths = options.widths.value_or(std::vector{default_width(x.cols)});
    require_layers_memory<T>(x.cols, widths);
    model.layers.resize(widths.size());
  } else if (x.cols != model.bounds.cols()) {
    throw std::invalid_argument("X does not have the columns that the model was trained on");
  }
  const UnitWeights unit(weights, x.rows);
  const TypicalRows typical(x, unit.view());
  model.bounds = bounds_holding(model.bounds, typical.statistics);
  model.common_range = options.common_range.value_or(share_a_range(model.bounds));

  const Random random(options.seed);
  Chain<T> front = scaling_chain(model);
  const detail::SplitRows rows = split(distinct_rows(x, front.scaling(), typical.weights()),
                                       options.early_stopping, random.spawn(0));
  std::vector<LossCurves> curves;
  for (std::size_t i = 0; i < widths.size(); ++i) {
    if (i > 0) front.add(sigmoid_layer(model.layers[i - 1].encoder));
    curves.push_back(detail::train_layer(model.layers[i], widths[i], front, x, rows, options,
                                         random.spawn(i + 1)));
  }
  return curves;
}

#define ELMCORE_INSTANTIATE(T)                                                       \
  template struct Sdae<T>;                                                           \
  template std::vector<LossCurves> train_sdae(Sdae<T>&, const Table&, const double*, \
                                              const SdaeOptions&);
ELMCORE_INSTANTIATE(float)
ELMCORE_INSTANTIATE(double)
#undef ELMCORE_INSTANTIATE

}  // namespace elmcore
