#include "training/readout/stream_sample.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <stdexcept>
#include <utility>

#include "data/pager.hpp"
#include "data/random.hpp"
#include "platform/threads.hpp"

namespace elmcore {
namespace {

// With the one that marks the threshold. Very long rows get fewer places.
std::size_t places_for(Index width) {
  return 1 + std::min(StreamSample::kRows, (Index{1} << 23) / width);
}

bool outranks(const RowVector<double>& a, const RowVector<double>& b) {
  return a[StreamSample::kPriority] > b[StreamSample::kPriority];
}

}  // namespace

StreamSample::StreamSample(double fading, const Matrix<double>& entries, double count)
    : fading_(fading), count_(count) {
  const bool sound = entries.rows() == 0 || (entries.cols() > kFields + 1 && entries.allFinite() &&
                                             entries.col(kWeight).minCoeff() > 0);
  if (!sound || entries.rows() > kRows + 1 ||
      !(count >= static_cast<double>(entries.rows()) && count < 0x1p52) ||
      count != std::floor(count))
    throw std::invalid_argument("the online state is damaged");
  for (auto entry : entries.rowwise()) heap_.emplace_back(entry);
  std::make_heap(heap_.begin(), heap_.end(), outranks);
}

// As a logarithm, in which a later row's priority is raised, so that no earlier one need change.
double StreamSample::priority_of(double weight, double time, double number) const noexcept {
  const double luck = 1 - Random(0).stream(static_cast<std::uint64_t>(number)).uniform();
  return std::log(weight) - std::log(luck) - time * std::log(fading_);
}

void StreamSample::reserve(Index numbers) {
  const Index width = kFields + numbers;
  if (!heap_.empty() && heap_.front().size() != width)
    throw std::invalid_argument("the rows do not fit the online state");
  const std::size_t places = std::max(places_for(width), heap_.size());
  heap_.reserve(places);
  spare_.resize(places - heap_.size(), RowVector<double>::Zero(width));
}

double* StreamSample::offer(double weight, double time) noexcept {
  const double priority = priority_of(weight, time, count_++);
  if (!spare_.empty()) {
    heap_.push_back(std::move(spare_.back()));
    spare_.pop_back();
  } else if (priority > heap_.front()[kPriority]) {
    std::pop_heap(heap_.begin(), heap_.end(), outranks);
  } else {
    return nullptr;
  }
  double* entry = heap_.back().data();
  entry[kPriority] = priority;
  entry[kTime] = time;
  entry[kWeight] = weight;
  std::push_heap(heap_.begin(), heap_.end(), outranks);
  return entry + kFields;
}

StreamSample::Intake StreamSample::intake(const Table& x, const Table& y, Weights weights,
                                          Index first, Index rows, double time) const {
  const Index width = kFields + y.cols + x.cols;
  if (!heap_.empty() && heap_.front().size() != width)
    throw std::invalid_argument("the rows do not fit the online state");
  const std::size_t places = places_for(width);
  const double least =
      heap_.size() < places ? -std::numeric_limits<double>::infinity() : heap_.front()[kPriority];
  std::vector<std::pair<double, Index>> best;
  const auto prune = [&] {
    if (best.size() <= places) return;
    std::nth_element(best.begin(), best.begin() + static_cast<Index>(places), best.end(),
                     std::greater<>());
    best.resize(places);
  };
  Intake found{{}, count_};
  for (Index i = 0; i < rows; ++i) {
    if (weights[first + i] == 0) continue;
    const double priority =
        priority_of(weights[first + i], time + static_cast<double>(i), found.count++);
    if (priority > least) best.emplace_back(priority, first + i);
    if (best.size() == 4 * places) prune();
  }
  prune();
  if (best.empty()) return found;
  std::vector<Index> picked;
  for (const auto& [priority, row] : best) picked.push_back(row);
  const Matrix<double> inputs = pick_rows(x, picked), targets = pick_rows(y, picked);
  for (Index i = 0; i < inputs.rows(); ++i) {
    found.entries.emplace_back(width) << best[i].first,
        time + static_cast<double>(picked[i] - first), weights[picked[i]], targets.row(i),
        inputs.row(i);
  }
  return found;
}

void StreamSample::take(Intake intake) {
  const auto changing = hold_off_fork();
  count_ = intake.count;
  for (RowVector<double>& entry : intake.entries) {
    const std::size_t places = places_for(entry.size());
    heap_.push_back(std::move(entry));
    std::push_heap(heap_.begin(), heap_.end(), outranks);
    if (heap_.size() <= places) continue;
    std::pop_heap(heap_.begin(), heap_.end(), outranks);
    heap_.pop_back();
  }
}

Matrix<double> StreamSample::entries() const {
  std::vector<const RowVector<double>*> order;
  for (const RowVector<double>& entry : heap_) order.push_back(&entry);
  std::sort(order.begin(), order.end(),
            [](const auto* a, const auto* b) { return (*a)[kTime] < (*b)[kTime]; });
  Matrix<double> all(static_cast<Index>(order.size()), order.empty() ? 0 : order.front()->size());
  for (Index i = 0; i < all.rows(); ++i) all.row(i) = *order[i];
  return all;
}

Vector<double> StreamSample::stands_for(const Matrix<double>& entries, double now) const {
  if (entries.rows() == 0) return {};
  const double rate = std::log(fading_);
  Vector<double> weights =
      entries.col(kWeight).array() * (rate * (now - entries.col(kTime).array())).exp();
  if (heap_.size() < places_for(entries.cols())) return weights;
  Index last = 0;
  const double threshold = std::exp(entries.col(kPriority).minCoeff(&last) + rate * now);
  weights = weights.cwiseMax(threshold);
  weights[last] = 0;
  return weights;
}

}  // namespace elmcore
