#include "training/rows/targets.hpp"

#include <utility>

#include "data/pager.hpp"

namespace elmcore {

template <class T>
ScaledTargets<T>::ScaledTargets(const Targets& targets, Weights weights) : targets_(targets) {
  if (classify()) return;
  const ColumnStatistics statistics(targets.values, weights, "y");
  scaling_ = statistics.scaling(ScalingKind::kStandard);
  standardise_ = Chain<T>(scaling_);
  deviation_ = statistics.deviation();
  extent_ = {statistics.low(), statistics.high()};
}

template <class T>
ScaledTargets<T>::ScaledTargets(const Targets& targets, Scaling scaling)
    : targets_(targets), scaling_(std::move(scaling)), standardise_(scaling_) {}

template <class T>
Index ScaledTargets<T>::cols() const {
  return classify() ? label_columns(classes()) : targets_.values.cols;
}

template <class T>
void ScaledTargets<T>::read(Index row, Index col, View<T> out) const {
  if (!classify()) return ChainSource<T>(standardise_, targets_.values).read(row, col, out);
  Matrix<double> labels(out.rows(), 1);
  targets_.values.read<double>(row, 0, labels);
  out.setConstant(-1);
  for (Index i = 0; i < out.rows(); ++i) {
    const Index j = static_cast<Index>(labels(i, 0)) - (classes() - cols()) - col;
    if (j >= 0 && j < out.cols()) out(i, j) = 1;
  }
}

template <class T>
Matrix<T> ScaledTargets<T>::pick(const std::vector<Index>& rows) const {
  const Matrix<double> picked = pick_rows(targets_.values, rows);
  return read_all(ScaledTargets({Table::of(picked), classes()}, scaling()), "a sample of y");
}

template <class T>
Detrended<T>::Detrended(const ScaledTargets<T>& whole, const Table& x, Chain<double> line,
                        RowVector<double> size)
    : targets(whole),
      trend(std::move(line)),
      rest(std::move(size)),
      x_(x),
      kept_(engine_for(x)->output_to_keep(trend)) {}

template <class T>
void Detrended<T>::subtract(const Matrix<double>& scores, Index col, View<T> out) const {
  const auto units = rest.segment(col, out.cols()).cwiseInverse().asDiagonal();
  out = ((out.template cast<double>() - scores) * units).template cast<T>();
}

template <class T>
void Detrended<T>::read(Index row, Index col, View<T> out) const {
  targets.read(row, col, out);
  Matrix<double> scores(out.rows(), out.cols());
  if (kept_.size() > 0) {
    scores = kept_.block(row, col, out.rows(), out.cols());
  } else {
    ChainSource<double>(trend, x_).read(row, col, scores);
  }
  subtract(scores, col, out);
}

template <class T>
Matrix<T> Detrended<T>::pick(const std::vector<Index>& rows) const {
  Matrix<T> picked = targets.pick(rows);
  subtract(kept_.size() > 0
               ? Matrix<double>(kept_(rows, Eigen::indexing::all))
               : read_all(ChainSource<double>(trend, copy_rows(x_, rows).rows), "a sample of y"),
           0, picked);
  return picked;
}

template class Detrended<float>;
template class Detrended<double>;
template class ScaledTargets<float>;
template class ScaledTargets<double>;

}  // namespace elmcore
