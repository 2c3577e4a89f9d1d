// Whitening, and the leading principal directions of a sample.
#pragma once

#include "data/random.hpp"
#include "model/steps/dense.hpp"

namespace elmcore {

// A matrix W for which `rows` Wᵀ is about white. Each variance counts as `damping` times their mean
// more than it is, so that the weakest directions are not blown up.
Matrix<float> whitener(const Matrix<float>& rows, double damping);

// A linear layer onto about the `count` leading principal directions of the sample, whitened with
// this damping. The sample's outputs have mean 0.
Layer<double> principal_layer(Matrix<float> sample, Index count, double damping, Random random);

}  // namespace elmcore
