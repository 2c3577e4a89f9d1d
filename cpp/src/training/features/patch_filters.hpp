// Filters from patches of images, without labels: the centres of spherical k-means among whitened
// patches, with the whitening folded in (Coates and Ng, 2012).
#pragma once

#include "data/random.hpp"
#include "model/steps/dense.hpp"

namespace elmcore {

struct PatchFilterOptions {
  Index count;
  double damping;   // see whitener
  bool both_signs;  // a centre also stands for its negative
  bool levels;      // the filters ignore a patch's mean
};

// `patches` has a row for each. The responses to them have a mean square of 1 over all filters.
Layer<double> patch_filters(Matrix<float> patches, const PatchFilterOptions& options,
                            Random random);

}  // namespace elmcore
