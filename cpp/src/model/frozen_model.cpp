#include "model/frozen_model.hpp"

#include <algorithm>
#include <cstdint>
#include <mutex>
#include <stdexcept>
#include <utility>

#include "model/decision.hpp"
#include "platform/threads.hpp"

namespace elmcore {

FrozenModel::FrozenModel(Plan plan)
    : inputs_(plan.inputs()),
      outputs_(plan.outputs()),
      classes_(plan.classes),
      sharpness_(plan.sharpness),
      single_(plan.single) {
  const auto add_layer = [&](auto zero, Step& step) {
    using T = decltype(zero);
    const auto add = [&](auto layer) {
      work_ += layer.work();
      stride_ =
          std::max(stride_, PackedLayer<T>::stride(std::max(layer.inputs(), layer.outputs())));
      segments_.push_back({std::exchange(after_, {}), std::move(layer)});
    };
    if (const auto* dense = std::get_if<Dense>(&step)) return add(PackedLayer<T>(*dense));
    PackedFilters<T> filters(std::get<PooledFilters>(std::move(step)));
    scratch_ = std::max(scratch_, filters.scratch_size());
    add(std::move(filters));
  };
  for (Step& step : folded(std::move(plan)).steps) {
    if (!is_layer(step)) {
      after_.push_back(std::move(step));
    } else {
      single_ ? add_layer(float(), step) : add_layer(double(), step);
    }
  }
  if (segments_.empty()) throw std::invalid_argument("the model has no layer");
  // Weights beyond the cache are fetched once a block. Otherwise the block itself should stay in
  // it. 24 rows make whole tiles with every instruction set.
  const Index fitting = (Index{1} << 22) / stride_;
  block_rows_ = std::min<Index>(work_ > 100'000 ? 192 : 24,
                                fitting >= 24 ? fitting / 24 * 24 : std::max<Index>(fitting, 1));
}

Plan FrozenModel::plan() const {
  Plan plan{{}, single_, classes_, sharpness_};
  const auto unpack = [](const auto& layer) { return Step(layer.unpacked()); };
  for (const Segment& segment : segments_) {
    plan.steps.insert(plan.steps.end(), segment.before.begin(), segment.before.end());
    plan.steps.emplace_back(std::visit(unpack, segment.layer));
  }
  plan.steps.insert(plan.steps.end(), after_.begin(), after_.end());
  return plan;
}

void FrozenModel::reserve(Workspace& workspace, Index rows) const {
  const auto grow = [](auto& buffer, Index size) {
    if (buffer.size() < size) buffer = std::decay_t<decltype(buffer)>(size);
  };
  const Index size = 2 * std::min(rows, block_rows_) * stride_ + scratch_;
  grow(workspace.row, stride_);
  single_ ? grow(std::get<0>(workspace.blocks), size) : grow(std::get<1>(workspace.blocks), size);
}

std::optional<Fault> FrozenModel::run(const Table& x, Index first, Index count, Sink sink,
                                      Workspace& workspace) const noexcept {
  for (Index done = 0; done < count; done += block_rows_) {
    const Index rows = std::min(block_rows_, count - done);
    const auto fault = single_ ? run_block<float>(x, first + done, rows, sink, workspace)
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
  for (const Segment& segment : segments_) {
    const auto* dense = std::get_if<PackedLayer<T>>(&segment.layer);
    const auto* filters = std::get_if<PackedFilters<T>>(&segment.layer);
    const Index width = dense ? dense->inputs() : filters->inputs();
    const Index stride = PackedLayer<T>::stride(width);
    const bool opening = &segment == segments_.data();
    const bool narrow = opening ? x.element == Element::kFloat32 : single_;
    for (Index i = 0; i < count && (opening || !segment.before.empty()); ++i) {
      if (opening) {
        auto values = Matrix<double>::Map(row, 1, width);
        x.read<double>(first + i, 0, values);
        if (!all_finite(row, width)) return Fault{first + i, true};
      } else {
        cast_row(in + i * stride, width, row);
      }
      for (const Step& step : segment.before) apply_to_row(step, row, width, narrow);
      cast_row(row, width, in + i * stride);
      PackedLayer<T>::pad(in + i * stride, width);
    }
    dense ? dense->apply(in, count, out) : filters->apply(in, count, out, scratch);
    std::swap(in, out);
  }
  const Index stride = PackedLayer<T>::stride(outputs_);
  for (Index i = 0; i < count; ++i) {
    cast_row(in + i * stride, outputs_, row);
    for (const Step& step : after_) apply_to_row(step, row, outputs_, single_);
    if (!deliver(row, first + i, sink)) return Fault{first + i, false};
  }
  return std::nullopt;
}

bool FrozenModel::deliver(const double* scores, Index row, Sink sink) const noexcept {
  if (!all_finite(scores, outputs_)) return false;
  if (sink.kind == Sink::kFloat) {
    float* to = static_cast<float*>(sink.data) + row * outputs_;
    cast_row(scores, outputs_, to);
    return all_finite(to, outputs_);
  }
  if (sink.kind == Sink::kDouble) {
    std::copy_n(scores, outputs_, static_cast<double*>(sink.data) + row * outputs_);
  } else if (sink.kind == Sink::kClass) {
    static_cast<std::int64_t*>(sink.data)[row] = best_class(scores, classes_);
  } else {
    double* out = static_cast<double*>(sink.data) + row * probability_columns(outputs_, classes_);
    write_probabilities(scores, outputs_, classes_, sharpness_, out);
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
  if (earliest->in_input) largest_finite_magnitude(x, "x");  // throws, and names the place
  refuse_overflow(earliest->row, "x");
}

}  // namespace elmcore
