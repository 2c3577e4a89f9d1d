#pragma once

#include "elmcore/kernels/source.hpp"

namespace elmcore::detail {

// Ridge regression by a complete orthogonal decomposition, at any condition number.
// `precision` is the relative rounding error of A's numbers: directions that are no larger are
// treated as absent.
Matrix<double> orthogonal_ridge(const Source<double>& a, const Source<double>& b, double alpha,
                                double precision);

}  // namespace elmcore::detail
