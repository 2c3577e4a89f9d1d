// Fixed features, and a readout that goes on learning behind them.
#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "model/frozen_model.hpp"
#include "solvers/online_ridge.hpp"
#include "training/readout/calibration.hpp"
#include "training/stream/alpha_ladder.hpp"
#include "training/stream/features.hpp"
#include "training/stream/sample.hpp"

namespace elmcore {

// What the columns of y hold; see Targets.
struct TargetKind {
  Index columns = 1, classes = 0;
  bool signs = false;

  bool labels() const { return classes > 0 || signs; }
  Index scores() const { return classes > 0 ? label_columns(classes) : columns; }
  Targets of(const Table& y) const { return {y, classes, signs}; }
};

// It is not safe to share among threads.
class OnlineNetwork {
 public:
  static constexpr Index kMostSteps = 16;

  // The ridge has an intercept, and takes weights that are divided by `divisor`, as its alpha was.
  // Throws std::invalid_argument unless the parts fit.
  OnlineNetwork(std::shared_ptr<const StreamFeatures> nodes, OnlineRidge solver, double divisor,
                Units of_targets, TargetKind targets);

  // Learns the rows from `first` to `end`. It changes nothing if it throws, unless `in_place`.
  void learn(const Source<double>& hidden, const Table& y, Weights weights, Index first, Index end,
             bool in_place);
  // Learns sampled rows in place of the `elapsed` rows that they stand for.
  void replay(const SampledRows& rows, double elapsed);
  // The drift of the intervals after rows that were all predicted as things stand.
  Matrix<double> drift_after(const Matrix<double>& hidden, const Table& y, Weights weights) const;

  // An exception may spoil it.
  void unlearn(const Table& x, const Table& y, Weights weights);
  void merge(const OnlineNetwork& later);
  // One with these features and settings, which has learned nothing.
  OnlineNetwork empty_copy() const;

  void calibrate(const Calibration& found);
  // Where no rows are at hand to calibrate on, the sums give the sharpness at which a typical row's
  // own class has the odds that it had. Those are noted by a calibration, or else by `note_odds`.
  void note_odds() { log_odds = known_odds(); }
  void keep_odds();
  // Whether the readout has come to magnify the rounding of features in float, and the cure.
  bool needs_double() const { return features->single() && chain().index() == 1; }
  void use_double();
  // They give the same hidden layer.
  void take_features(StreamFeatures equal);
  // As if there had been this many classes all along. Class i so far becomes class places[i], or
  // is dropped if that is −1. An exception spoils it.
  void renumber_classes(const std::vector<Index>& places, Index classes);

  // Moves alpha along the ladder, if there is one; see AlphaLadder::climb.
  void follow_alpha(bool may_descend);
  void set_alpha(double alpha);
  double tuned_alpha() const { return ladder ? ladder->anchor : ridge.options().alpha; }
  Rounding rounding() const { return features->single() ? Rounding::kAllowed : Rounding::kNone; }

  // The last layer as it is now. It is kept until the next change, as is one that is assumed.
  const Layer<double>& readout() const;
  void assume_readout(Layer<double> solved) { readout_ = std::move(solved); }
  // From the encoded columns on. It is in double if float would not do.
  EitherChain chain() const;
  Model model() const;
  // The scaling of the targets that it is trained on.
  const Scaling& scaling() const { return scaling_; }
  // Of ±1 in a column of the readout.
  double positive_share(Index score) const noexcept;
  // Of each class. One within rounding of 0 is 0.
  std::vector<double> class_shares() const;
  // Of all rows, as they have faded.
  double total_weight() const { return ridge.factor().pivots()[0] * weight_divisor; }

  // After `reserve`, the others allocate nothing and take no lock.
  void reserve();
  bool reserved() const noexcept { return steps_.features != nullptr; }
  // Computes the hidden layer of up to kMostSteps rows. False unless `step` cannot fail on them.
  bool load(const Table& x, const Matrix<double>& y, Weights weights) noexcept;
  // Learns those rows, and first has them move the intervals if they are `judged`.
  void step(Index rows, const Matrix<double>& y, Weights weights, bool judged) noexcept;
  // Answers for one row, as number `row` of the sink, with the penalties that steps leave.
  std::optional<Fault> predict(const Table& x, Sink sink, Index row) noexcept;
  // The hidden layer of one row, whatever its size, and the leverage of a row that is loaded.
  std::optional<Fault> load_row(const Table& x) noexcept;
  double leverage(Index row) noexcept { return ridge.leverage(&steps_.hidden(row, 0)); }

  std::shared_ptr<const StreamFeatures> features;
  OnlineRidge ridge;
  double weight_divisor;
  Units units;
  TargetKind kind;
  double sharpness = 1;     // these three are those of a Calibration
  RowVector<double> noise;  // which may be empty
  PlattScaling platt;
  std::optional<AdaptiveIntervals> intervals;
  std::optional<AlphaLadder> ladder;  // unless alpha stays
  std::optional<double> log_odds;     // see keep_odds

 private:
  struct Steps {
    std::shared_ptr<const FrozenModel> features;
    Workspace workspace;
    Matrix<double> hidden, targets, drift;
    RowVector<double> scores;
    std::optional<Intervals> intervals;
  };

  // By how much a row's own score exceeds the others on average, and the logarithm of their number.
  struct Margin {
    double gap, log_rivals;
  };

  std::optional<Margin> margin() const;
  std::optional<double> known_odds() const;
  template <class Update>
  void learn_targets(const Table& y, Index first, Index end, Vector<double> weights, double sign,
                     const Update& update);
  bool keeps_line(Index score) const noexcept;
  double in_units(double score, Index target) const noexcept;

  Scaling scaling_;
  mutable std::optional<Layer<double>> readout_;
  mutable bool outdated_ = false;  // a step must not free the readout
  Steps steps_;
};

}  // namespace elmcore
