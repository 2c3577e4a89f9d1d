// A sample of a stream's rows, by priority (Duffield, Lund and Thorup, 2007). Heavy and recent rows
// are likelier to be in it. It depends on the rows and their order, and not on the chunks.
#pragma once

#include <cstdint>
#include <limits>
#include <utility>
#include <vector>

#include "data/table.hpp"
#include "solvers/moments.hpp"

namespace elmcore {

// Rows of a sample, in the order of the stream. No weight has faded yet.
struct SampledRows {
  Matrix<double> x, y;
  Vector<double> ages;         // the rows that have come since each
  Vector<double> held;         // the weight that the readout has it at
  Vector<double> represented;  // the weight of all the rows that it stands for

  Index size() const { return ages.size(); }
  Vector<double> faded(const Vector<double>& weights, double forgetting) const;
  SampledRows pick(const std::vector<Index>& rows) const;
};

class StreamSample {
 public:
  // An entry is a row of these, then of the row's targets, then of its x. A priority is a
  // logarithm.
  enum Field { kPriority, kTime, kWeight, kFields };
  static constexpr double kNoFloor = -std::numeric_limits<double>::infinity();

  // What a chunk would change.
  struct Intake {
    Matrix<double> entries;
    double count;
  };

  // A row's chance falls by `fading` with each later one. `count` rows have come before.
  StreamSample(Index inputs, Index target_columns, double fading, Index capacity, double count = 0);

  // Of the rows from `first` to `end`. The first of those is row number `time` of the stream.
  // Those of a class that is marked as `fresh` can have no earlier copies, so their luck may come
  // of their cells and not of their place. Their order then does not matter either.
  Intake intake(const Table& x, const Table& y, Weights weights, Index first, Index end,
                double time, const std::vector<bool>& fresh = {});
  void take(const Intake& intake) noexcept;

  // Makes room, so that this many offers allocate nothing.
  void reserve(Index rows);
  bool has_room(Index rows) const noexcept;
  // Counts a row of positive weight. If the sample takes it, returns where its targets and x go.
  double* offer(double weight, double time) noexcept;

  // Those of the highest priority, which are a sample too. The stream has had `time` rows.
  SampledRows rows(double time, Index most = std::numeric_limits<Index>::max()) const;
  // In the order of the stream, and the way back.
  Matrix<double> entries() const;
  void restore(const Matrix<double>& entries, double floor);
  // Takes back its own entries, less those whose weight has become 0.
  void keep_weighted(const Matrix<double>& entries);

  void shrink(Index capacity);
  // A new readout has learned the rows before `time` for all that they stood for under `floor`.
  void note_replay(double floor, double time) noexcept;
  // Class i becomes class places[i], or loses its rows if that is −1.
  void renumber_classes(const std::vector<Index>& places);

  Index size() const { return size_; }
  // The rows of positive weight that have come.
  double count() const { return count_; }
  double held_weight() const { return slots_.col(kWeight).head(size_).sum(); }
  double fading() const { return fading_; }
  // The highest priority that is not in it.
  double floor() const { return floor_; }
  double priority_of(double weight, double time, std::uint64_t number) const noexcept;

 private:
  using Ranked = std::pair<double, Index>;  // a priority, and its row

  double* admit(double priority) noexcept;
  double represented(double weight, double time, double floor) const noexcept;
  Matrix<double> in_order(std::vector<Ranked> ranked) const;

  Index target_columns_, capacity_, size_ = 0;
  double fading_, log_fading_, count_, floor_ = kNoFloor;
  Matrix<double> slots_;
  std::vector<Ranked> heap_;  // of the slots in use, with the least priority first
};

}  // namespace elmcore
