// Layers of random nodes.
#pragma once

#include "data/random.hpp"
#include "model/blocks.hpp"
#include "training/rows/scaling.hpp"

namespace elmcore {

// Random weights that give centred input of this total variance about unit variance in each node.
template <class T>
Matrix<T> random_directions(Index inputs, Index nodes, double total_variance, Random random);

// Leaves each node a random share of the inputs, at the same variance. A column that later runs far
// out of its range, as a date does, then spoils only half of the nodes.
template <class T>
void thin_directions(Matrix<T>& directions, Random random);

// A random matrix with orthonormal columns, or rows if it is wide.
template <class T>
Matrix<T> random_orthonormal(Index rows, Index cols, Random random);

// activation(gain (x − mean) directions + a random bias)
template <class T>
Layer<T> random_layer(Matrix<T> directions, const RowVector<double>& mean, Activation activation,
                      double gain, Random random);

struct RandomFeatureOptions {
  Index nodes = 1000;
  Activation activation = Activation::kSine;
  double gain = 1;
  ScalingKind scaling = ScalingKind::kRange;
  std::uint64_t seed = 0;
};

// `weights` is null, or has one for each row.
template <class T>
Chain<T> train_random_features(const Table& x, const double* weights,
                               const RandomFeatureOptions& options);

}  // namespace elmcore
