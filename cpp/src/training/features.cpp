#include "elmcore/training/features.hpp"

#include <limits>
#include <utility>

#include "elmcore/kernels/product.hpp"
#include "elmcore/solvers/qr.hpp"
#include "elmcore/training/random_layer.hpp"
#include "elmcore/training/sums.hpp"

namespace elmcore {
namespace {

enum Stream : std::uint64_t { kDirections, kBiases, kFirstEncoder, kThinning = ~std::uint64_t{0} };

// The first encoder sets how much detail passes. Stopping the later ones as early would cut off
// the tail of the spectrum, which costs accuracy.
Index later_iterations(Index first) { return std::max<Index>(50, 2 * first); }

// Pruning costs digits, and rounding decides which directions go. So it is kept for fits in which
// the hidden layer's product takes real time.
bool pruning_pays(Index rows, Index width, Index nodes) {
  return static_cast<double>(rows) * static_cast<double>(width) * static_cast<double>(nodes) > 4e9;
}

// The span of the columns, less what rounding could account for.
template <class T>
Qr significant_span(const Matrix<T>& a) {
  const double noise = 100 * std::numeric_limits<T>::epsilon() * a.colwise().norm().maxCoeff();
  return Qr(a.template cast<double>(), noise);
}

}  // namespace

template <class T>
Architecture<T>::Architecture(Index inputs, const std::vector<Index>& encoder_widths,
                              double encoder_l1, Index rows, Index nodes, Random source)
    : l1(encoder_l1),
      prunes(!encoder_widths.empty() && pruning_pays(rows, encoder_widths.back(), nodes)),
      random(source) {
  for (Index width : encoder_widths) {
    require_autoencoder_memory(inputs, width);
    encoder_maps.push_back(
        random_orthonormal<T>(inputs, width, random.stream(kFirstEncoder + encoder_maps.size())));
    inputs = width;
  }
}

template <class T>
typename FrontBuilder<T>::Encoding FrontBuilder<T>::encode(Index iterations) const {
  EncoderStack<T> stack;
  for (const Matrix<T>& map : architecture_.encoder_maps) {
    SparseFit fit;
    fit.l1 = architecture_.l1;
    fit.max_iterations = stack.betas.empty() ? iterations : later_iterations(iterations);
    stack.grow(*covariance_, map, fit);
  }
  const Matrix<T> spread = product<T>(stack.folded.transpose(), covariance_->times(stack.folded));
  const Qr qr = architecture_.prunes ? significant_span<T>(spread)
                                     : significant_span<T>(stack.folded.transpose());
  Encoding encoding;
  encoding.betas = std::move(stack.betas);
  encoding.basis = qr.basis().cast<T>();
  encoding.weights = product<T>(stack.folded, encoding.basis);
  encoding.covariance = product<T>(encoding.basis.transpose(), product<T>(spread, encoding.basis));
  return encoding;
}

template <class T>
Front<T> FrontBuilder<T>::build_encoded(const FrontSettings& settings, Index nodes) {
  if (!covariance_ || settings.scaling != last_.scaling) {
    covariance_.emplace(statistics_.scaling(settings.scaling), x_, weights_);
    fields_.reset();
    encoding_.reset();
  }
  if (!encoding_ || settings.encoder_iterations != last_.encoder_iterations) {
    encoding_ = encode(settings.encoder_iterations);
  }
  last_ = settings;

  const Random random = architecture_.random.stream(kDirections);
  Matrix<T> directions;
  if (settings.receptive_field > 0) {
    if (!fields_) fields_.emplace(*covariance_, x_, weights_);
    directions =
        fields_->encoded_patterns(encoding_->weights, settings.receptive_field, nodes, random);
  } else {
    directions = product<T>(encoding_->basis.transpose(),
                            random_directions<T>(encoding_->basis.rows(), nodes, 1, random));
  }
  const RowVector<T> variance =
      product<T>(encoding_->covariance, directions).cwiseProduct(directions).colwise().sum();
  // Local patterns differ widely in how much of them the encoders pass, so each is scaled alone.
  const RowVector<T> typical = settings.receptive_field > 0
                                   ? variance.cwiseMax(variance.mean() * T(1e-4)).eval()
                                   : RowVector<T>::Constant(nodes, variance.mean()).eval();
  const RowVector<T> scale =
      (typical.array() > T(1e-24)).select(typical.cwiseSqrt().cwiseInverse(), T(0));

  Front<T> front{Chain<T>(covariance_->scaling()), RowVector<double>::Zero(directions.rows()),
                 directions * scale.asDiagonal(), encoding_->betas};
  const RowVector<T> mean = covariance_->moments().mean.template cast<T>();
  front.chain.layers.push_back(
      {encoding_->weights, -product<T>(mean, encoding_->weights), Activation::kIdentity});
  return front;
}

template <class T>
Front<T> FrontBuilder<T>::build(const FrontSettings& settings, Index nodes) {
  if (!architecture_.encoder_maps.empty()) return build_encoded(settings, nodes);
  const Chain<T> chain(statistics_.scaling(settings.scaling));
  const Moments moments = output_moments(chain, x_, weights_);
  double variance = moments.variance.sum();
  // A stream that has been idle so far must still get nodes that respond.
  if (architecture_.thins && variance < 1e-20) variance = static_cast<double>(x_.cols);
  Matrix<T> directions =
      random_directions<T>(x_.cols, nodes, variance, architecture_.random.stream(kDirections));
  if (architecture_.thins) thin_directions(directions, architecture_.random.stream(kThinning));
  return {chain, moments.mean, std::move(directions), {}};
}

template <class T>
Chain<T> with_hidden_layer(const Front<T>& front, const Architecture<T>& architecture,
                           Activation activation, double gain) {
  Chain<T> chain = front.chain;
  chain.layers.push_back(random_layer(front.directions, front.mean, activation, gain,
                                      architecture.random.stream(kBiases)));
  return chain;
}

template Chain<float> with_hidden_layer(const Front<float>&, const Architecture<float>&, Activation,
                                        double);
template Chain<double> with_hidden_layer(const Front<double>&, const Architecture<double>&,
                                         Activation, double);
template struct Architecture<float>;
template struct Architecture<double>;
template class FrontBuilder<float>;
template class FrontBuilder<double>;

}  // namespace elmcore
