// Rules that are grown where the residual is.
//
// A few layers grow apart, each without one fold of the rows. Those rows say when to stop and what
// penalty to take. Each readout is then solved on all rows, and the layers are averaged.
#pragma once

#include <optional>
#include <vector>

#include "model/steps/rules.hpp"
#include "training/rows/rows.hpp"

namespace elmcore {

// The relevance that one layer found, and the places of the sample that it never saw.
struct FoldRelevance {
  RowVector<double> relevance;
  std::vector<Index> unseen;
};

struct GrownRules {
  std::vector<Rule<float>> rules;  // on the scaled input
  // To standardised targets, or to log odds; for two classes, half of them.
  Layer<double> readout;
  Matrix<double> held_out;  // such scores for each row of the sample, by a layer that never saw it
  RowVector<double> relevance;  // a factor for each column, by what rules gain from it
  std::vector<FoldRelevance> by_fold = {};
};

// How many rows to grow rules on. It is 0 if they would be too few to be worth it.
Index rows_for_rules(Index population, Index columns, Index scores);

// Nothing if no column varies.
template <class T>
std::optional<GrownRules> grow_rules(const Sample<T>& sample, const Scaling& scaling, bool classify,
                                     Random random);

}  // namespace elmcore
