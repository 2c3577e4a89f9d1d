// One gradient step of a sparse denoising autoencoder (Luo, Liao, Hua and Lu, 2022):
//
//   h = σ(corrupt(x) W + b),  y = σ(h W′ + b′),  loss = mean ½‖x − y‖² + η Σⱼ KL(ρ ‖ ρ̂ⱼ),
//
// where ρ̂ⱼ is the mean of hⱼ over the batch.
#pragma once

#include <optional>
#include <vector>

#include "data/random.hpp"
#include "linalg/sparse.hpp"

namespace elmcore {

// A layer's weights, with its bias as one more row, and Adam's running means of their gradient
// and of its square.
template <class T>
struct Trainable {
  Matrix<T> values, mean, square;

  auto weights() const { return values.topRows(values.rows() - 1); }
  auto bias() const { return values.row(values.rows() - 1); }
};

template <class T>
struct DenoisingLayer {
  Trainable<T> encoder, decoder;
  Index steps = 0;
  double untrained_loss = 0;

  Index inputs() const { return decoder.values.cols(); }
  Index nodes() const { return encoder.values.cols(); }
};

struct StepOptions {
  Corruption corruption;
  double sparsity = 0.03;        // ρ
  double sparsity_weight = 0.1;  // η
  bool adam = true;              // or plain gradient descent
};

// The rate of the step with this number, from 1, and what is added to the root of Adam's mean
// square. Both hold Adam's corrections for its start from zero.
struct Stride {
  double rate, epsilon;
};
Stride stride_of(const StepOptions& options, double learning_rate, Index step);

// Holds every buffer, so that a step on two rows or more allocates nothing. All element-wise work
// is done on the tiles of the five products, while they are in cache. It does not own the layer.
template <class T>
class DenoisingStep {
 public:
  DenoisingStep(DenoisingLayer<T>& layer, const StepOptions& options, double learning_rate,
                Index most_rows);

  // Both return the loss of the batch before any change.
  double loss(ConstView<T> clean, Random random);
  double descend(ConstView<T> clean, Random random);

 private:
  void multiply_dense(Operand<T> a, Operand<T> b, View<T> c, const TileHook<T>& hook) const;
  void corrupt_batch(ConstView<T> clean, Random random);
  double sparsity_penalty(ConstView<T> hidden);
  double decode(ConstView<T> hidden, ConstView<T> clean);
  void update(Trainable<T>& trainable, View<T> gradient, Index row, Index col) const;

  DenoisingLayer<T>& layer_;
  const StepOptions options_;
  const double learning_rate_;
  const Index inputs_, nodes_;
  const bool fixed_point_;
  // The first two end in a column of ones, which makes the gradient of a bias that of a weight.
  Matrix<T> noisy_, hidden_, hidden_delta_, output_delta_;
  Matrix<T> errors_;  // squared, for each row and tile
  Vector<T> gradient_;
  RowVector<T> sparsity_slope_;
  std::vector<Index> nonzeros_;
  std::optional<SparseRows<T>> sparse_, sparse_transposed_;
  bool is_sparse_ = false;
  T rate_ = 0, epsilon_ = 0;  // of this step
};

}  // namespace elmcore
