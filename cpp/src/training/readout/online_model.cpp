#include "training/readout/online_model.hpp"

#include <cmath>
#include <stdexcept>
#include <string>
#include <utility>

namespace elmcore {
namespace {

template <class Kind>
std::optional<Kind> take_last(Plan& plan) {
  if (plan.steps.empty() || !std::holds_alternative<Kind>(plan.steps.back())) return std::nullopt;
  Kind step = std::get<Kind>(std::move(plan.steps.back()));
  plan.steps.pop_back();
  return step;
}

// The file's sample holds rows as the estimator got them, at the step that `online.stream` names.
// Here they are kept as the readout gets them.
Matrix<double> read_sample(ModelFile& file, const Plan& front, double first_step, Index columns) {
  if (!file.has("online.sample")) return {};
  const Matrix<double> given = file.numbers("online.sample");
  const Index lead = StreamSample::kFields + columns;
  if (!(first_step >= 0 && first_step < static_cast<double>(front.steps.size())) ||
      given.rows() > StreamSample::kRows + 1)
    refuse_damaged("its online sample does not fit its steps");
  const FrozenModel own(Plan{
      {front.steps.begin() + static_cast<Index>(first_step), front.steps.end()}, front.single});
  if (given.cols() != lead + own.inputs())
    refuse_damaged("its online sample does not fit its steps");
  Matrix<double> hidden = allocate<double>(given.rows(), own.outputs(), "the online sample");
  own.run_or_throw(Table::of(given.rightCols(own.inputs())), {Sink::kDouble, hidden.data()});
  Matrix<double> entries(given.rows(), lead + hidden.cols());
  entries << given.leftCols(lead), hidden;
  return entries;
}

OnlineReadout read_readout(ModelFile& file, const Plan& front, Index nodes, Index targets) {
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
            settings[4], read_sample(file, front, stream[1], front.classes ? 1 : targets),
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

OnlineModel::OnlineModel(Plan front, Chain<double> head, OnlineReadout readout)
    : front_(std::move(front)),
      features_(Plan{front_.steps, front_.single}),
      head_(std::move(head)),
      readout_(std::move(readout)) {}

OnlineModel OnlineModel::read(ModelFile& file) {
  Plan plan = read_plan(file);
  if (!file.has("online.settings")) {
    throw std::invalid_argument(
        "the model file has no online state; save an OS-ELM, or an H-ELM or SDAE-DPELM after a "
        "partial_fit");
  }
  const bool bounded = take_last<Clip>(plan).has_value();
  const std::optional<Affine> units = take_last<Affine>(plan);
  std::optional<Dense> last = take_last<Dense>(plan);
  if (!last || units.has_value() == (plan.classes > 0) || (units && !units->offset.isZero(0)) ||
      (bounded && !units))
    refuse_damaged("its online state has no readout");
  const Index nodes = last->weights.rows(), targets = last->weights.cols();
  Chain<double> head(Scaling::none(nodes));
  head.layers.push_back(std::move(*last));
  if (units) {
    head.output_scale = units->scale;
    head.output_offset = units->shift;
  }
  if (bounded) {
    const Matrix<double> rows = file.numbers("online.envelope", 3, targets);
    head.envelope = {rows.row(0), rows.row(1), rows.row(2)};
  }
  OnlineReadout readout = read_readout(file, plan, nodes, targets);
  return {std::move(plan), std::move(head), std::move(readout)};
}

void OnlineModel::learn(const Table& x, const Table& y, const double* weights) {
  const auto require = [](const char* name, const char* what, Index given, Index needed) {
    if (given == needed) return;
    throw std::invalid_argument(std::string(name) + " has " + std::to_string(given) + what +
                                ", but needs " + std::to_string(needed));
  };
  require("x", " columns", x.cols, features_.inputs());
  require("y", " columns", y.cols, front_.classes ? 1 : head_.outputs());
  require("y", " rows", y.rows, x.rows);
  if (front_.classes) check_classes(y, front_.classes);
  Matrix<double> hidden = allocate<double>(x.rows, features_.outputs(), "the chunk's hidden layer");
  features_.run_or_throw(x, {Sink::kDouble, hidden.data()});
  // Only a classifier has a sharpness, and without classes it has several labels a row.
  const bool signs = front_.classes == 0 && front_.sharpness > 0;
  Lesson<double> lesson =
      readout_.learn(head_, Table::of(hidden), {y, front_.classes, signs}, weights);
  head_ = std::move(lesson.model);
  if (lesson.calibration && (signs || front_.classes > 0))
    front_.sharpness = lesson.calibration->sharpness;
}

Plan OnlineModel::plan() const {
  Plan plan = front_;
  plan.steps.emplace_back(head_.layers.back());
  if (front_.classes == 0) {
    plan.steps.emplace_back(
        Affine{RowVector<double>::Zero(head_.outputs()), head_.output_scale, head_.output_offset});
  }
  if (!head_.envelope.empty()) plan.steps.emplace_back(Clip{head_.envelope.bounds()});
  return plan;
}

}  // namespace elmcore
