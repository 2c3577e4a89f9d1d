#include "training/features/features.hpp"

#include <algorithm>
#include <limits>
#include <utility>

#include "linalg/product.hpp"
#include "linalg/qr.hpp"
#include "training/features/random_layer.hpp"
#include "training/features/ridge_autoencoder.hpp"
#include "training/rows/sums.hpp"

namespace elmcore {
namespace {

enum FeatureDraw : std::uint64_t {
  kDirections,
  kBiases,
  kFirstEncoder,
  kCentres = ~std::uint64_t{2},
  kEncoderBiases,
  kThinning
};

// The first encoder sets how much detail passes. Stopping the later ones as early would cut off
// the tail of the spectrum, which costs accuracy.
Index later_iterations(Index first) { return std::max<Index>(50, 2 * first); }

// Likewise for ridge encoders.
constexpr double kLaterAlpha = 0.01;

// Which of several kinds a node is. It does not depend on the width, so that a layer can grow, and
// after the first few, nodes come in runs that fill a vector.
std::size_t kind_of(Index node, std::size_t kinds) {
  constexpr std::size_t kRun = 16;
  const auto number = static_cast<std::size_t>(node);
  return (number < kRun * kinds ? number : number / kRun) % kinds;
}

// Truncating costs digits, and rounding decides which directions go. So it is kept for fits in
// which the hidden layer's product takes real time.
bool truncating_pays(Index rows, Index width, Index nodes) {
  return static_cast<double>(rows) * static_cast<double>(width) * static_cast<double>(nodes) > 4e9;
}

template <class T>
bool is_large_map(const Matrix<T>& map) {
  return map.size() * map.cols() >= Index{1} << 26;
}

// The span of the columns, less what rounding could account for.
template <class T>
Qr significant_span(const Matrix<T>& a) {
  const double noise = 100 * std::numeric_limits<T>::epsilon() * a.colwise().norm().maxCoeff();
  return Qr(a.template cast<double>(), noise);
}

}  // namespace

bool Design::has_radial_nodes() const {
  return std::count(kinds.begin(), kinds.end(), Activation::kExp) > 0;
}

bool Design::has_additive_nodes() const {
  const auto additive = [](std::optional<Activation> kind) { return kind != Activation::kExp; };
  return !kernel && std::any_of(kinds.begin(), kinds.end(), additive);
}

Kernel kernel_at(const Design& design, double gain, double total_variance) {
  Kernel kernel = *design.kernel;
  if (kernel.gamma == 0) kernel.gamma = gamma_of(gain, total_variance);
  return kernel;
}

template <class T>
Architecture<T>::Architecture(const Design& design, Index inputs,
                              const std::vector<Index>& encoder_widths, Index rows, Index nodes,
                              Random source)
    : Design(design),
      truncates(!encoder_widths.empty() && truncating_pays(rows, encoder_widths.back(), nodes)),
      random(source) {
  for (Index width : encoder_widths) {
    require_autoencoder_memory(inputs, width);
    encoder_maps.push_back(
        random_orthonormal<T>(inputs, width, random.spawn(kFirstEncoder + encoder_maps.size())));
    inputs = width;
  }
}

template <class T>
Scaling FrontBuilder<T>::scaling_for(const FrontSettings& settings) const {
  Scaling scaling = statistics_.scaling(settings.scaling);
  mute(scaling.scale, settings.muted);
  return scaling;
}

// An encoder that is wider than its input embeds what a square one would give, so that serves a
// pilot which leaves out all later ones.
template <class T>
const Matrix<T>& FrontBuilder<T>::first_map() {
  const std::vector<Matrix<T>>& maps = architecture_.encoder_maps;
  const Index inputs = maps[0].rows(), width = maps[0].cols();
  const auto is_as_wide = [&](const Matrix<T>& map) { return map.cols() == width; };
  if (!pilot_ || width <= inputs || !is_large_map(maps[0]) ||
      !std::all_of(maps.begin(), maps.end(), is_as_wide))
    return maps[0];
  if (square_map_.size() == 0)
    square_map_ = random_orthonormal<T>(inputs, inputs, architecture_.random.spawn(kFirstEncoder));
  return square_map_;
}

template <class T>
typename FrontBuilder<T>::Encoding FrontBuilder<T>::encode(Index iterations) {
  EncoderStack<T> stack(*covariance_, x_, weights_);
  for (const Matrix<T>& own : architecture_.encoder_maps) {
    const Matrix<T>& map = stack.betas.empty() ? first_map() : own;
    // A later encoder only trims directions that the first has all but removed.
    if (pilot_ && is_large_map(own) && !stack.betas.empty() && map.cols() == map.rows()) continue;
    SparseFit fit;
    fit.l1 = architecture_.l1;
    fit.max_iterations = stack.betas.empty() ? iterations : later_iterations(iterations);
    stack.grow(map, fit);
  }
  const Matrix<T> spread = stack.output_covariance();
  const Qr qr = architecture_.truncates ? significant_span<T>(spread)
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
  if (!covariance_ || settings.scaling != last_.scaling || settings.muted != last_.muted) {
    covariance_.emplace(scaling_for(settings), x_, weights_);
    fields_.reset();
    encoding_.reset();
  }
  if (!encoding_ || settings.encoder_iterations != last_.encoder_iterations) {
    encoding_ = encode(settings.encoder_iterations);
  }
  last_ = settings;

  const Random random = architecture_.random.spawn(kDirections);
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
  front.chain.add(
      {encoding_->weights, -product<T>(mean, encoding_->weights), Activation::kIdentity});
  return front;
}

template <class T>
Front<T> FrontBuilder<T>::build_ridge_encoded(const FrontSettings& settings, Index nodes) const {
  Front<T> front{Chain<T>(scaling_for(settings)), {}, {}};
  Moments moments = output_moments(front.chain, x_, weights_);
  const std::vector<double>& given = architecture_.encoder_alphas;
  for (std::size_t i = 0; i < architecture_.encoder_maps.size(); ++i) {
    const Matrix<T>& map = architecture_.encoder_maps[i];
    if (pilot_ && i > 0 && map.rows() == map.cols()) continue;
    front.encoder_alphas.push_back(!given.empty() ? given[std::min(i, given.size() - 1)]
                                   : i == 0       ? settings.encoder_alpha
                                                  : kLaterAlpha);
    front.encoder_betas.push_back(add_ridge_encoder(
        front.chain, moments, x_, weights_, map, *architecture_.ridge_encoders,
        front.encoder_alphas.back(), architecture_.random.spawn(kEncoderBiases).spawn(i)));
  }
  front.mean = moments.mean;
  front.directions = random_directions<T>(moments.mean.size(), nodes, moments.variance.sum(),
                                          architecture_.random.spawn(kDirections));
  return front;
}

template <class T>
Front<T> FrontBuilder<T>::build(const FrontSettings& settings, Index nodes) {
  if (architecture_.ridge_encoders) return build_ridge_encoded(settings, nodes);
  if (architecture_.has_sparse_encoders()) return build_encoded(settings, nodes);
  Front<T> front{Chain<T>(scaling_for(settings)), {}, {}};
  const Moments moments = output_moments(front.chain, x_, weights_);
  front.mean = moments.mean;
  front.variance = moments.variance.sum();
  // A stream that has been idle so far must still get nodes that respond.
  if (architecture_.thins && front.variance < 1e-20) front.variance = static_cast<double>(x_.cols);
  const Random& random = architecture_.random;
  if (architecture_.has_additive_nodes())
    front.directions =
        random_directions<T>(x_.cols, nodes, front.variance, random.spawn(kDirections));
  if (architecture_.thins) thin_directions(front.directions, random.spawn(kThinning));
  if (architecture_.kernel) {
    front.centres = read_all(ChainSource<T>(front.chain, x_), "the centres").transpose();
  } else if (architecture_.has_radial_nodes()) {
    front.centres = draw_centres<T>(front.chain.scaling(), x_, weights_, nodes, front.variance,
                                    random.spawn(kCentres));
  }
  return front;
}

template <class T>
Chain<T> with_hidden_layer(const Front<T>& front, const Architecture<T>& architecture,
                           Activation activation, double gain) {
  const auto all_of_kind = [&](std::size_t kind) {
    if (architecture.kernel)
      return kernel_layer(kernel_at(architecture, gain, front.variance), front.centres);
    const Activation own = architecture.kinds[kind].value_or(activation);
    if (own == Activation::kExp)
      return kernel_layer({own, gamma_of(gain, front.variance)}, front.centres);
    return random_layer(front.directions, front.mean, own, gain,
                        architecture.random.spawn(kBiases));
  };
  Chain<T> chain = front.chain;
  Layer<T>& layer = chain.add(all_of_kind(0));
  const Index nodes = layer.bias.size();
  if (architecture.kinds.size() == 1) return chain;
  layer.mixed.assign(nodes, std::exchange(layer.activation, Activation::kIdentity));
  if (architecture.has_radial_nodes() && layer.radial.size() == 0) layer.radial.setZero(nodes);
  for (std::size_t kind = 1; kind < architecture.kinds.size(); ++kind) {
    const Layer<T> other = all_of_kind(kind);
    for (Index j = 0; j < nodes; ++j) {
      if (kind_of(j, architecture.kinds.size()) != kind) continue;
      layer.weights.col(j) = other.weights.col(j);
      layer.bias[j] = other.bias[j];
      layer.mixed[j] = other.activation;
      if (layer.radial.size() > 0) layer.radial[j] = other.radial.size() > 0 ? other.radial[j] : 0;
    }
  }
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
