#pragma once

#include "data/source.hpp"

namespace elmcore::detail {

// What counts as rounding noise in a matrix. Directions that are no larger are treated as absent.
struct RoundingNoise {
  double precision = 0;  // the relative error of its numbers, if that is above double's
  // Whether each column is measured against its own length, as those of a user's table must be,
  // or against the longest, which keeps a saturated node from getting a huge weight.
  bool own_units = false;
  // The length that centring took from each column, if any. Numbers were rounded before that.
  RowVector<double> offsets = {};
};

// The share of a column's length that is noise.
double rank_cutoff(Index rows, Index cols, double precision);

// Ridge regression by a complete orthogonal decomposition, at any condition number.
Matrix<double> orthogonal_ridge(const Source<double>& a, const Source<double>& b, double alpha,
                                RoundingNoise noise);

}  // namespace elmcore::detail
