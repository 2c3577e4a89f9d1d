// A whole model, and its entries in a model file.
#pragma once

#include <string>
#include <vector>

#include "model/intervals.hpp"

namespace elmcore {

struct ModelSettings {
  bool single = false;   // layers run in float
  Index classes = 0;     // or 0 if it does not classify
  double sharpness = 0;  // of the softmax that gives probabilities
};

struct Model {
  Chain<double> chain;
  ModelSettings settings;
  std::optional<Intervals> intervals = {};

  // Both throw BadModelFile unless the steps fit each other and the settings.
  static Model of(std::vector<Record> steps, ModelSettings settings);
  static Model read(ModelFile& file);
  std::vector<Record> records() const;
};

void write_model(ModelWriter& file, std::vector<Record> steps, ModelSettings settings);

}  // namespace elmcore
