#include "training/stream/drift_monitor.hpp"

#include <algorithm>
#include <cmath>

#include "training/rows/column_plan.hpp"

namespace elmcore {
namespace {

constexpr double kMove = 2, kLeap = 20;  // a leap ends any wait
// A plan that misses this share of a column's cells counts as a move.
constexpr double kUnreadShare = 0.02;

Matrix<double> robust_moments_of(const Matrix<double>& values, const Vector<double>& weights) {
  Matrix<double> found(2, values.cols());
  std::vector<std::pair<double, double>> column(values.rows());
  const double total = weights.sum();
  for (Index j = 0; j < values.cols(); ++j) {
    for (Index i = 0; i < values.rows(); ++i) column[i] = {values(i, j), weights[i] / total};
    std::sort(column.begin(), column.end());
    const auto quantile = [&](double level) {
      auto at = column.begin();
      while ((level -= at->second) > 0 && at + 1 != column.end()) ++at;
      return at->first;
    };
    const double middle = quantile(0.5);
    found.col(j) << middle,
        std::max(quantile(0.9) / 2 - quantile(0.1) / 2, 1e-12 * std::abs(middle) + 1e-300);
  }
  return found;
}

double effective_classes(const Matrix<double>& y, const Vector<double>& weights, Index classes) {
  Vector<double> shares = Vector<double>::Zero(classes);
  for (Index i = 0; i < y.rows(); ++i) shares[static_cast<Index>(y(i, 0))] += weights[i];
  return 1 / (shares / shares.sum()).squaredNorm();
}

// A sample cannot measure a column that is mostly one value.
bool often_varies(Vector<double> column) {
  std::sort(column.begin(), column.end());
  return column[column.size() / 4] < column[column.size() - 1 - column.size() / 4];
}

}  // namespace

Matrix<double> moments_of(const Matrix<double>& values, const Vector<double>& weights) {
  using Row = Eigen::Array<double, 1, Eigen::Dynamic>;
  const Vector<double> shares = weights / weights.maxCoeff();
  Row unit = Row::Constant(values.cols(), 1e-300);
  for (const auto& row : values.rowwise())
    unit = (row.array().abs() > unit).select(row.array().abs(), unit);
  const Row inverse = unit.inverse();
  const auto sum = [&](const auto& term) {
    Row total = Row::Zero(values.cols()), scaled;
    for (Index i = 0; i < values.rows(); ++i) {
      scaled = values.row(i).array() * inverse;
      total += scaled.isNaN().select(0.0, shares[i] * term(scaled));
    }
    return total;
  };
  const Row counted = sum([](const Row& row) { return Row::Ones(row.size()); }).max(1e-300);
  const Row mean = sum([](const Row& row) { return row.head(row.size()); }) / counted;
  const Row variance = sum([&](const Row& row) { return (row - mean).square(); }) / counted;
  Matrix<double> found(2, values.cols());
  found << mean * unit, variance.sqrt().max(1e-12) * unit;
  return found;
}

StreamProfile::StreamProfile(const StreamFeatures& features, const TargetKind& kind,
                             const SampledRows& rows, const Vector<double>& weights, bool robust)
    : x(features.encoded(rows.x)), moments(Matrix<double>::Zero(2, x.cols() + kind.columns + 1)) {
  moments.leftCols(x.cols()) = robust ? robust_moments_of(x, weights) : moments_of(x, weights);
  if (kind.classes > 0) {
    moments(1, x.cols()) = effective_classes(rows.y, weights, kind.classes);
  } else {
    moments.middleCols(x.cols(), kind.columns) = moments_of(rows.y, weights);
  }
  moments(1, moments.cols() - 1) =
      kUnreadShare + (features.plan ? unread_share(*features.plan, rows.x, weights) : 0);
}

bool StreamProfile::differs_from(const Matrix<double>& earlier, double limit) const {
  if (earlier.cols() != moments.cols()) return true;
  for (Index j = 0; j < moments.cols(); ++j) {
    const double low = std::min(earlier(1, j), moments(1, j)),
                 high = std::max(earlier(1, j), moments(1, j));
    if ((high / limit > low || std::abs(moments(0, j) - earlier(0, j)) / limit > high) &&
        (j >= x.cols() || often_varies(x.col(j))))
      return true;
  }
  return false;
}

bool DriftMonitor::calls_for_review(const StreamProfile& now) {
  if (now.differs_from(moments, kLeap)) {
    retries = kRetries;
    wait = kFirstWait;
  } else if (wait > 0) {
    --wait;
    return false;
  } else if (const bool moved = now.differs_from(moments, kMove);
             moved || retries > 0 || explained < kBlind) {
    retries = moved ? kRetries : std::max<Index>(retries - 1, 0);
    wait = next_wait;
  } else {
    next_wait = kFirstWait;
    return false;
  }
  next_wait = std::min(2 * wait, kLongestWait);
  moments = now.moments;
  return true;
}

}  // namespace elmcore
