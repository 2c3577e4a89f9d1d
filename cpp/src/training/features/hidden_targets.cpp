#include "training/features/hidden_targets.hpp"

#include <algorithm>
#include <limits>

#include "linalg/product.hpp"
#include "linalg/qr.hpp"
#include "platform/threads.hpp"
#include "solvers/ridge.hpp"

namespace elmcore::detail {
namespace {

constexpr double kReach = 0.95;
constexpr Index kFirstSketch = 48, kSpareSketch = 8;

// Replaces u with atanh(u), or with logit((1 + u) / 2), which is twice that.
void invert(Activation activation, Matrix<double>& values) {
  if (activation == Activation::kIdentity) return;
  const double factor = activation == Activation::kTanh ? 0.5 : 1;
  parallel_ranges(values.rows(), 8 * values.cols(), [&](Index first, Index count) {
    auto u = values.middleRows(first, count).array();
    u = factor * ((1 + u) / (1 - u)).log();
  });
}

}  // namespace

template <class T>
Layer<T> layer_after_labels(const Matrix<double>& drawn, Activation activation) {
  Matrix<double> wanted = pinv<double>(Table::of(drawn), 0);
  wanted *= kReach / wanted.cwiseAbs().maxCoeff();
  invert(activation, wanted);
  // A one-hot row is (1 + codes) / 2; with two classes it is (1 − code, 1 + code) / 2.
  const RowVector<double> bias = wanted.colwise().sum() / 2;
  if (wanted.rows() == 2) wanted = (wanted.row(1) - wanted.row(0)).eval();
  return {(wanted / 2).cast<T>(), bias.cast<T>(), activation};
}

template <class T>
template <class Visit>
void ValueCodes<T>::for_mixed(Index row, Index count, const Visit& visit) const {
  const Index step = std::clamp<Index>((Index{1} << 19) / mixing_.cols(), 8, 1024);
  Matrix<T> y;
  for (Index first = row; first < row + count; first += step) {
    y.setOnes(std::min(step, row + count - first), values_.cols() + 1);
    values_.read(first, 0, y.leftCols(values_.cols()));
    Matrix<double> mixed = product<double>(Matrix<double>(y.template cast<double>()), mixing_);
    visit(first, mixed);
  }
}

template <class T>
ValueCodes<T>::ValueCodes(const Source<T>& values, Weights weights, const Matrix<double>& drawn,
                          Activation activation, Random random)
    : values_(values), activation_(activation), mixing_(pinv<double>(Table::of(drawn), 0)) {
  const auto for_present = [&](const auto& visit) {
    for_mixed(0, rows(), [&](Index row, Matrix<double>& mixed) {
      for (Index i = 0; i < mixed.rows(); ++i) {
        if (weights[row + i] == 0) mixed.row(i).setZero();
      }
      visit(row, mixed);
    });
  };
  double largest = 0;
  for_present([&](Index, Matrix<double>& mixed) {
    largest = std::max(largest, mixed.cwiseAbs().maxCoeff());
  });
  mixing_ *= kReach / largest;

  // Random sums of the rows span what the rows do, once there are more sums than dimensions.
  const Index nodes = mixing_.cols(), full = std::min(nodes, rows());
  const double precision = sizeof(T) == 4 ? 1e-6 : 1e-13;
  for (Index sums = kFirstSketch;; sums *= 4) {
    sums = std::min(sums, full + kSpareSketch);
    Matrix<double> sketch = allocate<double>(sums, nodes, "the hidden layer's targets");
    sketch.setZero();
    for_present([&](Index row, Matrix<double>& mixed) {
      invert(activation_, mixed);
      const Random generator = random.spawn(static_cast<std::uint64_t>(row));
      multiply<double>(bell_matrix<double>(sums, mixed.rows(), generator), mixed, sketch,
                       Update::kAdd);
    });
    const Qr qr(sketch.transpose(), precision * sketch.rowwise().norm().maxCoeff());
    if (qr.rank() + kSpareSketch <= sums || sums == full + kSpareSketch) {
      basis_ = qr.basis();
      return;
    }
  }
}

template <class T>
void ValueCodes<T>::read(Index row, Index col, View<T> out) const {
  for_mixed(row, out.rows(), [&](Index first, Matrix<double>& mixed) {
    invert(activation_, mixed);
    out.middleRows(first - row, mixed.rows()) =
        product<double>(mixed, basis_.middleCols(col, out.cols())).template cast<T>();
  });
}

template <class T>
Layer<T> ValueCodes<T>::layer() const {
  return {basis_.transpose().template cast<T>(), RowVector<T>::Zero(basis_.rows()), activation_};
}

template Layer<float> layer_after_labels<float>(const Matrix<double>&, Activation);
template Layer<double> layer_after_labels<double>(const Matrix<double>&, Activation);
template class ValueCodes<float>;
template class ValueCodes<double>;

}  // namespace elmcore::detail
