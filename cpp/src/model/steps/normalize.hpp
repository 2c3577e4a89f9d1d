#pragma once

#include <array>
#include <cmath>
#include <limits>
#include <string_view>

#include "model/steps/step.hpp"

namespace elmcore {

// Keeps a flat row from having its rounding errors blown up to unit variance.
inline constexpr double kVarianceFloor = 1e-6;

// As in scikit-learn's Normalizer, smaller rows of this type stay as they are.
template <class T>
inline constexpr double kLeastNorm = 10.0 * std::numeric_limits<T>::epsilon();

// Divides a row by its norm, or brings it to mean 0 and variance 1.
struct Normalize {
  static constexpr bool kLayer = false;

  enum Norm { kL1, kL2, kMax, kStandard };
  static constexpr std::array<std::string_view, 4> kNames{"l1", "l2", "max", "standard"};

  Norm norm;

  static std::optional<Normalize> read(Record& record, Index) {
    const auto norm = record.choice<Norm>("normalize", kNames);
    return norm ? std::optional(Normalize{*norm}) : std::nullopt;
  }

  Record record() const { return {"normalize " + std::string(kNames[norm])}; }

  Index inputs() const { return kAnyWidth; }
  Index outputs() const { return kAnyWidth; }

  void apply(double* row, Index width, bool narrow) const noexcept {
    if (norm == kStandard) return kernels().standardize(row, width, kVarianceFloor);
    auto values = Eigen::Array<double, 1, Eigen::Dynamic>::Map(row, width);
    const double size = norm == kL1   ? values.abs().sum()
                        : norm == kL2 ? std::sqrt(values.square().sum())
                                      : values.abs().maxCoeff();
    if (size >= (narrow ? kLeastNorm<float> : kLeastNorm<double>)) values /= size;
  }
};

}  // namespace elmcore
