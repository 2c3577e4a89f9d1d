#include "model/intervals.hpp"

#include "model/blocks.hpp"

namespace elmcore {

Intervals Intervals::read(Record record, Index nodes, Index targets) {
  Matrix<double> weights = record.take("weights", nodes, targets);
  targets = weights.cols();
  // Not nested in the next braces: if a later entry throws, GCC 12 would destroy it twice.
  Layer<double> scale{std::move(weights), record.take("bias", 1, targets)};
  return {std::move(scale), record.take("bounds", targets, 2),
          record.take("widths", targets, kLevels)};
}

Record Intervals::record() const {
  return Record{"intervals"}
      .add("weights", scale.weights)
      .add("bias", scale.bias)
      .add("bounds", bounds)
      .add("widths", widths);
}

double Intervals::width(Index target, double coverage) const noexcept {
  const Index above =
      std::lower_bound(kCoverages.begin(), kCoverages.end(), coverage) - kCoverages.begin();
  const Index high = std::min(above, kLevels - 1);
  const double beyond = tail(coverage) - tail(kCoverages[high]);
  if (above == 0 || above == kLevels) return widths(target, high) + beyond;
  const double rise = widths(target, high) - widths(target, high - 1);
  return widths(target, high) +
         beyond * rise / (tail(kCoverages[high]) - tail(kCoverages[high - 1]));
}

template <class T>
Matrix<double> half_widths(const Chain<T>& model, const Intervals& intervals, const Table& x,
                           double coverage) {
  Chain<T> chain = model.without_last_layer();
  chain.add({intervals.scale.weights.cast<T>(), intervals.scale.bias.cast<T>()});
  Matrix<double> found = forward<double>(chain, x);
  for (Index j = 0; j < found.cols(); ++j) {
    const double width = intervals.width(j, coverage);
    for (double& value : found.col(j)) value = std::exp(intervals.bounded(j, value) + width);
  }
  return found;
}

template Matrix<double> half_widths(const Chain<float>&, const Intervals&, const Table&, double);
template Matrix<double> half_widths(const Chain<double>&, const Intervals&, const Table&, double);

}  // namespace elmcore
