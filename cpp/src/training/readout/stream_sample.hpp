// A sample of a stream's rows, by priority (Duffield, Lund and Thorup, 2007). Heavy and recent rows
// are likelier to be in it. It depends on the rows and their order, and not on the chunks.
#pragma once

#include <vector>

#include "data/table.hpp"
#include "solvers/moments.hpp"

namespace elmcore {

class StreamSample {
 public:
  // An entry is a row of these, then of the row's targets, then of its x.
  enum Field { kPriority, kTime, kWeight, kFields };
  using Entries = std::vector<RowVector<double>>;

  // What a chunk would change.
  struct Intake {
    Entries entries;
    double count;
  };

  // A row's chance falls by `fading` with each later one. `entries` and `count` are those of an
  // earlier sample. Throws std::invalid_argument if they cannot be.
  explicit StreamSample(double fading, const Matrix<double>& entries = {}, double count = 0);

  // Of `rows` rows from `first` on. The first of those is row number `time` of the stream.
  Intake intake(const Table& x, const Table& y, Weights weights, Index first, Index rows,
                double time) const;
  void take(Intake intake);

  // Makes room for entries with this many numbers of targets and x, so that `offer` allocates
  // nothing. Throws std::invalid_argument if those so far have another length.
  void reserve(Index numbers);
  // Counts a row of positive weight. If the sample takes it, returns where its targets and x go.
  double* offer(double weight, double time) noexcept;

  // The rows of positive weight that have come.
  double count() const { return count_; }
  double fading() const { return fading_; }
  // In the order of the stream.
  Matrix<double> entries() const;

  // Of entries() at row number `now`, the weight of the stream that each stands for. It is 0 for
  // the one that only marks the threshold.
  Vector<double> stands_for(const Matrix<double>& entries, double now) const;

  static constexpr Index kRows = 1000;

 private:
  double priority_of(double weight, double time, double number) const noexcept;

  double fading_, count_;
  Entries heap_, spare_;  // the first has the least priority first
};

}  // namespace elmcore
