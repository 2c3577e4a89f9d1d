// Chooses the settings that the caller left open, by the exact leave-one-out loss of a pilot:
// the same model with rows and hidden nodes shrunk by one factor.
#pragma once

#include <optional>

#include "training/features/features.hpp"
#include "training/readout/loss.hpp"
#include "training/rows/rows.hpp"
#include "training/rules/grown_rules.hpp"

namespace elmcore {

// An empty one is chosen from the data.
struct Choices {
  std::optional<ScalingKind> scaling;
  std::optional<Index> encoder_iterations;
  std::optional<Index> receptive_field;
  std::optional<double> gain;
  std::optional<double> alpha;
  std::optional<Activation> activation;
  double least_alpha = 0;  // for one that is chosen
  bool per_sample = true;  // whether a scaling that is chosen may be ScalingKind::kSample
};

struct Settings {
  FrontSettings front;
  Activation activation = Activation::kTanh;
  double gain = 1;
  double alpha = 1;
};

template <class T>
struct TuningProblem {
  const Architecture<T>& architecture;
  const ColumnStatistics& statistics;
  const Rows<T>& rows;
  Weights typical;  // of the rows; see TypicalRows
  const RowSampler& sampler;
  Index nodes;
  Criterion criterion;
  const std::vector<FoldRelevance>* by_fold;  // null unless the relevance could flatter the rows
  std::vector<Index> clocks;                  // columns to mute, unless that does harm
  bool rough = false;                         // whether a far smaller pilot will do
};

struct Tuning {
  Settings settings;
  // Of held-out errors with these settings, since their rows helped to choose them.
  double optimism = 1;
};

template <class T>
Tuning tune(const TuningProblem<T>& problem, const Choices& choices);

}  // namespace elmcore
