// The part of a linear fit that runs on to the ends of the data. Bounded nodes can follow it there,
// but not beyond, which rows left out among the others would never show.
#pragma once

#include <optional>

#include "training/linear/linear_fit.hpp"
#include "training/rows/scaling.hpp"

namespace elmcore {

struct Trend {
  Layer<double> layer;             // as the fit's, and zero for a target without one
  Matrix<double> held_out;         // its scores for the fit's held-out rows
  RowVector<double> rest;          // the size of what it leaves of each target
  std::vector<Index> clocks = {};  // evenly spread columns that carry it, as a date does
};

// `sample` has the fit's held-out rows. Nothing if no target has a trend.
std::optional<Trend> find_trend(const LinearFit& fit, const Table& sample,
                                const ColumnStatistics& statistics);

}  // namespace elmcore
