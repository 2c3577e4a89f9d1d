#include "training/features/ridge_autoencoder.hpp"

#include <cmath>
#include <utility>

#include "linalg/cholesky.hpp"
#include "linalg/polar.hpp"
#include "training/features/random_layer.hpp"
#include "training/readout/readout.hpp"
#include "training/rows/sums.hpp"

namespace elmcore {
namespace {

// Regresses the output of `input` on that of `mapped`, both less their means.
template <class T>
struct Decoding {
  CentredOutput<T> mapped, input;
  std::unique_ptr<Engine<T>> engine;
  Weights weights;

  NormalEquations<T> equations() const { return engine->products(mapped, input, weights); }

  Matrix<T> ridge_beta(double alpha, double diagonal) const {
    if (alpha >= 100 * least_relative_alpha<T>(mapped.chain.outputs())) {
      auto [gram, cross] = equations();
      gram.diagonal().array() += static_cast<T>(alpha * diagonal);
      if (cholesky<T>(gram)) return cholesky_solve<T>(gram, cross);
    }
    return engine->ridge_between(mapped, input, weights, alpha * diagonal);
  }

  // A trace of the map itself settles the directions that the data leave open.
  Matrix<T> orthogonal_beta(const Matrix<T>& map) const {
    const Matrix<double> cross = equations().cross.template cast<double>();
    const double trace = 1e-5 * cross.norm() + 1e-100;
    return polar_factor(cross + trace * map.transpose().template cast<double>()).template cast<T>();
  }
};

}  // namespace

template <class T>
Matrix<T> add_ridge_encoder(Chain<T>& chain, Moments& moments, const Table& x, Weights weights,
                            const Matrix<T>& map, Activation activation, double alpha,
                            Random random) {
  const bool orthogonal = chain.depth() > 0 && map.rows() == map.cols();
  // A linear layer that centres its input, and gives outputs of this variance one of 1.
  const auto layer_of = [&](const Matrix<T>& directions, double variance) {
    Layer<T> layer{directions * static_cast<T>(reciprocal_root(variance)), {}};
    layer.bias = -product<T>(RowVector<T>(moments.mean.cast<T>()), layer.weights);
    return layer;
  };
  const auto with = [&](Layer<T> layer) {
    Chain<T> longer = chain;
    longer.add(std::move(layer));
    return longer;
  };
  const double mapped_variance =
      moments.variance.sum() / static_cast<double>(std::max(map.rows(), map.cols()));
  Layer<T> mapping = layer_of(map, mapped_variance);
  mapping.bias += random_orthonormal<T>(1, map.cols(), random);
  mapping.activation = activation;
  const Chain<T> to_map = with(std::move(mapping));

  const Moments of_map = output_moments(to_map, x, weights);
  const Decoding<T> decoding{
      {to_map, of_map.mean}, {chain, moments.mean}, engine_for<T>(x), weights};
  const double diagonal = std::max(of_map.variance.mean() * weights.total(x.rows), 1e-12);
  const Matrix<T> beta =
      orthogonal ? decoding.orthogonal_beta(map) : decoding.ridge_beta(alpha, diagonal);

  // However much alpha shrank it, the output gets unit variance.
  const Matrix<T> directions = beta.transpose() / std::max(beta.cwiseAbs().maxCoeff(), T(1e-30));
  const double variance =
      orthogonal ? mapped_variance * directions.col(0).squaredNorm()
                 : output_moments(with(layer_of(directions, 1)), x, weights).variance.mean();
  chain.add(layer_of(directions, variance)).activation =
      orthogonal ? Activation::kIdentity : activation;
  moments = output_moments(chain, x, weights);
  return beta;
}

template Matrix<float> add_ridge_encoder(Chain<float>&, Moments&, const Table&, Weights,
                                         const Matrix<float>&, Activation, double, Random);
template Matrix<double> add_ridge_encoder(Chain<double>&, Moments&, const Table&, Weights,
                                          const Matrix<double>&, Activation, double, Random);

}  // namespace elmcore
