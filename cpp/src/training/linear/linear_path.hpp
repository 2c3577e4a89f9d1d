// A direct path from a model's input to its readout, so that it is never clearly worse than ridge
// regression. It is made of linear nodes, which each later layer passes on.
//
// A trend is taken out of the targets before the hidden layer learns them. Afterwards, the linear
// fit gets the share of the scores that held-out rows ask for.
#pragma once

#include <optional>
#include <utility>

#include "training/linear/trend.hpp"
#include "training/rows/targets.hpp"
#include "training/rows/typical_rows.hpp"
#include "training/rules/grown_rules.hpp"

namespace elmcore {

// It owns no argument.
template <class T>
class LinearPath {
 public:
  // One that stays shut.
  explicit LinearPath(const Rows<T>& rows) : rows_(rows) {}

  // With `per_sample`, the model's input is scaled by ScalingKind::kSample.
  LinearPath(const Rows<T>& rows, const ScaledTargets<T>& targets, const RowSampler& sampler,
             const TypicalRows& typical, bool per_sample, Solver solver);
  // With a fit that is given, and has no trend.
  LinearPath(const Rows<T>& rows, LinearFit fit) : rows_(rows), fit_(std::move(fit)) {}
  LinearPath(const LinearPath&) = delete;

  bool has_trend() const { return trend_.has_value(); }

  // Beyond the last of these, nodes that see them would run wild, so they should do without.
  std::vector<Index> clocks() const { return trend_ ? trend_->clocks : std::vector<Index>(); }

  // Gives the trend up unless held-out scores of the rest are about as good as those `without` it.
  void keep_trend_if_harmless(const HeldOut& of_rest, const HeldOut& without);

  // What the hidden layer and the rules are to learn.
  const Rows<T>& rows() const { return rest_ ? *rest_ : rows_; }

  // Brings what they have learned back to the units of the targets, with the trend in its scores.
  void restore(Readout<T>& readout) const;
  void restore(GrownRules& rules) const;

  // The share that these restored scores should leave to the linear fit.
  double share_beside(const HeldOut& held) const;

  // Makes room for that share in a readout, and adds it to the held-out scores.
  void make_room(double share, Readout<T>& readout) const;

  // Adds the nodes and their weights: the fit times `shares`, and the trend times what those leave.
  // Returns their number.
  Index join(Chain<T>& features, Readout<T>& readout, const RowVector<double>& shares) const;

  // For a readout of this penalty that is to learn anew: gives inputs nodes of their own.
  Index join_for_stream(Chain<T>& features, double share, double alpha) const;

 private:
  const Rows<T>& rows_;
  Criterion criterion_{};
  RowVector<double> deviations_;  // of the columns, as the fit scales them
  std::optional<LinearFit> fit_;
  std::optional<Trend> trend_;
  std::optional<Detrended<T>> detrended_;
  std::optional<Rows<T>> rest_;
};

// Gives the last layer a node for each output of `linear`, which acts on the chain's scaled input.
// They follow its dense nodes.
template <class T>
void add_linear_nodes(Chain<T>& features, const Layer<double>& linear);

}  // namespace elmcore
