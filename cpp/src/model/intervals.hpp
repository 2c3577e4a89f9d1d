// Prediction intervals around a regressor's answers.
#pragma once

#include <array>

#include "data/table.hpp"
#include "model/chain.hpp"

namespace elmcore {

// The half-width for a row is exp(scale + width). The first is a second readout of the hidden
// layer, kept within bounds; the second depends on the coverage alone. Files hold it as a last
// step.
struct Intervals {
  // Between and beyond these, a width follows the tail of Laplace's distribution.
  static constexpr std::array kCoverages{0.1,  0.2, 0.3,   0.4,  0.5,   0.6,  0.7,   0.75, 0.8,
                                         0.85, 0.9, 0.925, 0.95, 0.975, 0.99, 0.995, 0.999};
  static constexpr auto kLevels = static_cast<Index>(kCoverages.size());
  static double tail(double coverage) { return std::log(-std::log1p(-coverage)); }

  Layer<double> scale;
  Matrix<double> bounds, widths;  // a row for each target

  // Throws BadModelFile unless it fits a readout of this shape.
  static Intervals read(Record record, Index nodes, Index targets);
  Record record() const;

  double bounded(Index target, double of_row) const {
    return std::min(std::max(of_row, bounds(target, 0)), bounds(target, 1));
  }
  // `coverage` lies strictly between 0 and 1.
  double width(Index target, double coverage) const noexcept;
};

// The half-widths for the rows of `x`, behind the features of `model`.
template <class T>
Matrix<double> half_widths(const Chain<T>& model, const Intervals& intervals, const Table& x,
                           double coverage);

}  // namespace elmcore
