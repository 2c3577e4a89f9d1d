// The path on all rows and those of the folds, which threads share out.
#include "solvers/lasso/lasso.hpp"

#include <stdexcept>
#include <utility>

#include "platform/threads.hpp"
#include "solvers/lasso/system.hpp"

namespace elmcore {
namespace {

// Each row's weight, times how often the list names it.
Vector<double> listed_weights(const RowList& list, Weights weights, Index rows) {
  Vector<double> found = Vector<double>::Zero(rows);
  for (Index i = 0; i < list.count; ++i) {
    const Index row = list.rows[i];
    if (row < 0 || row >= rows) throw std::invalid_argument("cv names a row that A does not have");
    found[row] += weights[row];
  }
  return found;
}

// For each solution: the mean over the targets of the weighted sum of squared errors on `rows`.
RowVector<double> held_out_errors(const AnyMatrix& a, const Table& b, const LassoPath& path,
                                  const std::vector<Index>& rows, const Vector<double>& weights) {
  const Index count = path.x.rows(), targets = b.cols, cols = path.x.cols() / targets;
  const TableSource<double> all_b(b);
  const Matrix<double> truth = read_all(detail::PickedRows(all_b, rows), "B").transpose();
  RowVector<double> errors = RowVector<double>::Zero(count), own(truth.cols());
  for (Index i = 0; i < own.size(); ++i) own[i] = weights[rows[i]];
  const auto add = [&](Index k, Index v, Index first, const double* fitted, Index size) {
    errors[k] +=
        ((RowVector<double>::Map(fitted, size) - truth.row(v).segment(first, size)).array() +
         path.intercepts(k, v))
            .square()
            .matrix()
            .dot(own.segment(first, size));
  };
  RowVector<double> fitted(own.size());
  if (const auto* table = std::get_if<Table>(&a)) {
    RowVector<double> sizes = RowVector<double>::Zero(path.x.cols());
    for (Index k = 0; k < count; ++k) sizes += path.x.row(k).cwiseAbs();
    std::vector<Index> used;
    for (Index j = 0; j < cols; ++j) {
      if (j == 0 || sizes.segment(j * targets, targets).sum() > 0) used.push_back(j);
    }
    const Matrix<double> x =
        Matrix<double>::NullaryExpr(count * targets, used.size(), [&](Index line, Index i) {
          return path.x(line / targets, used[i] * targets + line % targets);
        });
    const TableSource<double> all_a(*table);
    const detail::PickedRows picked(all_a, rows);
    const Index step = std::clamp<Index>((Index{1} << 17) / std::max(cols, x.rows()), 24, 768);
    Matrix<double> block, some;
    for (Index first = 0; first < picked.rows(); first += step) {
      block.resize(std::min(step, picked.rows() - first), cols);
      picked.read(first, 0, block);
      if (x.cols() < cols) some = block(Eigen::indexing::all, used);
      const Matrix<double> images =
          product<double>(x, (x.cols() < cols ? some : block).transpose());
      for (Index line = 0; line < x.rows(); ++line)
        add(line / targets, line % targets, first, &images(line, 0), block.rows());
    }
  } else if (const auto* columns = std::get_if<SparseColumns>(&a)) {
    const SparseCopy copy = SparseCopy::of_rows(*columns, rows);
    const SparseColumns picked = copy.view();
    for (Index line = 0; line < count * targets; ++line) {
      const Index k = line / targets, v = line % targets;
      fitted.setZero();
      for (Index j = 0; j < cols; ++j) {
        if (const double value = path.x(k, j * targets + v); value != 0)
          picked.add_scaled(value, j, fitted.data());
      }
      add(k, v, 0, fitted.data(), fitted.size());
    }
  } else {
    const LinearMap map(a, {}, false, 0);
    for (Index line = 0; line < count * targets; ++line) {
      const Index k = line / targets, v = line % targets;
      const Matrix<double> image =
          map.times(Matrix<double>::Map(&path.x(k, 0), cols, targets).col(v).transpose());
      for (Index i = 0; i < fitted.size(); ++i) fitted[i] = image(0, rows[i]);
      add(k, v, 0, fitted.data(), fitted.size());
    }
  }
  return errors / static_cast<double>(targets);
}

// The penalties shrink in step with the total weight.
FoldResult solve_fold(const detail::LassoSystem& whole, const AnyMatrix& a, const Table& b,
                      LassoOptions options, const Fold& fold) {
  const Weights weights{options.weights};
  const Vector<double> held = listed_weights(fold.test, weights, b.rows);
  const Vector<double> kept = listed_weights(fold.train, weights, b.rows);
  if (kept.sum() == 0)
    throw std::invalid_argument("cv has a fold with no training row of any weight");
  std::vector<Index> tested, absent;
  bool subset = true;
  for (Index i = 0; i < b.rows; ++i) {
    if (held[i] > 0) tested.push_back(i);
    if (kept[i] == 0) absent.push_back(i);
    subset = subset && (kept[i] == 0 || kept[i] == weights[i]);
  }
  if (tested.empty()) return {RowVector<double>::Zero(options.l1s.size()), 0, {}};
  const double share = kept.sum() / weights.total(b.rows);
  for (double& l1 : options.l1s) l1 *= share;
  for (double& l2 : options.l2s) l2 *= share;
  options.l2 *= share;
  options.weights = kept.data();
  LassoPath path;
  if (auto sums = subset ? whole.sums_without(absent) : std::nullopt) {
    path = whole.solve(std::move(*sums), options, false);
  } else {
    detail::LassoSystem own(a, b, options);
    path = own.solve(std::move(own.sums), options, false);
  }
  return {held_out_errors(a, b, path, tested, held), held.sum(), std::move(path.points)};
}

}  // namespace

LassoPath lasso_path(const AnyMatrix& a, const Table& b, const LassoOptions& options) {
  detail::LassoSystem whole(a, b, options);
  if (options.folds.empty()) return whole.solve(std::move(whole.sums), options, true);
  const LassoOptions of_folds = whole.absolute(options);
  LassoPath path;
  std::vector<FoldResult> results(options.folds.size());
  const auto task = [&](Index i) {
    if (i == 0) path = whole.solve(whole.sums, options, true);
    if (i > 0) results[i - 1] = solve_fold(whole, a, b, of_folds, options.folds[i - 1]);
  };
  const auto tasks = static_cast<Index>(results.size()) + 1;
  if (std::holds_alternative<Operator>(a)) {  // the caller's code may not expect threads
    for (Index i = 0; i < tasks; ++i) task(i);
  } else {
    parallel_for(tasks, task);
  }
  path.folds = std::move(results);
  return path;
}

}  // namespace elmcore
