// Which way a readout is solved. That follows from the problem and from what the user asked for,
// and never from the processor or its free memory.
#pragma once

#include <array>
#include <string_view>

#include "data/matrix.hpp"

namespace elmcore {

enum class Solver { kAuto, kExact, kRounded, kIterative };
// In the order of the enumeration.
inline constexpr std::array<std::string_view, 4> kSolverNames{"auto", "exact", "rounded",
                                                              "iterative"};

struct ReadoutProblem {
  Solver asked = Solver::kAuto;
  bool single = false;  // whether the features are floats
  Index rows = 0, nodes = 0;
  bool labels = false;    // and no stream follows
  bool iterated = false;  // and these are the sums that it put off
  // The rest matters only for iterating.
  bool one_solve = false;  // there is no growing or pruning, which need the sums
  Index targets = 0, distinct_rows = 0;
  bool remote = false;  // the rows lie on a cluster
  bool ridge = true;    // the user gave an alpha, or a row may have several labels
};

struct ReadoutMethod {
  // Conjugate gradients on a hidden layer of bytes, in up to this many steps; or 0. Where alpha
  // proves too small for bytes, the normal equations below take over.
  Index iterations = 0;
  bool hinge = false;  // of the iteration; see IteratedProblem
  // Whether the hidden layer and its products may be rounded to 16 bits.
  Rounding rounding = Rounding::kNone;
  // The sums may round to bytes, where a node's squared errors stay below this share of alpha.
  double noise_share = 0;
  // For one number. Bounded nodes stay below it; others would move the scores by over 1%.
  static constexpr double kMostNoise = 5e-5;
  // Float sums serve an alpha of this many times their rounding error. Less takes double sums.
  double float_margin = kSafeMargin;

  static constexpr double kSafeMargin = 1000;
};

ReadoutMethod choose_readout(const ReadoutProblem& problem);

}  // namespace elmcore
