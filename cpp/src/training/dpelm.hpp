// The double pseudo-inverse ELM (Luo, Liao, Hua and Lu, 2022). With rows as samples and output
// weights Λ drawn at random, it solves two ridge problems with intercepts:
//
//   X Z ≈ G⁻¹(Y Λ⁺)  for the input weights,  then  G(X Z) Λ ≈ Y  for the output weights.
//
// The paper's random bias Φ is added before the first solve and taken off after it, so with an
// intercept it cancels. Z has low rank, and is found and kept as two factors.
#pragma once

#include <array>
#include <optional>

#include "training/conclusion.hpp"

namespace elmcore {

inline constexpr std::array<Activation, 3> kInvertibleActivations{
    Activation::kTanh, Activation::kSigmoid, Activation::kIdentity};

// An empty option is chosen from the data.
struct DpelmOptions {
  Index nodes = 400;
  Activation activation = Activation::kTanh;
  std::optional<ScalingKind> scaling;
  std::optional<double> input_alpha, alpha;  // of the first solve and of the second
  std::uint64_t seed = 0;
  bool resumable = false;  // whether to keep a WarmStart
  bool linear = false;     // whether to add a LinearPath, where it helps
};

template <class T>
struct Dpelm : Trained<T> {
  Matrix<double> drawn;  // the random Λ: nodes by classes, or by targets and a constant
  ScalingKind scaling = ScalingKind::kStandard;
  double input_alpha = 0, alpha = 0;
};

// With an `encoder`, X is its output, and is not scaled further. `weights` is null, or has one for
// each row. It throws as train_network does, and for an activation that has no inverse.
template <class T>
Dpelm<T> train_dpelm(const Table& x, const Targets& targets, const double* weights,
                     const Chain<T>* encoder, const DpelmOptions& options);

}  // namespace elmcore
