#include "model/frozen_model.hpp"

#include <algorithm>
#include <cstdint>
#include <limits>
#include <mutex>
#include <stdexcept>
#include <utility>

#include "model/decision.hpp"
#include "platform/threads.hpp"

namespace elmcore {
namespace {

// Short rows are converted and checked together.
constexpr Index kNumbersAtOnce = 2048;

// The scale of the intervals reads what the readout does, so it is folded as part of that.
Chain<double> folded_with(Chain<double> chain, std::optional<Intervals>& intervals) {
  if (!intervals) return folded(std::move(chain));
  const auto readout = [&]() -> Layer<double>& {
    return std::get<Layer<double>>(chain.steps[chain.layer_places().back()]);
  };
  const Index targets = chain.outputs();
  Layer<double> both{Matrix<double>(readout().inputs(), 2 * targets),
                     RowVector<double>(2 * targets)};
  both.weights << readout().weights, intervals->scale.weights;
  both.bias << readout().bias, intervals->scale.bias;
  readout() = std::move(both);
  chain = folded(std::move(chain));
  both = std::move(readout());
  readout() = {both.weights.leftCols(targets), both.bias.head(targets)};
  intervals->scale = {both.weights.rightCols(targets), both.bias.tail(targets)};
  return chain;
}

}  // namespace

FrozenModel::FrozenModel(Model model)
    : inputs_(model.chain.inputs()),
      outputs_(model.chain.outputs()),
      settings_(model.settings),
      intervals_(std::move(model.intervals)),
      stride_(Packed<float>::stride(inputs_)) {
  // A gap passes through the steps that work on each column alone.
  bool gaps_pass = true;
  for (const Step<double>& step : model.chain.steps) {
    if (const auto* columns = std::get_if<ColumnPlan>(&step)) {
      stride_ = std::max(stride_, Packed<float>::stride(columns->inputs() + columns->outputs()));
      takes_gaps_ = takes_gaps_ || (gaps_pass && columns->takes_gaps);
    }
    gaps_pass =
        gaps_pass && (std::holds_alternative<Affine>(step) || std::holds_alternative<Clip>(step));
  }
  const auto add_layer = [&](auto layer) {
    work_ += layer->work();
    stride_ = std::max({stride_, layer->in_stride, layer->out_stride});
    scratch_ = std::max(scratch_, layer->scratch_size());
    segments_.push_back({std::exchange(after_, {}), std::shared_ptr(std::move(layer))});
  };
  const auto add = [&](auto& kind) {
    if constexpr (std::decay_t<decltype(kind)>::kLayer) {
      single() ? add_layer(kind.template packed<float>())
               : add_layer(kind.template packed<double>());
    } else {
      after_.steps.emplace_back(std::move(kind));
    }
  };
  Chain<double> chain = folded_with(std::move(model.chain), intervals_);
  for (Step<double>& step : chain.steps) std::visit(add, step);
  if (const auto places = chain.layer_places(); places.size() > 1) {
    const auto* hidden = std::get_if<RuleLayer<double>>(&chain.steps[places.back() - 1]);
    const auto* readout = std::get_if<Layer<double>>(&chain.steps[places.back()]);
    if (hidden && !hidden->rules.empty() && readout && readout->outputs() == 1 && readout->linear())
      sum_rules_early(*readout, static_cast<Index>(hidden->rules.size()));
  }
  // Weights beyond the cache are fetched once a block. Otherwise the block itself should stay in
  // it. 24 rows make whole tiles with every instruction set, and 48 whole cache lines of floats.
  const Index fitting = (Index{1} << 22) / stride_;
  block_rows_ = std::min<Index>(work_ > 100'000            ? 192
                                : single() && scratch_ > 0 ? 48
                                                           : 24,
                                fitting >= 24 ? fitting / 24 * 24 : std::max<Index>(fitting, 1));
  if (!intervals_) return;
  if (const auto* clip = after_.steps.empty() ? nullptr : std::get_if<Clip>(&after_.steps.back()))
    envelope_ = clip->envelope;
  scale_ = packed(intervals_->scale);
  scratch_ = std::max(scratch_, block_rows_ * Packed<float>::stride(outputs_));
}

FrozenModel::AnyLayer FrozenModel::packed(const Layer<double>& layer) const {
  if (single()) return PackedPointer<float>(layer.packed<float>());
  return PackedPointer<double>(layer.packed<double>());
}

// To store each rule's value for the readout takes longer than to compute it.
void FrozenModel::sum_rules_early(const Layer<double>& readout, Index rules) {
  const Index nodes = readout.inputs() - rules;
  Layer<double> rest{readout.weights.topRows(nodes + 1), readout.bias};
  rest.weights(nodes, 0) = 1;
  shortcut_ = segments_;
  shortcut_.back().layer = packed(rest);
  std::visit(
      [&](auto& hidden) { hidden = with_rules_summed(*hidden, readout.weights.bottomRows(rules)); },
      shortcut_.rbegin()[1].layer);
}

std::vector<Record> FrozenModel::records() const {
  std::vector<Record> all;
  for (const Segment& segment : segments_) {
    for (Record& record : segment.before.records()) all.push_back(std::move(record));
    all.push_back(std::visit([](const auto& layer) { return layer->record(); }, segment.layer));
  }
  for (Record& record : after_.records()) all.push_back(std::move(record));
  if (intervals_) all.push_back(intervals_->record());
  return all;
}

void FrozenModel::reserve(Workspace& workspace, Index rows) const {
  const auto grow = [](auto& buffer, Index size) {
    if (buffer.size() < size) buffer = std::decay_t<decltype(buffer)>(size);
  };
  const Index size = 2 * std::min(rows, block_rows_) * stride_ + scratch_;
  grow(workspace.row, std::max(stride_, kNumbersAtOnce));
  single() ? grow(std::get<0>(workspace.blocks), size) : grow(std::get<1>(workspace.blocks), size);
}

std::optional<Fault> FrozenModel::run(const Table& x, Index first, Index count, Sink sink,
                                      Workspace& workspace) const noexcept {
  for (Index done = 0; done < count; done += block_rows_) {
    const Index rows = std::min(block_rows_, count - done);
    const auto fault = single() ? run_block<float>(x, first + done, rows, sink, workspace)
                                : run_block<double>(x, first + done, rows, sink, workspace);
    if (fault) return fault;
  }
  return std::nullopt;
}

template <class T>
std::optional<Fault> FrozenModel::run_block(const Table& x, Index first, Index count, Sink sink,
                                            Workspace& workspace) const noexcept {
  double* row = workspace.row.data();
  T* in = std::get<Vector<T>>(workspace.blocks).data();
  T* out = in + count * stride_;
  T* scratch = out + count * stride_;
  Index width = inputs_, stride = 0;  // of the rows so far
  const Intervals* intervals = sink.kind == Sink::kIntervals && intervals_ ? &*intervals_ : nullptr;
  const std::vector<Segment>& segments = intervals || shortcut_.empty() ? segments_ : shortcut_;
  for (const Segment& segment : segments) {
    const Packed<T>& layer = **std::get_if<PackedPointer<T>>(&segment.layer);
    const auto& before = segment.before.steps;
    const bool opening = &segment == segments.data();
    const bool narrow = opening ? x.element == Element::kFloat32 : single();
    if (opening || !before.empty()) {
      const bool done =
          opening && read_together<T>(x, first, row, {out, count, layer.inputs, layer.in_stride});
      for (Index i = 0; i < count; ++i) {
        T* to = out + i * layer.in_stride;
        Packed<T>::pad(to, layer.inputs);
        if (done) continue;
        if (opening) {
          if (!read_rows(x, first + i, 1, row)) return Fault{first + i, true};
        } else {
          cast_row(in + i * stride, width, row);
        }
        apply_to_row(before.begin(), before.end(), row, width, narrow);
        cast_row(row, layer.inputs, to);
      }
      std::swap(in, out);
    }
    layer.apply(in, count, out, scratch);
    std::swap(in, out);
    width = layer.outputs;
    stride = layer.out_stride;
  }
  if (after_.steps.empty() && sink.kind == (single() ? Sink::kFloat : Sink::kDouble)) {
    T* to = static_cast<T*>(sink.data) + first * width;
    kernels<T>().convert(single() ? Element::kFloat32 : Element::kFloat64,
                         reinterpret_cast<const std::byte*>(in), stride * Index{sizeof(T)},
                         {to, count, width, width});
    if (all_finite(to, count * width)) return std::nullopt;
  }
  if (intervals) (*std::get_if<PackedPointer<T>>(&scale_))->apply(out, count, scratch, nullptr);
  for (Index i = 0; i < count; ++i) {
    if (segments_.empty()) {
      if (!read_rows(x, first + i, 1, row)) return Fault{first + i, true};
    } else {
      cast_row(in + i * stride, width, row);
      if (!all_finite(row, width)) return Fault{first + i, false};  // which a clip would hide
    }
    apply_to_row(after_.steps.begin(), after_.steps.end(), row, width,
                 segments_.empty() ? x.element == Element::kFloat32 : single());
    const auto scale_of = [&](Index j) { return scratch[i * stride + j]; };
    if (!(intervals ? sink.take_intervals(row, outputs_, first + i, *intervals, scale_of, envelope_)
                    : sink.take(row, outputs_, first + i, settings_)))
      return Fault{first + i, false};
  }
  return std::nullopt;
}

bool FrozenModel::read_rows(const Table& x, Index first, Index count, double* to) const noexcept {
  auto values = Matrix<double>::Map(to, count, inputs_);
  x.read<double>(first, 0, values);
  if (all_finite(to, values.size())) return true;
  return takes_gaps_ && (values.array().abs() > std::numeric_limits<double>::max()).count() == 0;
}

template <class T>
bool FrozenModel::read_together(const Table& x, Index first, double* cells,
                                simd::Block<T> out) const noexcept {
  const auto& steps = segments_.front().before.steps;
  if (steps.empty()) return false;
  const auto* columns = std::get_if<ColumnPlan>(&steps.front());
  const auto* affine =
      steps.size() == (columns ? 2 : 1) ? std::get_if<Affine>(&steps.back()) : nullptr;
  const Index most = kNumbersAtOnce / (inputs_ + (columns ? out.cols : 0));
  if (!affine || most == 0) return false;
  for (Index done = 0; done < out.rows; done += most) {
    const Index count = std::min(most, out.rows - done);
    if (!read_rows(x, first + done, count, cells)) return false;
    double* const numbers = columns ? cells + count * inputs_ : cells;
    for (Index i = 0; columns && i < count; ++i)
      columns->encode(cells + i * inputs_, numbers + i * out.cols);
    kernels<T>().affine({numbers, count, out.cols, out.cols}, affine->offset.data(),
                        affine->scale.data(), affine->shift.data(), out.data + done * out.stride,
                        out.stride);
  }
  return true;
}

bool Sink::take(const double* scores, Index count, Index row,
                const ModelSettings& settings) const noexcept {
  if (kind == kFloat) {
    float* to = static_cast<float*>(data) + row * count;
    cast_row(scores, count, to);
    return all_finite(to, count);
  }
  if (!all_finite(scores, count)) return false;
  if (kind == kDouble) {
    std::copy_n(scores, count, static_cast<double*>(data) + row * count);
  } else if (kind == kClass) {
    static_cast<std::int64_t*>(data)[row] = best_class(scores, settings.classes);
  } else {
    double* out = static_cast<double*>(data) + row * probability_columns(count, settings.classes);
    write_probabilities(scores, count, settings.classes, settings.sharpness, out);
  }
  return true;
}

void FrozenModel::run_or_throw(const Table& x, Sink sink) const {
  const auto run_here = [&](Index first, Index count) {
    thread_local Workspace workspace;
    reserve(workspace, count);
    return run(x, first, count, sink, workspace);
  };
  constexpr Index kWorkOfTask = Index{1} << 21;
  std::optional<Fault> earliest;
  if (x.rows <= std::max<Index>(1, kWorkOfTask / work_)) {
    earliest = run_here(0, x.rows);
  } else {
    const Index share = std::min(block_rows_, round_up(ceil_div(x.rows, thread_count()), 8));
    const Index step = round_up(ceil_div(kWorkOfTask, work_), share);
    std::mutex mutex;
    parallel_for(ceil_div(x.rows, step), [&](Index task) {
      const auto fault = run_here(task * step, std::min(step, x.rows - task * step));
      if (!fault) return;
      const std::lock_guard<std::mutex> lock(mutex);
      if (!earliest || fault->row < earliest->row) earliest = fault;
    });
  }
  if (!earliest) return;
  if (earliest->in_input && takes_gaps_)
    throw std::invalid_argument("x contains infinity at row " + std::to_string(earliest->row));
  if (earliest->in_input) largest_finite_magnitude(x, "x");  // throws, and names the place
  refuse_overflow(earliest->row, "x");
}

}  // namespace elmcore
