// Weighted means and variances of columns, and the centring that follows from them.
#pragma once

#include "data/source.hpp"

namespace elmcore {

// A weight for each row; all are 1 if `values` is null. It does not own them.
// A row of weight 0 is absent, whatever it holds.
struct Weights {
  const double* values = nullptr;

  double operator[](Index row) const { return values ? values[row] : 1.0; }
  double total(Index rows) const {
    return values ? Vector<double>::Map(values, rows).sum() : static_cast<double>(rows);
  }
  Vector<double> copy(Index rows) const {
    if (values) return Vector<double>::Map(values, rows);
    return Vector<double>::Ones(rows);
  }
};

struct Moments {
  RowVector<double> mean, variance;
};

// One pass, in double.
template <class T>
Moments column_moments(const Source<T>& source, Weights weights);

// Of finite numbers. That of a column which is constant on the rows of any weight is exact.
RowVector<double> column_means(const Source<double>& source, Weights weights);

// (row − centre) * sqrt(weight), which turns weighted least squares with an intercept into plain
// least squares.
template <class T>
class Centred final : public Source<T> {
 public:
  Centred(const Source<T>& source, const RowVector<double>& centre, Weights weights)
      : source_(source), centre_(centre.cast<T>()), weights_(weights) {}
  Index rows() const override { return source_.rows(); }
  Index cols() const override { return source_.cols(); }
  void read(Index row, Index col, View<T> out) const override;

  // As rounded to T.
  RowVector<double> centre() const { return centre_.template cast<double>(); }

 private:
  const Source<T>& source_;
  RowVector<T> centre_;
  Weights weights_;
};

}  // namespace elmcore
