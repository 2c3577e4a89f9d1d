// The ELM sparse autoencoder (Tang, Deng and Huang, 2016). With A a random map of X, it solves
//
//   min ½‖Aβ − X‖² + λ‖β‖₁
//
// by FISTA, and encodes X as g(X βᵀ). Both A and X are centred.
#pragma once

#include <vector>

#include "training/features/covariance.hpp"
#include "training/rows/scaling.hpp"

namespace elmcore {

struct SparseFit {
  // λ, as a share of the least λ that makes all of β zero.
  double l1 = 1e-2;
  // Stopping early is a regulariser: FISTA learns the leading principal directions first.
  Index max_iterations = 50;
  double tolerance = 1e-4;
};

struct AutoencoderOptions {
  Index nodes = 700;
  Activation activation = Activation::kIdentity;         // of the random map
  Activation output_activation = Activation::kIdentity;  // g
  ScalingKind scaling = ScalingKind::kRange;
  SparseFit fit;
  std::uint64_t seed = 0;
};

template <class T>
struct Autoencoder {
  Chain<T> chain;  // one layer, whose weights are a multiple of βᵀ
  Index iterations;
};

// `weights` is null, or has one for each row.
template <class T>
Autoencoder<T> train_autoencoder(const Table& x, const double* weights,
                                 const AutoencoderOptions& options);

// Linear autoencoders, each trained on the output of the one before.
template <class T>
class EncoderStack {
 public:
  // The covariance is that of these rows. It owns no argument.
  EncoderStack(const Covariance<T>& covariance, const Table& x, Weights weights)
      : covariance_(covariance), x_(x), weights_(weights) {}

  // Adds a layer whose random map has the weights `map`.
  void grow(const Matrix<T>& map, const SparseFit& fit);
  // Of the last layer's output.
  Matrix<T> output_covariance() const;

  std::vector<Matrix<T>> betas;
  Matrix<T> folded;  // the product of their transposes: inputs by outputs of the last

 private:
  const Covariance<T>& covariance_;
  const Table& x_;
  Weights weights_;
  Matrix<T> output_covariance_;  // if a device has found it
};

// Throws OutOfMemory if an autoencoder of this size cannot be trained.
void require_autoencoder_memory(Index inputs, Index nodes);

}  // namespace elmcore
