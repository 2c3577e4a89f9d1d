// The autoencoder of ML-ELM (Kasun, Zhou, Huang and Vong, 2013). With A a random map of X whose
// weights and biases are orthonormal, it solves min ‖Aβ − X‖² + alpha ‖β‖², and encodes X as
// g(X βᵀ). Between encoders of equal width β is orthogonal instead, and there is no g.
#pragma once

#include "data/random.hpp"
#include "model/blocks.hpp"
#include "solvers/moments.hpp"

namespace elmcore {

// Adds an encoder to `chain`, updates the `moments` of its output, and returns β. `alpha` is a
// share of the mean diagonal of AᵀA, and `activation` is both the map's and g.
template <class T>
Matrix<T> add_ridge_encoder(Chain<T>& chain, Moments& moments, const Table& x, Weights weights,
                            const Matrix<T>& map, Activation activation, double alpha,
                            Random random);

}  // namespace elmcore
