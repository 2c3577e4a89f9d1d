// $ELMCORE_MODEL names a saved classifier.
#pragma once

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
