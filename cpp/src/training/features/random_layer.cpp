#include "training/features/random_layer.hpp"

#include <cmath>
#include <utility>

#include "linalg/product.hpp"
#include "linalg/qr.hpp"
#include "platform/monitor.hpp"
#include "platform/threads.hpp"
#include "training/rows/rows.hpp"
#include "training/rows/sums.hpp"
#include "training/rows/typical_rows.hpp"

namespace elmcore {

// A generator for each input makes a narrower layer the start of a wider one.
template <class T>
Matrix<T> random_directions(Index inputs, Index nodes, double total_variance, Random random) {
  const double scale = reciprocal_root(total_variance);
  Matrix<T> directions =
      allocate<T>(inputs, nodes, "a layer of " + std::to_string(nodes) + " nodes");
  parallel_ranges(inputs, nodes, [&](Index first, Index count) {
    for (Index i = first; i < first + count; ++i) {
      kernels<T>().draw_bells(random.spawn(static_cast<std::uint64_t>(i)), scale,
                              directions.row(i).data(), nodes);
    }
  });
  return directions;
}

template <class T>
void thin_directions(Matrix<T>& directions, Random random) {
  const Index inputs = directions.rows();
  for (Index node = 0; node < directions.cols(); ++node) {
    Random generator = random.spawn(static_cast<std::uint64_t>(node));
    const double share = generator.uniform();
    const auto surely = static_cast<Index>(generator.bits() % static_cast<std::uint64_t>(inputs));
    double kept = 0;
    for (Index i = 0; i < inputs; ++i) {
      const bool keeps = generator.uniform() < share || i == surely;
      kept += keeps;
      if (!keeps) directions(i, node) = 0;
    }
    directions.col(node) *= static_cast<T>(std::sqrt(static_cast<double>(inputs) / kept));
  }
}

template <class T>
Matrix<T> random_orthonormal(Index rows, Index cols, Random random) {
  if (rows < cols) return random_orthonormal<T>(cols, rows, random).transpose();
  const Qr qr(random_directions<double>(cols, rows, 1, random).transpose());
  return qr.basis().cast<T>();
}

template <class T>
Layer<T> random_layer(Matrix<T> directions, const RowVector<double>& mean, Activation activation,
                      double gain, Random random) {
  directions *= static_cast<T>(gain);
  // Sine nodes need every phase. The others need their bends spread over the data.
  const double spread = activation == Activation::kSine ? 3.141592653589793 : std::max(gain, 1.0);
  RowVector<T> bias(directions.cols());
  for (T& value : bias) value = static_cast<T>((2 * random.uniform() - 1) * spread);
  multiply<T>(RowVector<T>(mean.cast<T>()), directions, bias, Update::kSubtract);
  return {std::move(directions), std::move(bias), activation};
}

template <class T>
Chain<T> train_random_features(const Table& x, const double* weights,
                               const RandomFeatureOptions& options) {
  Stage stage("features", 1);
  const UnitWeights unit(weights, x.rows);
  const TypicalRows typical(x, unit.view());
  Chain<T> chain(typical.statistics.scaling(options.scaling));
  const Moments moments = output_moments(chain, x, typical.weights());
  const Random random(options.seed);
  chain.add(random_layer(
      random_directions<T>(x.cols, options.nodes, moments.variance.sum(), random.spawn(0)),
      moments.mean, options.activation, options.gain, random.spawn(1)));
  stage.finish();
  return chain;
}

#define ELMCORE_INSTANTIATE(T)                                                                     \
  template Matrix<T> random_directions<T>(Index, Index, double, Random);                           \
  template void thin_directions(Matrix<T>&, Random);                                               \
  template Matrix<T> random_orthonormal<T>(Index, Index, Random);                                  \
  template Layer<T> random_layer(Matrix<T>, const RowVector<double>&, Activation, double, Random); \
  template Chain<T> train_random_features<T>(const Table&, const double*,                          \
                                             const RandomFeatureOptions&);
ELMCORE_INSTANTIATE(float)
ELMCORE_INSTANTIATE(double)
#undef ELMCORE_INSTANTIATE

}  // namespace elmcore
