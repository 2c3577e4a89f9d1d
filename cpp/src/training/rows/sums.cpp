#include "training/rows/sums.hpp"

#include <cmath>
#include <limits>
#include <mutex>
#include <stdexcept>
#include <type_traits>
#include <utility>

#include "platform/threads.hpp"

namespace elmcore {
namespace {

const Partitions* partitions_of(const Table& table) {
  return dynamic_cast<const Partitions*>(table.pager.get());
}

// Calls visit(col, value, weight) for the numbers in rows of positive weight. A column's zeros come
// as one.
template <class Visit>
void for_sparse_numbers(const Table& x, Weights weights, const Visit& visit) {
  const auto [starts, cols, values] = x.nonzeros;
  Vector<double> zero_weights = Vector<double>::Constant(x.cols, weights.total(x.rows));
  std::vector<Index> counts(x.cols);
  Index present = 0;
  for (Index i = 0; i < x.rows; ++i) {
    if (weights[i] == 0) continue;
    ++present;
    for (auto k = starts[i]; k < starts[i + 1]; ++k) {
      visit(cols[k], values[k], weights[i]);
      zero_weights[cols[k]] -= weights[i];
      ++counts[cols[k]];
    }
  }
  for (Index j = 0; j < x.cols; ++j) {
    if (counts[j] < present) visit(j, 0.0, std::max(zero_weights[j], 0.0));
  }
}

Moments sparse_moments(const Scaling& scaling, const Table& x, Weights weights) {
  const auto scaled = [&](Index j, double value) {
    return (value - scaling.offset[j]) * scaling.scale[j];
  };
  const double total = weights.total(x.rows);
  Moments moments{RowVector<double>::Zero(x.cols), RowVector<double>::Zero(x.cols)};
  for_sparse_numbers(x, weights, [&](Index j, double value, double weight) {
    moments.mean[j] += weight / total * scaled(j, value);
  });
  for_sparse_numbers(x, weights, [&](Index j, double value, double weight) {
    moments.variance[j] += weight / total * std::pow(scaled(j, value) - moments.mean[j], 2);
  });
  return moments;
}

// The targets and one more column, the roots of the weights, through which the normal equations
// also yield the sums of the features.
template <class T>
class WithRoots final : public Source<T> {
 public:
  WithRoots(const Source<T>& targets, Weights weights) : targets_(targets), weights_(weights) {}
  Index rows() const override { return targets_.rows(); }
  Index cols() const override { return targets_.cols() + 1; }
  void read(Index row, Index col, View<T> out) const override {
    const Index plain = std::min(out.cols(), targets_.cols() - col);
    targets_.read(row, col, out.leftCols(plain));
    for (Index i = 0; plain < out.cols() && i < out.rows(); ++i) {
      out(i, plain) = static_cast<T>(std::sqrt(weights_[row + i]));
    }
  }

