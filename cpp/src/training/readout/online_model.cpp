#include "training/readout/online_model.hpp"

#include <cmath>
#include <stdexcept>
#include <string>
#include <utility>

#include "training/readout/online_file.hpp"
#include "training/readout/stream_calibration.hpp"

namespace elmcore {
namespace {

void require_count(const char* name, const char* what, Index given, Index needed) {
  if (given == needed) return;
  throw std::invalid_argument(std::string(name) + " has " + std::to_string(given) + what +
                              ", but needs " + std::to_string(needed));
}

// Steps from `first` to `end`, for rows of this width.
Chain<double> part_of(const Chain<double>& chain, Index width, Index first, Index end) {
  Chain<double> part;
  part.steps.assign(chain.steps.begin() + first, chain.steps.begin() + end);
  if (part.inputs() == kAnyWidth)
    part.steps.insert(part.steps.begin(), Chain<double>(Scaling::none(width)).steps[0]);
  return part;
}

Units units_of(const Model& model) {
  try {
    Units units = model.chain.units();
    if ((units.scale.size() > 0) != (model.settings.classes > 0))
      return usable_units(std::move(units));
  } catch (const std::invalid_argument&) {  // NOLINT(bugprone-empty-catch): it is refused below
  }
  refuse_damaged("its online state has no readout");
}

}  // namespace

void check_targets(const Table& y, Index rows, Index columns, Index classes) {
  require_count("y", " columns", y.cols, columns);
  require_count("y", " rows", y.rows, rows);
  largest_finite_magnitude(y, "y");
  if (classes == 0) return;
  const Matrix<double> numbers = read_all(TableSource<double>(y), "y");
  for (Index i = 0; i < y.rows; ++i) {
    if (is_index(numbers(i, 0), classes)) continue;
    throw std::invalid_argument("row " + std::to_string(i) +
                                " of y is not a class number from 0 to " +
                                std::to_string(classes - 1));
  }
}

OnlineModel::OnlineModel(const Model& model, Index first_step, OnlineReadout readout,
                         RowVector<double> noise)
    : settings_(model.settings),
      front_(model.chain.without_last_layer()),
      first_step_(first_step),
      units_(units_of(model)),
      scaling_(target_scaling(units_)),
      noise_(std::move(noise)),
      readout_(std::move(readout)),
      features_(
          Model{part_of(front_, model.chain.inputs(), 0, static_cast<Index>(front_.steps.size())),
                {settings_.single}}),
      entrance_(Model{part_of(front_, inputs(), 0, first_step), {settings_.single}}),
      hidden_(allocate<double>(kRealTimeRows, features_.outputs(), "a hidden layer")),
      given_(kRealTimeRows, classes() ? 1 : outputs()),
      targets_(kRealTimeRows, outputs()),
      scores_(outputs()) {
  own_ = part_of(front_, entrance_.outputs(), first_step, static_cast<Index>(front_.steps.size()));
  for (const Step<double>& each : own_.steps) {
    if (std::holds_alternative<ColumnPlan>(each))
      refuse_damaged("its online sample does not fit its steps");
  }
  features_.reserve(workspace_, kRealTimeRows);
  entrance_.reserve(workspace_, 1);
  try {
    keep({{}, std::nullopt, 0});
  } catch (const std::invalid_argument& error) {
    refuse_damaged(error.what());
  }
  to_milestone_ = readout_.room();
}

OnlineModel OnlineModel::read(ModelFile& file) {
  Model model = Model::read(file);
  if (!file.has("online.settings")) {
    throw std::invalid_argument(
        "the model file has no online state; save an OS-ELM, or an H-ELM or SDAE-DPELM after a "
        "partial_fit");
  }
  OnlineState state = read_online_state(file, model);
  return {model, state.first_step, std::move(state.readout), std::move(state.noise)};
}

Targets OnlineModel::kind() const {
  // Only a classifier has a sharpness, and without classes it has several labels a row.
  return {Table::of(given_), classes(), classes() == 0 && settings_.sharpness > 0};
}

// Takes over what the general way has found, and makes room for steps again.
void OnlineModel::keep(const Lesson<double>& lesson) {
  if (!lesson.model.steps.empty()) units_ = lesson.model.units();
  if (lesson.calibration && (kind().signs || classes() > 0)) {
    settings_.sharpness = lesson.calibration->sharpness;
  } else if (lesson.calibration) {
    noise_ = lesson.calibration->noise;
  }
  if (readout_.intervals) intervals_ = readout_.intervals->now();
  readout_.ridge.reserve();
  readout_.sample.reserve(given_.cols() + entrance_.outputs());
}

void OnlineModel::learn(const Table& x, const Table& y, const double* weights) {
  if (load(x, y, weights)) {
    for (Index i = 0; i < x.rows; ++i) step(x, i, Weights{weights}[i] / readout_.weight_divisor);
    return;
  }
  require_count("x", " columns", x.cols, inputs());
  check_targets(y, x.rows, given_.cols(), classes());
  Matrix<double> entering = allocate<double>(x.rows, entrance_.outputs(), "the chunk");
  entrance_.run_or_throw(x, {Sink::kDouble, entering.data()});
  const Lesson<double> before = readout_.conclude(own_, units_, kind(), to_milestone_ <= 0);
  keep(before);
  keep(readout_.learn(before.model, Table::of(entering), {y, classes(), kind().signs}, weights));
  to_milestone_ = readout_.room();
}

// False unless these are few rows that cannot fail.
bool OnlineModel::load(const Table& x, const Table& y, const double* weights) noexcept {
  if (x.rows > kRealTimeRows || x.cols != inputs() || y.rows != x.rows || y.cols != given_.cols() ||
      features_.run(x, 0, x.rows, {Sink::kDouble, hidden_.data()}, workspace_))
    return false;
  y.read<double>(0, 0, given_.topRows(y.rows));
  for (Index i = 0; i < x.rows; ++i) {
    if (classes() == 0) {
      targets_.row(i) = (given_.row(i) - scaling_.offset).cwiseProduct(scaling_.scale);
    } else if (is_index(given_(i, 0), classes())) {
      const Index own = static_cast<Index>(given_(i, 0)) - (classes() - outputs());
      for (Index v = 0; v < outputs(); ++v) targets_(i, v) = v == own ? 1 : -1;
    } else {
      return false;
    }
    const auto& kernel = kernels<double>();
    const double size = 1 + kernel.largest_magnitude(&hidden_(i, 0), hidden_.cols()) +
                        kernel.largest_magnitude(&targets_(i, 0), outputs());
    if (!(size * std::sqrt(Weights{weights}[i] / readout_.weight_divisor) <= OnlineRidge::kLargest))
      return false;
  }
  return true;
}

void OnlineModel::step(const Table& x, Index row, double weight) noexcept {
  const double time = readout_.ridge.rows();
  const bool judged = readout_.intervals && time > 0 && weight > 1e-280;
  readout_.ridge.step(&hidden_(row, 0), &targets_(row, 0), weight,
                      judged ? scores_.data() : nullptr);
  if (weight == 0) return;
  if (judged) {
    to_units(scores_.data());
    for (Index v = 0; v < outputs(); ++v)
      readout_.intervals->judge(&hidden_(row, 0), v, given_(row, v) - scores_[v], 1,
                                readout_.intervals->drift);
  }
  if (Envelope& envelope = units_.envelope; !envelope.empty()) {
    envelope.low = envelope.low.cwiseMin(given_.row(row));
    envelope.high = envelope.high.cwiseMax(given_.row(row));
  }
  --to_milestone_;
  if (double* entry = readout_.sample.offer(weight, time)) {
    Table one = x;
    one.data += row * x.row_bytes;
    entrance_.run(one, 0, 1, {Sink::kDouble, std::copy_n(&given_(row, 0), given_.cols(), entry)},
                  workspace_);
  }
}

// What the end of the model does to the outputs of the ridge.
void OnlineModel::to_units(double* scores) const noexcept {
  for (Index v = 0; v < outputs(); ++v) {
    double& score = scores[v];
    if (detail::keeps_line(readout_, kind(), scaling_, v))
      score = score * readout_.tilt.lines(Tilt::kSlope, v) + readout_.tilt.lines(Tilt::kShift, v);
    if (classes() > 0) continue;
    score = score * units_.scale[v] + units_.offset[v];
    if (units_.envelope.empty()) continue;
    const auto [low, high] = units_.envelope.bounds(v);
    score = std::min(std::max(score, low), high);
  }
}

std::optional<Fault> OnlineModel::predict(const Table& x, Sink sink) noexcept {
  const bool ends = sink.kind == Sink::kIntervals && intervals_ && readout_.intervals;
  if (ends) readout_.intervals->write_widths(intervals_->widths);
  for (Index i = 0; i < x.rows; ++i) {
    Table one = x;
    one.data += i * x.row_bytes;
    if (const auto fault = features_.run(one, 0, 1, {Sink::kDouble, hidden_.data()}, workspace_))
      return Fault{i, fault->in_input};
    readout_.ridge.predict(hidden_.data(), scores_.data());
    if (!all_finite(scores_.data(), outputs())) return Fault{i, false};
    to_units(scores_.data());
    const auto scale_of = [&](Index v) { return readout_.intervals->scale(hidden_.data(), v); };
    if (!(ends ? sink.take_intervals(scores_.data(), outputs(), i, *intervals_, scale_of,
                                     units_.envelope)
               : sink.take(scores_.data(), outputs(), i, settings_)))
      return Fault{i, false};
  }
  return std::nullopt;
}

Model OnlineModel::settle() {
  const Lesson<double> lesson = readout_.conclude(own_, units_, kind(), to_milestone_ <= 0);
  keep(lesson);
  to_milestone_ = readout_.room();
  Model whole{front_, settings_, intervals_};
  whole.chain.add(lesson.model.layer(-1));
  whole.chain.add_units(units_);
  return whole;
}

void OnlineModel::write(ModelWriter& file, bool keep_rows) {
  readout_.ridge.even_out();
  const Model model = settle();
  write_model(file, model.records(), model.settings);
  write_online_state(file, readout_, first_step_, keep_rows);
  if (noise_.size() > 0) file.add("online.noise", Matrix<double>(noise_));
}

}  // namespace elmcore
