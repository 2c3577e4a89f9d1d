// Finds rules that explain a residual, a small tree of them at a time, from histograms.
#pragma once

#include <cstdint>
#include <vector>

#include "data/random.hpp"
#include "model/steps/rules.hpp"
#include "training/rules/likelihood.hpp"

namespace elmcore {

// Each column cut into up to 256 bins of about as many rows.
struct Bins {
  explicit Bins(const Lines& columns);

  struct Column {
    std::vector<float> lows, highs,
        means;  // of each bin's values; the first two may lie beyond them
    Index size() const { return static_cast<Index>(means.size()); }
  };
  std::vector<Column> columns;
  Matrix<std::uint8_t> of_rows;
};

// As a readout sees a rule: size * gate * (ramp − centre). That is about orthogonal to the gate, so
// a penalty on its weight draws both sides of the threshold towards what they have in common.
struct Node {
  Rule<float> rule;
  float centre, size;
};
using Tree = std::vector<Node>;  // whose gates are numbered within it

inline constexpr Index kMostNodesInTree = 31;

// Writes a line for each node, for the rows from `first` on. `gates` is scratch memory.
void evaluate(const Tree& tree, const Lines& columns, Index first, View<float> out, Lines& gates);

struct Found {
  Tree tree;
  std::vector<double> gains;  // of each node, beyond what the best split of noise gains
};

// On a random share of the rows that have a curvature, and of the columns.
Found find_tree(const Bins& bins, const Likelihood::Slopes& slopes, Random& random);

}  // namespace elmcore
