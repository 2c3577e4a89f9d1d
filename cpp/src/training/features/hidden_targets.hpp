// What DPELM wants its hidden nodes to receive, G⁻¹(Y Λ⁺), as codes times a small layer.
//
// Y Λ⁺ is scaled by one factor to a largest magnitude of 0.95, inside the range of tanh; for the
// sigmoid, that interval is then mapped onto (0, 1).
#pragma once

#include "data/random.hpp"
#include "model/blocks.hpp"
#include "solvers/moments.hpp"

namespace elmcore::detail {

// One-hot labels have only one distinct row for each class, so the codes are the labels' own
// ScaledTargets. This is the layer that follows them.
template <class T>
Layer<T> layer_after_labels(const Matrix<double>& drawn, Activation activation);

// For real values, G⁻¹(Y Λ⁺) is a smooth function of a few numbers. The codes are its coordinates
// in a basis that spans it to the precision of T. Y gets a constant column, as one-hot rows have
// a constant sum. It does not own `values`, which are standardised.
template <class T>
class ValueCodes final : public Source<T> {
 public:
  ValueCodes(const Source<T>& values, Weights weights, const Matrix<double>& drawn,
             Activation activation, Random random);

  Index rows() const override { return values_.rows(); }
  Index cols() const override { return basis_.cols(); }
  void read(Index row, Index col, View<T> out) const override;

  Layer<T> layer() const;

 private:
  // Calls visit(first row, Y Λ⁺) on blocks of these rows.
  template <class Visit>
  void for_mixed(Index row, Index count, const Visit& visit) const;

  const Source<T>& values_;
  Activation activation_;
  Matrix<double> mixing_;  // Λ⁺, scaled
  Matrix<double> basis_;   // nodes by codes, orthonormal
};

}  // namespace elmcore::detail
