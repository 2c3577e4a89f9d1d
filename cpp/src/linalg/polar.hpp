#pragma once

#include "data/matrix.hpp"

namespace elmcore {

// The orthogonal matrix nearest to a square one, U Vᵀ of its SVD, which solves the orthogonal
// Procrustes problem. Singular values must be above about 1e-9 of the Frobenius norm.
Matrix<double> polar_factor(Matrix<double> a);

}  // namespace elmcore
