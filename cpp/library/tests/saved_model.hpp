// $ELMCORE_MODEL names a saved classifier.
#pragma once

#include <cmath>
#include <cstdlib>
#include <elmcore/elmcore.hpp>

#include "../../tests/check.hpp"

inline constexpr std::int64_t kRows = 500;

inline elmcore::Predictor load() { return elmcore::Predictor::load(std::getenv("ELMCORE_MODEL")); }

inline std::vector<float> rows_for(const elmcore::Predictor& predictor) {
  std::vector<float> x(kRows * predictor.inputs());
  for (std::size_t i = 0; i < x.size(); ++i) x[i] = static_cast<float>(i * 37 % 100);
  return x;
}

// Rows of three inputs on a curve, their target, and their class of three.
struct Curve {
  explicit Curve(std::int64_t rows) {
    for (std::int64_t i = 0; i < rows; ++i) {
      const auto t = static_cast<double>(i);
      x.insert(x.end(), {std::sin(0.7 * t), 100 + std::cos(1.9 * t), std::sin(t * t)});
      y.push_back(x[3 * i] * (x[3 * i + 1] - 100));
      labels.push_back((y.back() > -0.2) + (y.back() > 0.2));
    }
  }
  elmcore::MatrixView rows(std::int64_t first, std::int64_t count = 1) const {
    return {&x[3 * first], count, 3};
  }

  std::vector<double> x, y;
  std::vector<std::int64_t> labels;
};
