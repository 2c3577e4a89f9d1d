// Everything in a network before the readout.
#pragma once

#include <optional>
#include <vector>

#include "training/features/autoencoder.hpp"
#include "training/features/kernel.hpp"
#include "training/features/receptive_fields.hpp"

namespace elmcore {

// Which member of the family a network is.
struct Design {
  double l1 = 1e-4;  // of H-ELM's encoders; see SparseFit

  // If set, the encoders are ML-ELM's, with this activation and, unless empty, these alphas.
  std::optional<Activation> ridge_encoders;
  std::vector<double> encoder_alphas;

  // The nodes take these in turn. Activation::kExp makes an RBF node, and an empty one an additive
  // node of the tuned activation.
  std::vector<std::optional<Activation>> kinds{std::nullopt};

  // If set, there is a node for each row. A gamma of 0 follows the tuned gain.
  std::optional<Kernel> kernel;

  bool thins = false;  // see thin_directions

  bool has_radial_nodes() const;
  bool has_additive_nodes() const;
};

// What stays fixed while settings are tried.
template <class T>
struct Architecture : Design {
  Architecture(const Design& design, Index inputs, const std::vector<Index>& encoder_widths,
               Index rows, Index nodes, Random source);

  bool has_sparse_encoders() const { return !encoder_maps.empty() && !ridge_encoders; }

  std::vector<Matrix<T>> encoder_maps;  // none for a plain ELM
  bool truncates;  // whether encoded directions of negligible variance are dropped, for speed
  Random random;
};

// What leads up to the hidden layer. Without encoders, only `scaling` counts.
struct FrontSettings {
  ScalingKind scaling = ScalingKind::kStandard;
  Index encoder_iterations = 0;   // of the first encoder
  Index receptive_field = 0;      // inputs that a hidden node draws on; 0 for all
  double encoder_alpha = 0;       // of the first ridge encoder, unless the Design has it
  std::vector<Index> muted = {};  // columns; see `mute`

  bool operator==(const FrontSettings& other) const {
    return scaling == other.scaling && encoder_iterations == other.encoder_iterations &&
           receptive_field == other.receptive_field && encoder_alpha == other.encoder_alpha &&
           muted == other.muted;
  }
};

// A chain up to the hidden layer, and that layer's directions before their gain.
template <class T>
struct Front {
  Chain<T> chain;
  RowVector<double> mean;  // of the chain's output
  Matrix<T> directions;    // along which that output has about unit variance
  std::vector<Matrix<T>> encoder_betas = {};
  std::vector<double> encoder_alphas = {};
  Matrix<T> centres = {};  // a column for each node, if any is radial or there is a kernel
  double variance = 0;     // the total of the chain's output, where there are centres
};

// The kernel of a Design that has one, at this gain.
Kernel kernel_at(const Design& design, double gain, double total_variance);

// The front's chain with the hidden layer added.
template <class T>
Chain<T> with_hidden_layer(const Front<T>& front, const Architecture<T>& architecture,
                           Activation activation, double gain);

// Builds fronts on one table, reusing what the last one has in common with the next.
// It owns none of its arguments.
template <class T>
class FrontBuilder {
 public:
  // A `pilot` leaves out orthogonal encoders: to the random layer that follows, one rotation of its
  // input is as good as another.
  FrontBuilder(const Architecture<T>& architecture, const ColumnStatistics& statistics,
               const Table& x, Weights weights, bool pilot = false)
      : architecture_(architecture),
        statistics_(statistics),
        x_(x),
        weights_(weights),
        pilot_(pilot) {}

  Front<T> build(const FrontSettings& settings, Index nodes);

 private:
  // The encoders as one linear map, cut down to the directions that its output takes.
  struct Encoding {
    std::vector<Matrix<T>> betas;
    Matrix<T> basis;       // outputs of the last encoder by features
    Matrix<T> weights;     // inputs by features
    Matrix<T> covariance;  // of the features
  };
  Scaling scaling_for(const FrontSettings& settings) const;
  Encoding encode(Index iterations);
  const Matrix<T>& first_map();
  Front<T> build_encoded(const FrontSettings& settings, Index nodes);
  Front<T> build_ridge_encoded(const FrontSettings& settings, Index nodes) const;

  const Architecture<T>& architecture_;
  const ColumnStatistics& statistics_;
  Table x_;
  Weights weights_;
  bool pilot_;
  Matrix<T> square_map_;  // see first_map
  FrontSettings last_;
  std::optional<Covariance<T>> covariance_;
  std::optional<ReceptiveFields> fields_;
  std::optional<Encoding> encoding_;
};

}  // namespace elmcore
