// The last layer of every model: weighted ridge regression with an unpenalised intercept.
#pragma once

#include <memory>
#include <optional>
#include <utility>

#include "model/blocks.hpp"
#include "training/readout/loss.hpp"
#include "training/readout/readout_method.hpp"
#include "training/rows/judges.hpp"
#include "training/rows/rare_classes.hpp"

namespace elmcore {

// The least alpha, as a share of the mean diagonal of normal equations of this size, that stays
// clear of their rounding errors in T.
template <class T>
double least_relative_alpha(Index size);

// Throws OutOfMemory if a hidden layer and its readout cannot be trained at this size, where
// `x` lies.
template <class T>
void require_readout_memory(Index rows, Index inputs, Index nodes, Index targets,
                            const Table& x = {});

// What OnlineReadout needs in order to go on from a fit. It is whichever is at hand and small.
struct WarmStart {
  double alpha = 0, weight_divisor = 1;
  PlattScaling platt;  // that the model's readout has built in

  // With at least as many rows as nodes: the Cholesky factor of the centred normal equations, row
  // after row in one column, and the features' mean.
  Table lower{};
  RowVector<double> mean;
  double total_weight = 0;

  // With fewer rows: those rows. If `deferred`: the hidden layer's input, for completed_warm_start.
  Table x{};
  Vector<double> weights;
  bool deferred = false;

  std::shared_ptr<const void> owner;  // of either table

  bool empty() const { return lower.rows == 0 && x.rows == 0; }
};

// How to solve for the layer, and what to keep beside it.
struct ReadoutOptions {
  Solver solver = Solver::kAuto;
  bool labels = false;       // and no stream follows
  bool may_iterate = false;  // in fit_readout; held-out scores are then rough, and lack leverages
  bool ridge = true;         // see ReadoutProblem
  bool spread = false;
  const Absence* absent = nullptr;  // unless null, the rows to judge by, all left out at once
  bool resumable = false;           // whether to keep a WarmStart
  bool only_state = false;          // that is all that is wanted, for a fit that iterated
};

template <class T>
struct Readout {
  Layer<T> layer;
  HeldOut held_out;
  // A narrow layer on the same features. The squared length of its output is a row's leverage:
  // exactly for up to kSpreadWidth features and as many rows, and otherwise within about a sixth.
  Layer<T> spread = {};
  WarmStart warm_start = {};       // empty if alpha is lost in the rounding errors
  Solver solver = Solver::kExact;  // that ran
  bool hinge = false;              // or else the loss was the squared error
};

inline constexpr Index kSpreadWidth = 64;

// The readout that has these weights, and goes through the means.
template <class T>
Layer<T> layer_through(const Matrix<T>& weights, const RowVector<double>& feature_mean,
                       const RowVector<double>& target_mean);

// Whether the readout's weights are so large, and so cancel, that float's rounding of the features
// would decide the scores. Such a model must predict in double, or no two runtimes would agree.
bool drowns_in_rounding(const Chain<float>& model);

namespace detail {
template <class T>
class Equations;
}

// Fits the layer that follows more and more of the nodes of `widest`, and sums each product once.
// The features are read in blocks and never held. It owns no argument.
template <class T>
class ReadoutSolver {
 public:
  ReadoutSolver(const Chain<T>& widest, const Rows<T>& rows, const RowSampler& sampler,
                const ReadoutOptions& options);
  // With a method that is already chosen.
  ReadoutSolver(const Chain<T>& widest, const Rows<T>& rows, const RowSampler& sampler,
                const ReadoutOptions& options, const ReadoutMethod& method);
  ~ReadoutSolver();

  // The least alpha for this many nodes that least_relative_alpha allows.
  double least_alpha(Index nodes) const;

  // Solves for the first `nodes`, which must be no fewer than before. Nothing may follow the
  // `last`. Throws std::invalid_argument if the features overflow.
  const HeldOut& solve(Index nodes, double alpha, bool last);
  // The features of the last solve, and its readout, which can be taken once.
  const Chain<T>& features() const { return narrowed_ ? *narrowed_ : widest_; }
  Readout<T> take();

 private:
  double guessed_diagonal(Index nodes) const;
  template <class Sum>
  void extend(double noise);
  Layer<T> refined_layer() const;

  const Chain<T>& widest_;
  const Rows<T>& rows_;
  const RowSampler& sampler_;
  const ReadoutOptions options_;
  const ReadoutMethod method_;
  const Sample<T> sample_;
  const std::vector<Absence> subjects_;
  Moments guess_;  // of the widest features, from a few rows
  std::optional<Chain<T>> narrowed_;
  std::unique_ptr<detail::Equations<T>> equations_;
  std::pair<bool, std::size_t> form_;  // whether they are tall, and the size of their sums
  Index summed_ = 0;                   // nodes
  double alpha_ = 0;
  bool solved_ = false;  // false if alpha is too small, and a larger one stood in for it
  HeldOut held_out_;
};

// For all the features, by the method that choose_readout picks.
template <class T>
Readout<T> fit_readout(const Chain<T>& features, const Rows<T>& rows, const RowSampler& sampler,
                       double alpha, const ReadoutOptions& options = {});

}  // namespace elmcore
