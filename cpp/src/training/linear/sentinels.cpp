#include "training/linear/sentinels.hpp"

#include <algorithm>
#include <cmath>
#include <vector>

#include "data/random.hpp"
#include "training/linear/linear_path.hpp"

namespace elmcore {

template <class T>
Index add_sentinels(Chain<T>& features, const Matrix<double>& profile, Index rows) {
  constexpr Index kMostNodes = 32;
  const Scaling scaling = features.scaling();
  const auto range = profile.row(1), mean = profile.row(2), deviation = profile.row(3);
  std::vector<Index> constant;
  double lone = 0;  // columns that vary in about one row
  for (Index j = 0; j < range.size(); ++j) {
    if (range[j] == 0 && scaling.scale[j] > 0) constant.push_back(j);
    lone += deviation[j] * std::sqrt(static_cast<double>(rows)) < 1.2 * range[j] && rows > 20;
  }
  // Their share of the rows is the chance that a normal row wakes a column (Good, 1953).
  if (constant.empty() || scaling.per_sample || lone > 0.01 * static_cast<double>(rows)) return 0;
  const Index count = std::min(static_cast<Index>(constant.size()), kMostNodes);
  Layer<double> nodes{Matrix<double>::Zero(range.size(), count), RowVector<double>::Zero(count)};
  Random random(0);
  for (Index i = 0; i < static_cast<Index>(constant.size()); ++i) {
    const Index j = constant[i];
    const double scale = scaling.scale[j];
    const double least = std::max(1e-5 * std::abs(mean[j]) * scale, 1e-6 * std::min(scale, 1.0));
    nodes.weights(j, i % count) = (1 + random.uniform()) / std::max(least, 1e-18);
  }
  add_linear_nodes(features, nodes);
  return count;
}

template Index add_sentinels(Chain<float>&, const Matrix<double>&, Index);
template Index add_sentinels(Chain<double>&, const Matrix<double>&, Index);

}  // namespace elmcore
