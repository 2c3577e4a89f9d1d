#include "training/stream/sample.hpp"

#include <algorithm>
#include <cmath>
#include <functional>
#include <unordered_map>

#include "data/pager.hpp"
#include "data/random.hpp"

namespace elmcore {
namespace {

// Keeps the `most` highest, and returns the highest of the others.
double keep_highest(std::vector<std::pair<double, Index>>& ranked, Index most) {
  if (static_cast<Index>(ranked.size()) <= most) return StreamSample::kNoFloor;
  std::nth_element(ranked.begin(), ranked.begin() + most, ranked.end(), std::greater<>());
  const double next = ranked[most].first;
  ranked.resize(most);
  return next;
}

// Beyond this many rows, counting their copies would take too much memory.
constexpr Index kMostNumberedByCells = Index{1} << 20;

// A number for each row of a fresh class, from its cells and from how many copies came before it.
// It is 0 for the others.
std::vector<std::uint64_t> numbers_by_cells(const Table& x, const Table& y, Weights weights,
                                            const std::vector<bool>& fresh) {
  if (fresh.empty() || x.rows > kMostNumberedByCells) return {};
  const Matrix<double> classes = read_all(TableSource<double>(y), "y");
  std::vector<std::uint64_t> numbers(x.rows);
  std::unordered_map<std::uint64_t, std::uint64_t> copies;
  for_row_blocks(TableSource<double>(x), [&](Index first, View<double> block) {
    for (Index row = first; row < first + block.rows(); ++row) {
      const auto own = static_cast<std::size_t>(classes(row, 0));
      if (!fresh[own] || weights[row] == 0) continue;
      const std::uint64_t print = kernels().fingerprint(&block(row - first, 0), x.cols);
      numbers[row] = Random::mix(print + ++copies[print + own]);
    }
  });
  return numbers;
}

}  // namespace

Vector<double> SampledRows::faded(const Vector<double>& weights, double forgetting) const {
  if (forgetting == 1) return weights;
  const Eigen::ArrayXd exponents = std::log(forgetting) * ages.array();
  return (exponents < -640).select(0.0, weights.array() * exponents.exp());
}

SampledRows SampledRows::pick(const std::vector<Index>& rows) const {
  const auto all = Eigen::indexing::all;
  return {x(rows, all), y(rows, all), ages(rows), held(rows), represented(rows)};
}

StreamSample::StreamSample(Index inputs, Index target_columns, double fading, Index capacity,
                           double count)
    : target_columns_(target_columns),
      capacity_(capacity),
      fading_(fading),
      log_fading_(std::log(fading)),
      count_(count),
      slots_(0, kFields + target_columns + inputs) {}

// A later row's priority is raised, so that no earlier one need change.
double StreamSample::priority_of(double weight, double time, std::uint64_t number) const noexcept {
  const double luck = 1 - Random(0).spawn(number).uniform();
  return (weight == 1 ? 0 : std::log(weight)) - std::log(luck) - time * log_fading_;
}

double StreamSample::represented(double weight, double time, double floor) const noexcept {
  return std::max(weight, std::exp(std::min(floor + time * log_fading_, 700.0)));
}

bool StreamSample::has_room(Index rows) const noexcept {
  return slots_.rows() >= size_ + std::min(rows, capacity_ - size_);
}

void StreamSample::reserve(Index rows) {
  if (has_room(rows)) return;
  const Index places = size_ + std::min(std::max(rows, size_), capacity_ - size_);
  Matrix<double> larger = allocate<double>(places, slots_.cols(), "the sample of the stream");
  larger.topRows(size_) = slots_.topRows(size_);
  larger.bottomRows(places - size_).setZero();  // so that no later offer waits for a page
  heap_.resize(places);
  slots_.swap(larger);
}

double* StreamSample::admit(double priority) noexcept {
  if (priority <= floor_) return nullptr;
  if (size_ < capacity_) {
    heap_[size_] = {priority, size_};
    std::push_heap(heap_.begin(), heap_.begin() + ++size_, std::greater<>());
    return &slots_(size_ - 1, 0);
  }
  floor_ = std::min(priority, heap_.front().first);
  if (priority == floor_) return nullptr;
  // One pass down the heap, where a pop and a push would take two.
  const Index slot = heap_.front().second;
  Index place = 0;
  for (Index child = 1; child < size_; child = 2 * place + 1) {
    child += child + 1 < size_ && heap_[child + 1].first < heap_[child].first;
    if (heap_[child].first >= priority) break;
    heap_[std::exchange(place, child)] = heap_[child];
  }
  heap_[place] = {priority, slot};
  return &slots_(slot, 0);
}

double* StreamSample::offer(double weight, double time) noexcept {
  const double priority = priority_of(weight, time, static_cast<std::uint64_t>(count_++));
  double* entry = admit(priority);
  if (!entry) return nullptr;
  entry[kPriority] = priority;
  entry[kTime] = time;
  entry[kWeight] = weight;
  return entry + kFields;
}

StreamSample::Intake StreamSample::intake(const Table& x, const Table& y, Weights weights,
                                          Index first, Index end, double time,
                                          const std::vector<bool>& fresh) {
  const std::vector<std::uint64_t> numbers = numbers_by_cells(x, y, weights, fresh);
  const auto time_of = [&](Index row) { return time + static_cast<double>(row - first); };
  std::vector<Ranked> best;  // and one more, which sets the floor
  Intake found{{}, count_};
  for (Index row = first; row < end; ++row) {
    if (weights[row] == 0) continue;
    const auto place = static_cast<std::uint64_t>(found.count++);
    const double priority = priority_of(
        weights[row], time_of(row), numbers.empty() || numbers[row] == 0 ? place : numbers[row]);
    if (priority > floor_) best.emplace_back(priority, row);
    if (static_cast<Index>(best.size()) > 4 * capacity_) keep_highest(best, capacity_ + 1);
  }
  keep_highest(best, capacity_ + 1);
  if (best.empty()) return found;
  std::vector<Index> picked;
  for (const auto& [priority, row] : best) picked.push_back(row);
  const Matrix<double> inputs = pick_rows(x, picked), targets = pick_rows(y, picked);
  found.entries.resize(inputs.rows(), slots_.cols());
  for (Index i = 0; i < inputs.rows(); ++i) {
    found.entries.row(i) << best[i].first, time_of(picked[i]), weights[picked[i]], targets.row(i),
        inputs.row(i);
  }
  reserve(inputs.rows());
  return found;
}

void StreamSample::take(const Intake& intake) noexcept {
  count_ = intake.count;
  for (const auto& entry : intake.entries.rowwise()) {
    if (double* slot = admit(entry[kPriority])) std::copy_n(entry.data(), entry.size(), slot);
  }
}

void StreamSample::restore(const Matrix<double>& entries, double floor) {
  size_ = 0;
  floor_ = floor;
  reserve(entries.rows());
  take({entries, count_});
}

void StreamSample::keep_weighted(const Matrix<double>& entries) {
  std::vector<Index> kept;
  for (Index i = 0; i < entries.rows(); ++i) {
    if (entries(i, kWeight) > 0) kept.push_back(i);
  }
  restore(entries(kept, Eigen::indexing::all), floor_);
}

void StreamSample::shrink(Index capacity) {
  if (capacity == capacity_) return;
  StreamSample smaller(slots_.cols() - kFields - target_columns_, target_columns_, fading_,
                       capacity, count_);
  smaller.restore(entries(), floor_);
  *this = std::move(smaller);
}

Matrix<double> StreamSample::in_order(std::vector<Ranked> ranked) const {
  for (auto& [key, slot] : ranked) key = slots_(slot, kTime);
  std::sort(ranked.begin(), ranked.end());
  Matrix<double> all(static_cast<Index>(ranked.size()), slots_.cols());
  for (Index i = 0; i < all.rows(); ++i) all.row(i) = slots_.row(ranked[i].second);
  return all;
}

Matrix<double> StreamSample::entries() const {
  return in_order({heap_.begin(), heap_.begin() + size_});
}

SampledRows StreamSample::rows(double time, Index most) const {
  std::vector<Ranked> ranked(heap_.begin(), heap_.begin() + size_);
  const double floor = std::max(floor_, keep_highest(ranked, most));
  const Matrix<double> all = in_order(std::move(ranked));
  SampledRows found{all.rightCols(all.cols() - kFields - target_columns_),
                    all.middleCols(kFields, target_columns_), time - 1 - all.col(kTime).array(),
                    all.col(kWeight), Vector<double>(all.rows())};
  for (Index i = 0; i < all.rows(); ++i)
    found.represented[i] = represented(all(i, kWeight), all(i, kTime), floor);
  return found;
}

void StreamSample::note_replay(double floor, double time) noexcept {
  for (Index i = 0; i < size_; ++i) {
    double* entry = &slots_(i, 0);
    entry[kWeight] =
        represented(entry[kWeight], entry[kTime], entry[kTime] < time ? floor : floor_);
  }
}

void StreamSample::renumber_classes(const std::vector<Index>& places) {
  for (Index i = 0; i < size_; ++i)
    slots_(i, kFields) = static_cast<double>(places[static_cast<std::size_t>(slots_(i, kFields))]);
  if (size_ == 0 || slots_.col(kFields).head(size_).minCoeff() >= 0) return;
  Matrix<double> all = entries();
  all.col(kWeight) = (all.col(kFields).array() < 0).select(0.0, all.col(kWeight));
  keep_weighted(all);
}

}  // namespace elmcore
