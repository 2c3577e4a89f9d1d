// Multinomial logistic regression with a ridge penalty.
#pragma once

#include <optional>

#include "data/matrix.hpp"

namespace elmcore {

// It holds its rows, of which the last may be kept from a solve in order to judge it.
class SoftmaxRegression {
 public:
  // `x` is about centred, and its last column is room for the intercept. `learned` rows come first.
  SoftmaxRegression(Matrix<float> x, Vector<Index> labels, Vector<float> row_weights, Index classes,
                    Index learned);

  // For rows that are scaled to a mean squared length of 1. It goes on from `weights`, unless they
  // are empty. See `minimise` for `settled`.
  void solve(bool on_all_rows, double alpha, double settled, Matrix<float>& weights);

  // The scores of the first `count` rows that are not learned.
  Matrix<float> held_scores(const Matrix<float>& weights, Index count) const;
  // The same weights for `x` as it was given.
  Matrix<float> for_given_rows(Matrix<float> weights) const;

  // These two raise each direction's variance by this share of the mean one. They give nothing if
  // the share is lost in rounding.
  std::optional<Matrix<float>> ridge(double share) const;  // at about the size of log odds
  std::optional<SoftmaxRegression> whitened(double share) const;

 private:
  std::optional<Matrix<float>> factor(double scale, double alpha) const;
  Matrix<float> sized_as_log_odds(Matrix<float> weights) const;
  double descent(Index rows, const Matrix<float>& weights, double alpha, Matrix<float>& downhill);

  Matrix<float> x_;
  Vector<Index> labels_;
  Vector<float> row_weights_;
  Index learned_;
  float scale_ = 1;                  // of the rows
  Matrix<float> whitening_;          // a Cholesky factor that they were divided by, if any
  Matrix<float> gram_, class_sums_;  // of the learned rows
  Matrix<float> scores_;
};

}  // namespace elmcore
