#include "training/engine/denoising_step.hpp"

#include <algorithm>
#include <cmath>
#include <functional>
#include <numeric>
#include <type_traits>

#include "data/allocate.hpp"
#include "linalg/fixed_point.hpp"
#include "model/activation.hpp"
#include "platform/threads.hpp"

namespace elmcore {
namespace {

constexpr double kAdamEpsilon = 1e-8;
constexpr double kLeastActivity = 1e-6;
// Beyond these sides a strip of the dense factor leaves the cache.
constexpr Index kMostSparseRows = 2048, kMostSparseInputs = 16384;
// Tiles start at multiples of this many columns, and padding to it aligns rows to cache lines.
constexpr Index kAlignment = 16;

template <class T>
Matrix<T> batch_buffer(Index rows, Index cols) {
  Matrix<T> buffer = allocate<T>(rows, round_up(cols, kAlignment), "a batch of this batch_size");
  buffer.setOnes();
  return buffer;
}

}  // namespace

Stride stride_of(const StepOptions& options, double learning_rate, Index step) {
  const auto steps = static_cast<double>(step);
  const double root = std::sqrt(1 - std::pow(simd::kSquareDecay, steps));
  const double correction = options.adam ? root / (1 - std::pow(simd::kMeanDecay, steps)) : 1;
  return {learning_rate * correction, kAdamEpsilon * root};
}

template <class T>
DenoisingStep<T>::DenoisingStep(DenoisingLayer<T>& layer, const StepOptions& options,
                                double learning_rate, Index most_rows)
    : layer_(layer),
      options_(options),
      learning_rate_(learning_rate),
      inputs_(layer.inputs()),
      nodes_(layer.nodes()),
      fixed_point_(std::is_same_v<T, float> &&
                   fixed_point_product_pays(most_rows, inputs_, nodes_)),
      noisy_(batch_buffer<T>(most_rows, inputs_ + 1)),
      hidden_(batch_buffer<T>(most_rows, nodes_ + 1)),
      hidden_delta_(batch_buffer<T>(most_rows, nodes_)),
      output_delta_(batch_buffer<T>(most_rows, inputs_)),
      errors_(Matrix<T>::Zero(most_rows, ceil_div(inputs_, kAlignment))),
      gradient_((inputs_ + 1) * (nodes_ + 1)),
      sparsity_slope_(nodes_),
      nonzeros_(most_rows) {
  if (most_rows <= kMostSparseRows && inputs_ <= kMostSparseInputs) {
    sparse_.emplace(most_rows, inputs_ + 1);
    sparse_transposed_.emplace(inputs_ + 1, most_rows);
  }
}

template <class T>
void DenoisingStep<T>::multiply_dense(Operand<T> a, Operand<T> b, View<T> c,
                                      const TileHook<T>& hook) const {
  if constexpr (std::is_same_v<T, float>) {
    if (fixed_point_) return multiply_fixed_point(a, b, c, hook);
  }
  multiply<T>(a, b, c, Update::kAssign, hook);
}

template <class T>
void DenoisingStep<T>::corrupt_batch(ConstView<T> clean, Random random) {
  const Index rows = clean.rows();
  parallel_ranges(rows, 4 * inputs_, [&](Index first, Index count) {
    for (Index i = first; i < first + count; ++i) {
      nonzeros_[i] = kernels<T>().corrupt(options_.corruption, clean.row(i).data(), &noisy_(i, 0),
                                          inputs_, random.spawn(static_cast<std::uint64_t>(i)));
    }
  });
  const double nonzeros = std::accumulate(nonzeros_.begin(), nonzeros_.begin() + rows, 0.0);
  const double share = fixed_point_ ? kSparseShare / 2 : kSparseShare;
  is_sparse_ = sparse_ && nonzeros < share * static_cast<double>(clean.size());
  if (is_sparse_) sparse_->assign(noisy_.topLeftCorner(rows, inputs_ + 1));
}

template <class T>
double DenoisingStep<T>::sparsity_penalty(ConstView<T> hidden) {
  sparsity_slope_.setZero();
  if (options_.sparsity_weight == 0) return 0;
  for (Index i = 0; i < hidden.rows(); ++i) sparsity_slope_ += hidden.row(i);
  const double wanted = options_.sparsity, rows = static_cast<double>(hidden.rows());
  double penalty = 0;
  for (T& slope : sparsity_slope_) {
    const double activity = std::clamp(slope / rows, kLeastActivity, 1 - kLeastActivity);
    const double on = wanted / activity, off = (1 - wanted) / (1 - activity);
    penalty += wanted * std::log(on) + (1 - wanted) * std::log(off);
    slope = static_cast<T>(options_.sparsity_weight * (off - on) / rows);
  }
  return options_.sparsity_weight * penalty;
}

// Returns the reconstruction's loss, and leaves its gradient in output_delta_.
template <class T>
double DenoisingStep<T>::decode(ConstView<T> hidden, ConstView<T> clean) {
  const Index rows = clean.rows();
  const T share = 1 / static_cast<T>(rows);
  const auto compare = [&](View<T> tile, Index row, Index col) {
    activate<T>(Activation::kSigmoid, layer_.decoder.bias().data() + col, tile);
    for (Index i = 0; i < tile.rows(); ++i) {
      errors_(row + i, col / kAlignment) =
          kernels<T>().compare(&tile(i, 0), clean.row(row + i).data() + col, share, tile.cols());
    }
  };
  errors_.setZero();
  multiply_dense(hidden, layer_.decoder.weights(), output_delta_.topLeftCorner(rows, inputs_),
                 std::cref(compare));
  return errors_.topRows(rows).template cast<double>().sum() / static_cast<double>(2 * rows);
}

template <class T>
double DenoisingStep<T>::loss(ConstView<T> clean, Random random) {
  corrupt_batch(clean, random);
  View<T> hidden = hidden_.topLeftCorner(clean.rows(), nodes_);
  const Trainable<T>& encoder = layer_.encoder;
  // The column of ones has brought the bias in already, and sparsity_slope_ serves as zeros.
  sparsity_slope_.setZero();
  const auto squash = [&](View<T> tile, Index, Index) {
    activate<T>(Activation::kSigmoid, sparsity_slope_.data(), tile);
  };
  if (is_sparse_) {
    multiply<T>(*sparse_, encoder.values, hidden, std::cref(squash));
  } else {
    multiply_dense(noisy_.topLeftCorner(clean.rows(), inputs_ + 1), encoder.values, hidden,
                   std::cref(squash));
  }
  return sparsity_penalty(hidden) + decode(hidden, clean);
}

template <class T>
void DenoisingStep<T>::update(Trainable<T>& trainable, View<T> gradient, Index row,
                              Index col) const {
  if (options_.adam) {
    return kernels<T>().adam(plain(gradient), &trainable.values(row, col),
                             &trainable.mean(row, col), &trainable.square(row, col),
                             trainable.values.cols(), rate_, epsilon_);
  }
  for (Index i = 0; i < gradient.rows(); ++i)
    kernels<T>().add_scaled(-rate_, &gradient(i, 0), &trainable.values(row + i, col),
                            gradient.cols());
}

template <class T>
double DenoisingStep<T>::descend(ConstView<T> clean, Random random) {
  const double value = loss(clean, random);
  const Index rows = clean.rows();
  const Stride stride = stride_of(options_, learning_rate_, ++layer_.steps);
  rate_ = static_cast<T>(stride.rate);
  epsilon_ = static_cast<T>(stride.epsilon);

  const auto output_delta = output_delta_.topLeftCorner(rows, inputs_);
  View<T> hidden_delta = hidden_delta_.topLeftCorner(rows, nodes_);
  const auto through_sigmoid = [&](View<T> tile, Index row, Index col) {
    for (Index i = 0; i < tile.rows(); ++i) {
      kernels<T>().through_sigmoid(&tile(i, 0), &sparsity_slope_[col], &hidden_(row + i, col),
                                   tile.cols());
    }
  };
  multiply_dense(output_delta, layer_.decoder.weights().transpose(), hidden_delta,
                 std::cref(through_sigmoid));

  const auto update_decoder = [&](View<T> tile, Index row, Index col) {
    update(layer_.decoder, tile, row, col);
  };
  auto decoder_gradient = Matrix<T>::Map(gradient_.data(), nodes_ + 1, inputs_);
  multiply_dense(hidden_.topLeftCorner(rows, nodes_ + 1).transpose(), output_delta,
                 decoder_gradient, std::cref(update_decoder));

  const auto update_encoder = [&](View<T> tile, Index row, Index col) {
    update(layer_.encoder, tile, row, col);
  };
  auto encoder_gradient = Matrix<T>::Map(gradient_.data(), inputs_ + 1, nodes_);
  if (is_sparse_) {
    sparse_transposed_->assign_transpose(*sparse_);
    multiply<T>(*sparse_transposed_, hidden_delta, encoder_gradient, std::cref(update_encoder));
  } else {
    multiply_dense(noisy_.topLeftCorner(rows, inputs_ + 1).transpose(), hidden_delta,
                   encoder_gradient, std::cref(update_encoder));
  }
  return value;
}

template class DenoisingStep<float>;
template class DenoisingStep<double>;

}  // namespace elmcore
