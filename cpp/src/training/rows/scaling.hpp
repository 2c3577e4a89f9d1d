// How input columns are brought to a common size.
#pragma once

#include <array>
#include <cmath>
#include <string>
#include <string_view>

#include "model/blocks.hpp"
#include "solvers/moments.hpp"

namespace elmcore {

enum class ScalingKind {
  kStandard,   // each column by its standard deviation
  kRange,      // each column by its range, which does not blow up rarely used pixels
  kSample,     // each column to [0, 1], then each row to mean 0 and variance 1
  kCommon,     // all columns by one number
  kRelevance,  // as kStandard, times each column's relevance, which only train_network finds
};

// In the order of the enumeration.
inline constexpr std::array<std::string_view, 5> kScalingNames{"standard", "range", "sample",
                                                               "common", "relevance"};

// Throws std::invalid_argument for an unknown name.
ScalingKind scaling_named(std::string_view name);

inline std::string_view name_of(ScalingKind kind) {
  return kScalingNames[static_cast<std::size_t>(kind)];
}

// 1 / size, or 0 for a column that has no size.
RowVector<double> reciprocal(const RowVector<double>& sizes);
// The factor that brings this variance to 1, or 0 if it is only rounding.
inline double reciprocal_root(double variance) {
  return variance > 1e-24 ? 1 / std::sqrt(variance) : 0;
}

// All but hides these columns from what follows. A linear path can still read them.
void mute(RowVector<double>& scale, const std::vector<Index>& columns);

// Moves that from the scaling of a chain into its first layer, unless that takes distances. The
// scaling then tells again how finely each column must be read.
template <class T>
void fold_muting(Chain<T>& chain, const std::vector<Index>& columns);

class ColumnStatistics {
 public:
  // Throws std::invalid_argument, with `name`, if the table holds NaN or infinity.
  ColumnStatistics(const Table& table, Weights weights, const std::string& name);

  // For columns that are constant so far, but may vary later: gives each the median range of the
  // others, or its own magnitude if that is more.
  void guess_constant_columns();

  // Positive factors for kRelevance, or none.
  RowVector<double> relevance;

  // Constant columns get a scale of 0.
  Scaling scaling(ScalingKind kind) const;

  // The least, the range, the mean and the deviation, one below the other.
  Matrix<double> profile() const;
  const RowVector<double>& low() const { return low_; }
  const RowVector<double>& high() const { return high_; }
  const RowVector<double>& range() const { return range_; }
  const RowVector<double>& mean() const { return mean_; }
  const RowVector<double>& deviation() const { return deviation_; }

 private:
  RowVector<double> low_, high_, range_, mean_, deviation_;
};

}  // namespace elmcore
