// Chooses the settings that the caller left open, by the exact leave-one-out loss of a pilot:
// the same model with rows and hidden nodes shrunk by one factor.
#pragma once

#include <optional>

#include "training/features/features.hpp"
#include "training/readout/loss.hpp"
#include "training/rows/rows.hpp"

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
  bool classify;
  const Scaling* signs;  // of the targets, if a row has several labels
};

struct Tuning {
  Settings settings;
  // If rows have subjects, the pilot's scores without each of those. The fit cannot give these.
  std::optional<HeldOut> of_subjects = {};
};

template <class T>
Tuning tune(const TuningProblem<T>& problem, const Choices& choices);

}  // namespace elmcore