 private:
  const Source<T>& targets_;
  Weights weights_;
};

template <class Sum, class T>
NormalEquations<Sum> sum_here(const EquationRequest<T>& request, const Source<Sum>& features,
                              const Source<Sum>* targets, Weights weights) {
  const Centred<Sum> left(features, request.centre, weights);
  if (!targets)
    return {normal_equations<Sum>(left, nullptr, request.rounding, request.known).gram, {}};
  const Centred<Sum> centred(*targets, request.target_centre, weights);
  const WithRoots<Sum> right(centred, weights);
  NormalEquations<Sum> equations =
      normal_equations<Sum>(left, &right, request.rounding, request.known, request.noise);
  RowVector<double> means(right.cols());
  means << column_moments(*targets, weights).mean - centred.centre(), 1;
  equations.cross.conservativeResize(left.cols() + 1, Eigen::NoChange);
  equations.cross.bottomRows(1) = (weights.total(left.rows()) * means).template cast<Sum>();
  return equations;
}

}  // namespace

bool lies_in_partitions(const Table& table) { return partitions_of(table) != nullptr; }

Extent column_extent(const Table& table, Weights weights, const std::string& name) {
  if (const Partitions* partitions = partitions_of(table)) return partitions->extent(weights, name);
  if (const Device* device = Device::of(table)) {
    const Matrix<double> both = device->extent(weights);
    return {both.row(0), both.row(1)};
  }
  constexpr double kMost = std::numeric_limits<double>::max();
  const auto refuse_bad_numbers = [&] {
    if (largest_finite_magnitude(table, name) > kMost / 4)
      throw std::invalid_argument(name + " holds numbers too large to subtract in float64");
  };
  const Extent empty{RowVector<double>::Constant(table.cols, kMost),
                     RowVector<double>::Constant(table.cols, -kMost)};
  Extent extent = empty;
  if (table.sparse()) {
    refuse_bad_numbers();
    for_sparse_numbers(table, weights, [&](Index j, double value, double) {
      extent.low[j] = std::min(extent.low[j], value);
      extent.high[j] = std::max(extent.high[j], value);
    });
    return extent;
  }
  std::mutex mutex;
  bool suspect = false;
  parallel_ranges(table.rows, table.cols, [&](Index first, Index count) {
    Matrix<double> block(count, table.cols);
    table.read<double>(first, 0, block);
    Extent here = empty;
    kernels<double>().widen(plain(block), weights.values ? weights.values + first : nullptr,
                            here.low.data(), here.high.data());
    const bool fine = kernels<double>().largest_magnitude(block.data(), block.size()) <= kMost / 4;
    const std::lock_guard<std::mutex> lock(mutex);
    suspect = suspect || !fine;
    extent.low = extent.low.cwiseMin(here.low);
    extent.high = extent.high.cwiseMax(here.high);
  });
  if (suspect) refuse_bad_numbers();
  return extent;
}

template <class T>
Moments output_moments(const Chain<T>& chain, const Table& x, Weights weights) {
  if (const Partitions* partitions = partitions_of(x)) return partitions->moments(&chain, weights);
  if (const Device* device = Device::of(x)) return device->moments(Side::of(chain), weights);
  if (x.sparse() && chain.steps.size() == 1) return sparse_moments(chain.scaling(), x, weights);
  return column_moments(ChainSource<T>(chain, x), weights);
}

template <class Sum, class T>
NormalEquations<Sum> centred_equations(const EquationRequest<T>& request, const Table& x,
                                       Weights weights) {
  if (const Partitions* partitions = partitions_of(x)) {
    return std::get<NormalEquations<Sum>>(
        partitions->equations(&request, weights, std::is_same_v<Sum, double>));
  }
  if (const Device* device = Device::of(x)) {
    const Side a = Side::of(request.features, request.centre);
    const Index size = request.centre.size();
    NormalEquations<Sum> sums{device->products<Sum>(a, nullptr, weights)
                                  .block(request.known, 0, size - request.known, size),
                              {}};
    if (!request.targets) return sums;
    const Side b = Side::of(read_all(*request.targets, "y"), request.target_centre);
    sums.cross = device->products<Sum>(a, &b, weights);
    return sums;
  }
  const ChainSource<T> features(request.features, x,
                                std::is_same_v<Sum, float> ? request.rounding : Rounding::kNone);
  if constexpr (std::is_same_v<Sum, T>) {
    return sum_here<Sum>(request, features, request.targets, weights);
  } else {
    const Widened targets(request.targets ? *request.targets : features);
    return sum_here<Sum>(request, Widened(features), request.targets ? &targets : nullptr, weights);
  }
}

template Moments output_moments(const Chain<float>&, const Table&, Weights);
template Moments output_moments(const Chain<double>&, const Table&, Weights);
#define ELMCORE_INSTANTIATE(Sum, T) \
  template NormalEquations<Sum> centred_equations(const EquationRequest<T>&, const Table&, Weights);
ELMCORE_INSTANTIATE(float, float)
ELMCORE_INSTANTIATE(double, float)
ELMCORE_INSTANTIATE(double, double)
#undef ELMCORE_INSTANTIATE

}  // namespace elmcore
