// Ridge regression on a stream. After rows 1 to t, it minimises
//
//   Σ forgetting^(t − i) weight_i ‖a_i X − b_i‖² + alpha ‖X‖²
//
// however the rows were split into chunks. The penalty does not fade with the rows.
#pragma once

#include <optional>

#include "data/table.hpp"
#include "linalg/running_factor.hpp"
#include "solvers/moments.hpp"

namespace elmcore {

struct OnlineOptions {
  double alpha = 1;
  double forgetting = 1;
  bool intercept = false;  // adds a first row to X, for a constant feature and free of penalty
};

// What shows whether the rounding errors of rows that were removed still matter.
struct Downdates {
  RowVector<double> peaks;     // the largest weighted number so removed, in each column of [A B]
  RowVector<double> nonzeros;  // how many the present rows have in each column of B
};

// A call that throws, or is interrupted, changes nothing. It is not safe to share among threads.
class OnlineRidge {
 public:
  // Within these, no intermediate result overflows.
  static constexpr double kLeastAlpha = 1e-140, kMostAlpha = 1e140, kLargest = 1e70;

  // Throws std::invalid_argument for an option out of range.
  OnlineRidge(Index features, Index targets, const OnlineOptions& options);
  // Goes on from the state that the accessors below gave.
  OnlineRidge(RunningFactor factor, double held_penalty, double rows, const OnlineOptions& options);

  // These two throw std::overflow_error if a number, times the root of its weight, exceeds
  // kLargest. If `rounding` allows it, a large problem whose alpha hides float's errors takes its
  // rows in that precision.
  void update(const Source<double>& a, const Source<double>& b, Weights weights = {},
              Rounding rounding = Rounding::kNone);
  // Throws std::invalid_argument with forgetting, if these rows cannot have been added, or if the
  // rest would be lost in their rounding errors.
  void remove(const Source<double>& a, const Source<double>& b, Weights weights = {});
  // The same as update, but it takes no copy, so an exception spoils the state. With `elapsed`, the
  // rows stand for that many, and their weights have faded already.
  void update_in_place(const Source<double>& a, const Source<double>& b, Weights weights,
                       std::optional<double> elapsed = {}, Rounding rounding = Rounding::kNone);

  // Makes room for the next three, which then allocate nothing and take no lock.
  void reserve();
  // Learns one row, whose numbers must lie within kLargest with the root of its weight. Unless it
  // is null, `before` gets what `predict` would have given. With forgetting, a few features get
  // their penalty back in each step, so each holds between a quarter and four times alpha.
  void step(const double* a, const double* b, double weight, double* before) noexcept;
  // Under the penalties that the factor holds.
  void predict(const double* a, double* b) noexcept;
  double leverage(const double* a) noexcept;
  // Gives all features the same penalty again, after steps.
  void even_out();
  // The same with exactly alpha, so that leverages do not depend on how the rows came.
  void restore_alpha();
  // As if it had been this one all along. It takes cubic time.
  void set_alpha(double alpha);

  // As if `later`'s rows were added now. Throws std::invalid_argument unless the two are alike.
  void merge(const OnlineRidge& later);
  // The same for one that may have another alpha.
  void absorb(const OnlineRidge& later);

  // As if every b so far had been b map + offset. It needs the intercept. An exception spoils it.
  void map_targets(const Matrix<double>& map, const RowVector<double>& offset);
  // The solver for complex rows that stands where this one does. Each feature becomes a real and an
  // imaginary one, side by side, and each row two, so it forgets half as fast. It has no intercept.
  OnlineRidge doubled() const;
  // As if the targets so far had been such that `x` is the solution. Nothing may have faded.
  void assume_solution(const Matrix<double>& x);

  Matrix<double> solution() const;
  // aᵀ(AᵀA + alpha I)⁻¹a for each row a, with the penalty that the factor holds.
  Vector<double> leverages(const Source<double>& a, Rounding rounding = Rounding::kNone) const;

  Index features() const { return factor_.size() - options_.intercept; }
  Index targets() const { return factor_.targets(); }
  const OnlineOptions& options() const { return options_; }
  const RunningFactor& factor() const { return factor_; }
  // The part of alpha that the factor holds. It fades with the rows, and is topped up at times.
  // After steps, call even_out first.
  double held_penalty() const { return held_[0]; }
  double rows() const { return rows_; }
  const Downdates& downdates() const { return downdates_; }
  // Throws std::invalid_argument if it does not fit.
  void restore(Downdates downdates);

 private:
  Matrix<double> read_rows(const Source<double>& a, const Source<double>& b, Weights weights,
                           Index first, Index count, bool fades = true) const;
  Matrix<double> read_columns(const Source<double>& a, const Source<double>& b, Weights weights,
                              Index first, Index count, bool fades = true) const;
  void add(const Source<double>& a, const Source<double>& b, Weights weights, bool in_place,
           std::optional<double> elapsed, Rounding rounding);
  bool may_round(double squares, Rounding rounding) const;
  template <class Rows>
  RowVector<double> nonzero_targets(const Rows& rows) const;
  void restore_penalty(RunningFactor& factor, const Vector<double>& held, double alpha) const;
  void load(const double* a) noexcept;
  void check_shapes(const Source<double>& a, const Source<double>& b) const;

  OnlineOptions options_;
  RunningFactor factor_;
  Vector<double> held_;  // the penalty on each feature
  double rows_;
  Downdates downdates_;
  // For steps: the new row and some of penalty, the feature whose turn is next, and turns owed.
  Matrix<double> room_;
  Index turn_ = 0;
  double owed_ = 0;
};

}  // namespace elmcore
