#include "model/model.hpp"

#include <cmath>

#include "model/decision.hpp"

namespace elmcore {
namespace {

std::string prefix_of(std::size_t step) { return std::to_string(step) + "."; }

[[noreturn]] void refuse_settings() { refuse_damaged("its settings do not fit its steps"); }

}  // namespace

Model Model::of(std::vector<Record> steps, ModelSettings settings) {
  std::optional<Record> last;
  if (!steps.empty() && steps.back().kind == "intervals") {
    last = std::move(steps.back());
    steps.pop_back();
  }
  Chain<double> chain(std::move(steps));
  if (chain.depth() == 0) refuse_damaged("it has no layer");
  for (auto step = chain.steps.rbegin(); !is_layer(*step); ++step) {
    if (std::holds_alternative<ColumnPlan>(*step)) refuse_damaged("its columns lead to no layer");
  }
  if ((settings.classes != 0 && label_columns(settings.classes) != chain.outputs()) ||
      !(settings.sharpness >= 0))
    refuse_settings();
  if (!last) return {std::move(chain), settings};
  const auto* readout = std::get_if<Layer<double>>(&chain.steps[chain.layer_places().back()]);
  if (!readout || !readout->linear() || settings.classes != 0)
    refuse_damaged("its intervals have no readout");
  Intervals intervals = Intervals::read(std::move(*last), readout->inputs(), readout->outputs());
  return {std::move(chain), settings, std::move(intervals)};
}

std::vector<Record> Model::records() const {
  std::vector<Record> all = chain.records();
  if (intervals) all.push_back(intervals->record());
  return all;
}

Model Model::read(ModelFile& file) {
  std::vector<Record> steps;
  for (std::string& kind : file.strings("steps")) {
    if (steps.size() > kMostSteps) break;  // which is one too many
    steps.push_back({std::move(kind), file.numbers_under(prefix_of(steps.size()))});
  }
  const RowVector<double> settings = file.numbers("settings", 1, 3);
  const double bits = settings[0], classes = settings[1];
  if ((bits != 32 && bits != 64) || std::abs(classes) > 0x1p48 || classes != std::floor(classes))
    refuse_settings();
  return of(std::move(steps), {bits == 32, static_cast<Index>(classes), settings[2]});
}

void write_model(ModelWriter& file, std::vector<Record> steps, ModelSettings settings) {
  const double bits = settings.single ? 32 : 64, classes = static_cast<double>(settings.classes);
  file.add("settings", Matrix<double>{{bits, classes, settings.sharpness}});
  std::vector<std::string> kinds;
  for (Record& step : steps) {
    for (auto& [name, values] : step.arrays)
      file.add(prefix_of(kinds.size()) + name, std::move(values));
    kinds.push_back(step.kind);
  }
  file.add_strings("steps", kinds);
}

}  // namespace elmcore
