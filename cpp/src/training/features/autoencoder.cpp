#include "training/features/autoencoder.hpp"

#include <cmath>
#include <utility>

#include "solvers/fista.hpp"
#include "solvers/gram.hpp"
#include "training/engine/engine.hpp"
#include "training/features/random_layer.hpp"
#include "training/rows/rows.hpp"
#include "training/rows/typical_rows.hpp"

namespace elmcore {
namespace {

FistaOptions options_of(const SparseFit& fit, double l1_unit) {
  return {fit.l1 * l1_unit, 0, fit.max_iterations, fit.tolerance};
}

template <class T>
FistaSummary<T> fit_beta(Matrix<T> gram, const Matrix<T>& cross, const SparseFit& fit) {
  return fista_from_gram(std::move(gram), cross, options_of(fit, cross.cwiseAbs().maxCoeff()));
}

}  // namespace

void require_autoencoder_memory(Index inputs, Index nodes) {
  const auto width = static_cast<double>(nodes);
  require_memory(sizeof(double) * width * (width + 6 * static_cast<double>(inputs)),
                 "an autoencoder of " + std::to_string(nodes) + " nodes");
}

template <class T>
void EncoderStack<T>::grow(const Matrix<T>& map, const SparseFit& fit) {
  const bool first = betas.empty();
  const Chain<T> scale(covariance_.scaling());
  const EncoderRequest<T> request{
      {scale, covariance_.moments().mean}, covariance_.held(), folded, map, options_of(fit, 1)};
  if (auto found = engine_for<T>(x_)->encoder(request, weights_)) {
    betas.push_back(std::move(found->beta));
    output_covariance_ = std::move(found->covariance);
  } else {
    const Matrix<T> from_input = first ? map : product<T>(folded, map);
    const Matrix<T> with_input = covariance_.times(from_input);
    const Matrix<T> cross =
        first ? with_input.transpose() : product<T>(with_input.transpose(), folded);
    betas.push_back(fit_beta(product<T>(from_input.transpose(), with_input), cross, fit).x);
  }
  folded = first ? betas.back().transpose() : product<T>(folded, betas.back().transpose());
}

template <class T>
Matrix<T> EncoderStack<T>::output_covariance() const {
  if (output_covariance_.size() > 0) return output_covariance_;
  return product<T>(folded.transpose(), covariance_.times(folded));
}

template <class T>
Autoencoder<T> train_autoencoder(const Table& x, const double* weights,
                                 const AutoencoderOptions& options) {
  require_autoencoder_memory(x.cols, options.nodes);
  const UnitWeights unit(weights, x.rows);
  const TypicalRows typical(x, unit.view());
  const Chain<T> scale(typical.statistics.scaling(options.scaling));
  const Covariance<T> covariance(scale.scaling(), x, typical.weights());
  const RowVector<double>& mean = covariance.moments().mean;
  const Random random(options.seed);
  // The mean variance of the outputs of these weights.
  const auto output_variance = [&](const Matrix<T>& w) {
    return covariance.times(w).cwiseProduct(w).template cast<double>().sum() /
           static_cast<double>(w.cols());
  };

  const Matrix<T> map = random_orthonormal<T>(x.cols, options.nodes, random.spawn(0));
  FistaSummary<T> beta;
  if (options.activation == Activation::kIdentity) {
    const Matrix<T> cross = covariance.times(map).transpose();
    beta = fit_beta(product<T>(cross, map), cross, options.fit);
  } else {
    Chain<T> to_map = scale;
    to_map.add(random_layer<T>(map * static_cast<T>(reciprocal_root(output_variance(map))), mean,
                               options.activation, 1, random.spawn(1)));
    const ChainSource<T> mapped(to_map, x), scaled(scale, x);
    const Centred<T> a(mapped, column_moments(mapped, typical.weights()).mean, typical.weights());
    const Centred<T> b(scaled, mean, typical.weights());
    NormalEquations<T> equations = normal_equations<T>(a, &b);
    mirror_lower<T>(equations.gram);
    beta = fit_beta(std::move(equations.gram), equations.cross, options.fit);
  }

  // Unit variance suits g and whatever follows, and one factor for all leaves the zeros alone.
  Layer<T> encoder{beta.x.transpose(), {}, options.output_activation};
  encoder.weights *= static_cast<T>(reciprocal_root(output_variance(encoder.weights)));
  encoder.bias = -product<T>(RowVector<T>(mean.cast<T>()), encoder.weights);
  Autoencoder<T> result{scale, beta.iterations};
  result.chain.add(std::move(encoder));
  return result;
}

template class EncoderStack<float>;
template class EncoderStack<double>;
template Autoencoder<float> train_autoencoder(const Table&, const double*,
                                              const AutoencoderOptions&);
template Autoencoder<double> train_autoencoder(const Table&, const double*,
                                               const AutoencoderOptions&);

}  // namespace elmcore
