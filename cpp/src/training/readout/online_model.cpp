#include "training/readout/online_model.hpp"

#include <cmath>
#include <stdexcept>
#include <string>
#include <utility>

namespace elmcore {
namespace {

// The file's sample holds rows as the estimator got them, at the step that `online.stream` names.
// Here they are kept as the readout gets them.
Matrix<double> read_sample(ModelFile& file, const Model& front, double first_step, Index columns) {
  if (!file.has("online.sample")) return {};
  const Matrix<double> given = file.numbers("online.sample");
  const Index lead = StreamSample::kFields + columns;
  if (!(first_step >= 0 && first_step <= static_cast<double>(front.chain.steps.size())) ||
      given.rows() > StreamSample::kRows + 1)
    refuse_damaged("its online sample does not fit its steps");
  if (first_step == static_cast<double>(front.chain.steps.size())) {
    if (given.cols() != lead + front.chain.outputs())
      refuse_damaged("its online sample does not fit its steps");
    return given;
  }
  Model rest{{}, {front.settings.single}};
  rest.chain.steps.assign(front.chain.steps.begin() + static_cast<Index>(first_step),
                          front.chain.steps.end());
  const FrozenModel own(std::move(rest));
  if (given.cols() != lead + own.inputs())
    refuse_damaged("its online sample does not fit its steps");
  Matrix<double> hidden = allocate<double>(given.rows(), own.outputs(), "the online sample");
  own.run_or_throw(Table::of(given.rightCols(own.inputs())), {Sink::kDouble, hidden.data()});
  Matrix<double> entries(given.rows(), lead + hidden.cols());
  entries << given.leftCols(lead), hidden;
  return entries;
}

OnlineReadout read_readout(ModelFile& file, const Model& front, Index nodes, Index targets) {
  const RowVector<double> settings = file.numbers("online.settings", 1, 5);
  const Vector<double> pivots = file.numbers("online.pivots", 1, nodes + 1).transpose();
  const Vector<double> upper = file.numbers("online.upper", 1).transpose();
  if (settings[3] < 0 || settings[4] <= 0) refuse_damaged("its online settings are out of range");
  const RowVector<double> stream =
      file.has("online.stream") ? file.numbers("online.stream", 1, 2) : Matrix<double>::Zero(1, 2);
  Tilt tilt;
  if (file.has("online.tilt")) tilt.lines = file.numbers("online.tilt", 3, targets);
  try {
    return {OnlineRidge(RunningFactor::of_joined(pivots, upper, targets), settings[2], settings[3],
                        {settings[0], settings[1], true}),
            settings[4], read_sample(file, front, stream[1], front.settings.classes ? 1 : targets),
            stream[0], std::move(tilt)};
  } catch (const std::invalid_argument& error) {
    refuse_damaged(error.what());
  }
}

void check_classes(const Table& y, Index classes) {
  const Matrix<double> numbers = read_all(TableSource<double>(y), "y");
  for (Index i = 0; i < y.rows; ++i) {
    const double number = numbers(i, 0);
    if (number >= 0 && number < static_cast<double>(classes) && number == std::floor(number))
      continue;
    throw std::invalid_argument("row " + std::to_string(i) +
                                " of y is not a class number from 0 to " +
                                std::to_string(classes - 1));
  }
}

}  // namespace

std::shared_ptr<const Vector<double>> write_online_state(ModelWriter& file,
                                                         const OnlineReadout& readout,
                                                         Index first_step) {
  const OnlineRidge& ridge = readout.ridge;
  file.add("online.settings",
           Matrix<double>{{ridge.options().alpha, ridge.options().forgetting, ridge.held_penalty(),
                           ridge.rows(), readout.weight_divisor}});
  file.add("online.pivots", Matrix<double>(ridge.factor().pivots().transpose()));
  auto upper = std::make_shared<const Vector<double>>(ridge.factor().joined());
  file.add("online.upper", sizeof(double), 1, upper->size(), upper->data(), upper);
  file.add("online.stream",
           Matrix<double>{{readout.sample.count(), static_cast<double>(first_step)}});
  if (Matrix<double> sample = readout.sample.entries(); sample.size() > 0)
    file.add("online.sample", std::move(sample));
  if (!readout.tilt.empty()) file.add("online.tilt", readout.tilt.lines);
  if (readout.intervals) {
    file.add("online.widths", readout.intervals->base.widths);
    file.add("online.drift", readout.intervals->drift);
  }
  return upper;
}

OnlineModel::OnlineModel(Model front, Chain<double> head, OnlineReadout readout)
    : front_(std::move(front)),
      features_(Model{front_.chain, {front_.settings.single}}),
      head_(std::move(head)),
      readout_(std::move(readout)) {}

OnlineModel OnlineModel::read(ModelFile& file) {
  Model model = Model::read(file);
  if (!file.has("online.settings")) {
    throw std::invalid_argument(
        "the model file has no online state; save an OS-ELM, or an H-ELM or SDAE-DPELM after a "
        "partial_fit");
  }
  Chain<double> head;
  try {
    Units units = model.chain.units();
    if ((units.scale.size() > 0) == (model.settings.classes > 0)) throw std::invalid_argument("");
    head = Chain<double>(Scaling::none(model.chain.layer(-1).inputs()));
    head.add(model.chain.layer(-1));
    head.add_units(std::move(units));
  } catch (const std::invalid_argument&) {
    refuse_damaged("its online state has no readout");
  }
  model.chain = model.chain.without_last_layer();
  OnlineReadout readout = read_readout(file, model, head.inputs(), head.outputs());
  if (auto base = std::exchange(model.intervals, {})) {
    const auto table = [&](const char* name) {
      return file.numbers(name, head.outputs(), Intervals::kLevels);
    };
    const bool adapted = file.has("online.drift");
    if (adapted) base->widths = table("online.widths");
    readout.adopt(std::move(*base), adapted ? table("online.drift") : Matrix<double>());
  }
  return {std::move(model), std::move(head), std::move(readout)};
}

void OnlineModel::learn(const Table& x, const Table& y, const double* weights) {
  const auto require = [](const char* name, const char* what, Index given, Index needed) {
    if (given == needed) return;
    throw std::invalid_argument(std::string(name) + " has " + std::to_string(given) + what +
                                ", but needs " + std::to_string(needed));
  };
  require("x", " columns", x.cols, features_.inputs());
  require("y", " columns", y.cols, front_.settings.classes ? 1 : head_.outputs());
  require("y", " rows", y.rows, x.rows);
  if (front_.settings.classes) check_classes(y, front_.settings.classes);
  Matrix<double> hidden = allocate<double>(x.rows, features_.outputs(), "the chunk's hidden layer");
  features_.run_or_throw(x, {Sink::kDouble, hidden.data()});
  // Only a classifier has a sharpness, and without classes it has several labels a row.
  const bool signs = front_.settings.classes == 0 && front_.settings.sharpness > 0;
  Lesson<double> lesson =
      readout_.learn(head_, Table::of(hidden), {y, front_.settings.classes, signs}, weights);
  head_ = std::move(lesson.model);
  if (lesson.calibration && (signs || front_.settings.classes > 0))
    front_.settings.sharpness = lesson.calibration->sharpness;
}

Model OnlineModel::model() const {
  Model whole = front_;
  whole.chain.steps.insert(whole.chain.steps.end(), head_.steps.begin() + 1, head_.steps.end());
  if (readout_.intervals) whole.intervals = readout_.intervals->now();
  return whole;
}

void OnlineModel::write(ModelWriter& file) const {
  write_model(file, model().records(), front_.settings);
  write_online_state(file, readout_, static_cast<Index>(front_.chain.steps.size()));
}

}  // namespace elmcore
