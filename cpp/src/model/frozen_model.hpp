// A model made ready to predict few rows. It never changes, so threads may share it.
#pragma once

#include <optional>
#include <tuple>
#include <variant>
#include <vector>

#include "model/blocks.hpp"
#include "model/model.hpp"

namespace elmcore {

// Where the answers go, in contiguous rows.
struct Sink {
  enum Kind {
    kFloat,          // scores
    kDouble,         // scores
    kClass,          // the number of the best class, as std::int64_t
    kProbabilities,  // a double for each class, or each label
    kIntervals       // two doubles for each target: the lower end, and the upper
  };
  Kind kind;
  void* data;
  double coverage = 0;

  // Each writes the answers for one row, and returns whether they are finite.
  bool take(const double* scores, Index count, Index row,
            const ModelSettings& settings) const noexcept;
  template <class Scale>
  bool take_intervals(const double* scores, Index count, Index row, const Intervals& intervals,
                      const Scale& scale_of, const Envelope& envelope) const noexcept {
    double* ends = static_cast<double*>(data) + 2 * row * count;
    for (Index j = 0; j < count; ++j) {
      const double half =
          std::exp(intervals.bounded(j, scale_of(j)) + intervals.width(j, coverage));
      ends[2 * j] = scores[j] - half;
      ends[2 * j + 1] = scores[j] + half;
    }
    if (!all_finite(ends, 2 * count)) return false;
    for (Index j = 0; j < count && j < envelope.low.size(); ++j) {
      const auto [least, most] = envelope.limits(j);
      ends[2 * j] = std::max(ends[2 * j], least);
      ends[2 * j + 1] = std::min(ends[2 * j + 1], most);
    }
    return true;
  }
};

// One thread's scratch memory.
struct Workspace {
  Vector<double> row;
  std::tuple<Vector<float>, Vector<double>> blocks;
};

struct Fault {
  Index row;
  bool in_input;  // infinity, or NaN where it is no gap; otherwise the model overflowed
};

class FrozenModel {
 public:
  // It needs no layer.
  explicit FrozenModel(Model model);

  Index inputs() const { return inputs_; }
  Index outputs() const { return outputs_; }
  Index classes() const { return settings_.classes; }
  double sharpness() const { return settings_.sharpness; }
  bool single() const { return settings_.single; }
  bool has_intervals() const { return intervals_.has_value(); }
  // Multiply-adds for one row.
  Index work() const { return work_; }
  const ModelSettings& settings() const { return settings_; }
  // The steps that it runs.
  std::vector<Record> records() const;

  // Makes room for a run on this many rows. Beyond a block of them, the room does not grow.
  void reserve(Workspace& workspace, Index rows) const;

  // Answers for rows [first, first + count) of `x`, which is in memory and has the right width.
  // It allocates nothing and takes no lock. After a fault, those answers are unspecified.
  std::optional<Fault> run(const Table& x, Index first, Index count, Sink sink,
                           Workspace& workspace) const noexcept;

  // All rows, on the pool if there are enough, and in scratch memory that each thread keeps.
  // Throws std::invalid_argument for a fault.
  void run_or_throw(const Table& x, Sink sink) const;

 private:
  template <class T>
  using PackedPointer = std::shared_ptr<const Packed<T>>;
  using AnyLayer = std::variant<PackedPointer<float>, PackedPointer<double>>;
  struct Segment {
    Chain<double> before;
    AnyLayer layer;
  };

  AnyLayer packed(const Layer<double>& layer) const;
  void sum_rules_early(const Layer<double>& readout, Index rules);
  template <class T>
  std::optional<Fault> run_block(const Table& x, Index first, Index count, Sink sink,
                                 Workspace& workspace) const noexcept;
  bool read_rows(const Table& x, Index first, Index count, double* to) const noexcept;
  // The first layer's input, for several short rows at a time. False if one has a fault, or if the
  // steps before that layer do more than encode and scale.
  template <class T>
  bool read_together(const Table& x, Index first, double* cells, simd::Block<T> out) const noexcept;

  Index inputs_, outputs_;
  bool takes_gaps_ = false;
  ModelSettings settings_;
  std::vector<Segment> segments_;
  std::vector<Segment> shortcut_;  // unless empty, a faster way to the same scores
  Chain<double> after_;
  std::optional<Intervals> intervals_;
  AnyLayer scale_;     // of those
  Envelope envelope_;  // whose limits they keep to
  Index work_ = 1, stride_, scratch_ = 0, block_rows_;
};

}  // namespace elmcore
