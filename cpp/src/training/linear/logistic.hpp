// Logistic regression, which takes the place of rules where no column stands out.
//
// Embeddings are such tables. A rule reads a few columns, so it learns little from them, and with
// many classes the squared error of a line falls well short of the cross-entropy.
#pragma once

#include <optional>

#include "training/linear/linear_fit.hpp"

namespace elmcore {

// The scaling that suits the table, if dozens of its columns each tell about as much of the class
// as the best one does.
template <class T>
std::optional<ScalingKind> diffuse_scaling(const Rows<T>& rows, const RowSampler& sampler,
                                           const ColumnStatistics& statistics);

// For that scaling. Its scores are log odds; for two classes, half of them. Nothing if the split
// has no rows to judge by, or if ridge regression does better.
template <class T>
std::optional<LinearFit> fit_logistic(const Rows<T>& rows, const RowSampler& sampler,
                                      const Split& split, Scaling scaling, Random random);

}  // namespace elmcore
