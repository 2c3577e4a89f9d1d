// Conformal intervals from held-out residuals, and their adaptation in a stream.
#pragma once

#include <optional>

#include "model/intervals.hpp"
#include "training/readout/loss.hpp"
#include "training/rows/rows.hpp"

namespace elmcore {

// `held` is for the rows of `x`, in the units of the `readout`, which `units` multiply. Nothing if
// its scores are not finite. `subjects` are those of judges_by_subject.
template <class T>
std::optional<Intervals> fit_intervals(const Chain<T>& features, const Layer<T>& readout,
                                       const Table& x, const HeldOut& held,
                                       const RowVector<double>& units,
                                       const RowGroups& subjects = {});

// Each miss widens an interval, and each hit narrows it, so that in the long run it has its
// coverage whatever the stream does (Gibbs and Candès, 2021).
struct AdaptiveIntervals {
  Intervals base;
  Matrix<double> drift;  // what is added to its widths

  explicit AdaptiveIntervals(Intervals calibrated);
  void rebase(Intervals calibrated);

  Intervals now() const;
  // Its widths alone, into a matrix of their size.
  void write_widths(Matrix<double>& widths) const noexcept;
  // The scale of a target for these hidden nodes, before its bounds.
  double scale(const double* hidden, Index target) const noexcept;
  // Adds what one of `rows` such errors does to the drift to `next`, which may be the drift itself.
  void judge(const double* hidden, Index target, double error, Index rows,
             Matrix<double>& next) const noexcept;
};

}  // namespace elmcore
