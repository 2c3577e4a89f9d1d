// Everything in an ELM or H-ELM before the readout.
#pragma once

#include <optional>
#include <vector>

#include "elmcore/training/autoencoder.hpp"
#include "elmcore/training/receptive_fields.hpp"

namespace elmcore {

// What stays fixed while settings are tried.
template <class T>
struct Architecture {
  Architecture(Index inputs, const std::vector<Index>& encoder_widths, double encoder_l1,
               Index rows, Index nodes, Random source);

  std::vector<Matrix<T>> encoder_maps;  // none for a plain ELM
  double l1;
  bool prunes;  // whether encoded directions of negligible variance are dropped, for speed
  Random random;
  bool thins = false;  // see thin_directions
};

// What leads up to the hidden layer. Without encoders, only `scaling` counts.
struct FrontSettings {
  ScalingKind scaling = ScalingKind::kStandard;
  Index encoder_iterations = 0;  // of the first encoder
  Index receptive_field = 0;     // inputs that a hidden node draws on; 0 for all

  bool operator==(const FrontSettings& other) const {
    return scaling == other.scaling && encoder_iterations == other.encoder_iterations &&
           receptive_field == other.receptive_field;
  }
};

// A chain up to the hidden layer, and that layer's directions before their gain.
template <class T>
struct Front {
  Chain<T> chain;
  RowVector<double> mean;  // of the chain's output
  Matrix<T> directions;    // along which that output has about unit variance
  std::vector<Matrix<T>> encoder_betas;
};

// The front's chain with the hidden layer added.
template <class T>
Chain<T> with_hidden_layer(const Front<T>& front, const Architecture<T>& architecture,
                           Activation activation, double gain);

// Builds fronts on one table, reusing what the last one has in common with the next.
// It owns none of its arguments.
template <class T>
class FrontBuilder {
 public:
  FrontBuilder(const Architecture<T>& architecture, const ColumnStatistics& statistics,
               const Table& x, Weights weights)
      : architecture_(architecture), statistics_(statistics), x_(x), weights_(weights) {}

  Front<T> build(const FrontSettings& settings, Index nodes);

 private:
  // The encoders as one linear map, cut down to the directions that its output takes.
  struct Encoding {
    std::vector<Matrix<T>> betas;
    Matrix<T> basis;       // outputs of the last encoder by features
    Matrix<T> weights;     // inputs by features
    Matrix<T> covariance;  // of the features
  };
  Encoding encode(Index iterations) const;
  Front<T> build_encoded(const FrontSettings& settings, Index nodes);

  const Architecture<T>& architecture_;
  const ColumnStatistics& statistics_;
  Table x_;
  Weights weights_;
  FrontSettings last_;
  std::optional<Covariance<T>> covariance_;
  std::optional<ReceptiveFields> fields_;
  std::optional<Encoding> encoding_;
};

}  // namespace elmcore
