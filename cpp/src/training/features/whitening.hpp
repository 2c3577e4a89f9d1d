// Whitening, and the leading principal directions of a sample.
#pragma once

#include "data/random.hpp"
#include "model/steps/dense.hpp"

namespace elmcore {

// A matrix W for which `rows` Wᵀ is about white. Each variance counts as `damping` times their mean
// more than it is, so that the weakest directions are not blown up.
Matrix<float> whitener(const Matrix<float>& rows, double damping);

// A linear layer onto an orthonormal basis of about the `count` leading principal directions of the
// sample, whose outputs have mean 0.
Layer<double> principal_layer(Matrix<float> sample, Index count, Random random);

}  // namespace elmcore
