#include "training/readout/online_file.hpp"

#include <stdexcept>
#include <utility>

namespace elmcore {

std::shared_ptr<const Vector<double>> write_online_state(ModelWriter& file,
                                                         const OnlineReadout& readout,
                                                         Index first_step, bool keep_rows) {
  const OnlineRidge& ridge = readout.ridge;
  file.add("online.settings",
           Matrix<double>{{ridge.options().alpha, ridge.options().forgetting, ridge.held_penalty(),
                           ridge.rows(), readout.weight_divisor}});
  file.add("online.pivots", Matrix<double>(ridge.factor().pivots().transpose()));
  auto upper = std::make_shared<const Vector<double>>(ridge.factor().joined());
  file.add("online.upper", sizeof(double), 1, upper->size(), upper->data(), upper);
  file.add("online.stream",
           Matrix<double>{{readout.sample.count(), static_cast<double>(first_step)}});
  if (Matrix<double> sample = readout.sample.entries(); keep_rows && sample.size() > 0)
    file.add("online.sample", std::move(sample));
  if (!readout.tilt.empty()) file.add("online.tilt", readout.tilt.lines);
  if (readout.intervals) {
    file.add("online.widths", readout.intervals->base.widths);
    file.add("online.drift", readout.intervals->drift);
  }
  return upper;
}

OnlineState read_online_state(ModelFile& file, const Model& model) {
  const auto place = static_cast<Index>(model.chain.layer_places().back());
  const auto* last = std::get_if<Layer<double>>(&model.chain.steps[place]);
  if (!last || !last->linear()) refuse_damaged("its online state has no readout");
  const Index targets = last->outputs();
  const auto optional = [&](const char* name, Index rows, Index cols) {
    return file.has(name) ? file.numbers(name, rows, cols) : Matrix<double>();
  };
  const RowVector<double> settings = file.numbers("online.settings", 1, 5);
  const Vector<double> pivots = file.numbers("online.pivots", 1, last->inputs() + 1).transpose();
  const Vector<double> upper = file.numbers("online.upper", 1).transpose();
  const Matrix<double> stream = file.has("online.stream")
                                    ? file.numbers("online.stream", 1, 2)
                                    : Matrix<double>{{0, static_cast<double>(place)}};
  if (settings[3] < 0 || settings[4] <= 0 || !is_index(stream(0, 1), place + 1))
    refuse_damaged("its online settings are out of range");
  const Matrix<double> sample = optional("online.sample", -1, -1),
                       tilt = optional("online.tilt", 3, targets),
                       drift = optional("online.drift", targets, Intervals::kLevels);
  std::optional<Intervals> base = model.intervals;
  if (base && drift.size() > 0)
    base->widths = file.numbers("online.widths", targets, Intervals::kLevels);
  RowVector<double> noise;
  if (file.has("online.noise")) noise = file.numbers("online.noise", 1, targets);
  try {
    OnlineReadout readout(OnlineRidge(RunningFactor::of_joined(pivots, upper, targets), settings[2],
                                      settings[3], {settings[0], settings[1], true}),
                          settings[4], sample, stream(0, 0), {tilt});
    if (base) readout.adopt(std::move(*base), drift);
    return {std::move(readout), static_cast<Index>(stream(0, 1)), std::move(noise)};
  } catch (const std::invalid_argument& error) {
    refuse_damaged(error.what());
  }
}

}  // namespace elmcore
