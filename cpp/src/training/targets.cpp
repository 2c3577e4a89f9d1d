#include "elmcore/training/targets.hpp"

namespace elmcore {

template <class T>
ScaledTargets<T>::ScaledTargets(const Targets& targets, Index rows, Weights weights)
    : targets_(targets), rows_(rows) {
  if (classify()) return;
  const ColumnStatistics statistics(targets.values, weights, "y");
  standardise_.input = statistics.scaling(ScalingKind::kStandard);
  deviation_ = statistics.deviation();
}

template <class T>
Index ScaledTargets<T>::cols() const {
  if (!classify()) return targets_.values.cols;
  return targets_.classes == 2 ? 1 : targets_.classes;
}

template <class T>
void ScaledTargets<T>::read(Index row, Index col, View<T> out) const {
  if (!classify()) return ChainSource<T>(standardise_, targets_.values).read(row, col, out);
  out.setConstant(-1);
  for (Index i = 0; i < out.rows(); ++i) {
    const Index j = targets_.labels[row + i] - (targets_.classes == 2 ? 1 : 0) - col;
    if (j >= 0 && j < out.cols()) out(i, j) = 1;
  }
}

template <class T>
void ScaledTargets<T>::restore_units(Chain<T>& chain) const {
  chain.output_scale = deviation_;
  chain.output_offset = standardise_.input.offset;
}

template class ScaledTargets<float>;
template class ScaledTargets<double>;

}  // namespace elmcore
