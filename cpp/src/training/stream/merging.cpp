// What sums allow: a stream hands out its features, adds what another learned, and unlearns rows.
#include <algorithm>
#include <cmath>
#include <stdexcept>
#include <string>
#include <unordered_map>
#include <utility>

#include "training/stream/stream.hpp"

namespace elmcore {
namespace {

constexpr double kWeightRounding = 1e-9;

Matrix<double> widened_numbers(const Numbers& numbers) {
  return std::visit([](const auto& own) { return Matrix<double>(own.template cast<double>()); },
                    numbers);
}

bool same_numbers(const Matrix<double>& a, const Matrix<double>& b) {
  return a.rows() == b.rows() && a.cols() == b.cols() && a == b;
}

bool same_record(const Record& a, const Record& b) {
  return a.kind == b.kind && std::equal(a.arrays.begin(), a.arrays.end(), b.arrays.begin(),
                                        b.arrays.end(), [](const auto& mine, const auto& theirs) {
                                          return mine.first == theirs.first &&
                                                 same_numbers(widened_numbers(mine.second),
                                                              widened_numbers(theirs.second));
                                        });
}

bool same_features(const OnlineNetwork& a, const OnlineNetwork& b) {
  const auto mine = a.features->after_plan(a.features->chain).records(),
             theirs = b.features->after_plan(b.features->chain).records();
  return std::equal(mine.begin(), mine.end(), theirs.begin(), theirs.end(), same_record) &&
         a.weight_divisor == b.weight_divisor && a.tuned_alpha() == b.tuned_alpha() &&
         same_numbers(a.units.scale, b.units.scale) && same_numbers(a.units.offset, b.units.offset);
}

// In float, so that a row is found in whichever precision it comes.
template <class Row>
std::string key_of_row(const Row& row) {
  const RowVector<float> numbers =
      row.array().isNaN().select(INFINITY, row.template cast<float>().array() + 0.f);
  return {reinterpret_cast<const char*>(numbers.data()), numbers.size() * sizeof(float)};
}

// Takes these rows' weights out of the entries of a sample. Returns the earliest time of one of
// them, or −1 if some are not in it.
double take_out(Matrix<double>& entries, const Table& x, const Table& y, Weights weights) {
  std::unordered_map<std::string, std::vector<Index>> places;
  for (Index i = 0; i < entries.rows(); ++i)
    places[key_of_row(entries.row(i).tail(y.cols + x.cols))].push_back(i);
  double earliest = std::numeric_limits<double>::infinity();
  Matrix<double> row(1, y.cols + x.cols);
  for_row_blocks(TableSource<double>(x), [&](Index first, View<double> block) {
    Matrix<double> targets(block.rows(), y.cols);
    TableSource<double>(y).read(first, 0, targets);
    for (Index i = 0; i < block.rows(); ++i) {
      row << targets.row(i), block.row(i);
      const auto copies = places.find(key_of_row(row.row(0)));
      double left = weights[first + i];
      const double rounding = kWeightRounding * left;
      while (left > rounding && copies != places.end() && !copies->second.empty()) {
        auto entry = entries.row(copies->second.back());
        earliest = std::min(earliest, entry[StreamSample::kTime]);
        double& held = entry[StreamSample::kWeight];
        left -= std::exchange(held, held > left + rounding ? held - left : 0);
        if (held == 0) copies->second.pop_back();
      }
      if (left > rounding) earliest = -1;
    }
  });
  return earliest;
}

}  // namespace

// A row's cells then depend on when it came.
bool Stream::learns_categories() const {
  return search_ &&
         std::count(search_->types.begin(), search_->types.end(), CellType::kCategory) > 0;
}

bool Stream::sample_is_complete() const {
  if (std::isfinite(sample_.floor())) return false;
  return !network_ || sample_.held_weight() >= (1 - kWeightRounding) * network_->total_weight();
}

// With the means by category as they are now.
StreamFeatures Stream::lasting_features() const {
  StreamFeatures features = *network_->features;
  features.plan = plan(true);
  return features;
}

void Stream::fix_features() {
  if (!network_) throw std::invalid_argument("the stream has not had a row yet");
  StreamSample sample = empty_sample(inputs_, kind_, forgetting_, false, 0, sample_.count());
  if (means_.empty()) {
    sample.restore(sample_.entries(), sample_.floor());
  } else {  // The sums have each row with the means of its time, which are gone now.
    network_->take_features(lasting_features());
    means_ = {};
  }
  if (learns_categories()) exact_from = time_;
  sample_ = std::move(sample);
  search_.reset();
  warm_up_ = 0;
  unsampled_ = {};
  network_->ridge.even_out();
  schedule(sample_.count());
}

Stream Stream::empty_copy() const {
  if (!network_) throw std::invalid_argument("the stream has not had a row yet");
  OnlineNetwork network = network_->empty_copy();
  if (!means_.empty()) network.take_features(lasting_features());
  Stream empty(std::move(network));
  empty.threshold = threshold;
  if (threshold) empty.threshold->fresh_for = empty.threshold->unsampled_for = 0;
  return empty;
}

Stream Stream::merged(Stream other) const {
  Stream all = *this;
  all.fix_features();
  other.fix_features();
  OnlineNetwork& network = *all.network_;
  const OnlineNetwork& theirs = *other.network_;
  if (kind_.columns != other.kind_.columns || kind_.classes != other.kind_.classes ||
      kind_.signs != other.kind_.signs || threshold.has_value() != other.threshold.has_value() ||
      !same_features(network, theirs)) {
    throw std::invalid_argument(
        "other has different features, which a model fits to its own rows whatever the seed; "
        "start each site from empty_copy() of one model, which learns no more until it merges");
  }
  network.merge(theirs);

  const double ahead = -time_ * std::log(sample_.fading()),
               floor = std::max(all.sample_.floor(), other.sample_.floor() + ahead);
  const Matrix<double> earlier = all.sample_.entries();
  Matrix<double> entries = other.sample_.entries();
  entries.col(StreamSample::kPriority).array() += ahead;
  entries.col(StreamSample::kTime).array() += time_;
  all.sample_.restore(earlier, floor);
  all.sample_.reserve(entries.rows());
  all.sample_.take({std::move(entries), sample_.count() + other.sample_.count()});
  if (other.exact_from) all.exact_from = time_ + *other.exact_from;
  all.time_ += other.time_;
  all.judge_anew();
  return all;
}

Stream Stream::without(const Table& x, const Table& y, const double* given) const {
  if (!network_) throw std::invalid_argument("the stream has not had a row yet");
  check(x, y, "X");
  if (forgetting_ < 1) {
    throw std::invalid_argument(
        "rows can be removed only with forgetting=1; otherwise their weights have faded");
  }
  const Weights weights{given};
  Matrix<double> entries = sample_.entries();
  const double earliest = learns_categories() ? -1 : take_out(entries, x, y, weights);
  if (learns_categories() || (exact_from && earliest < *exact_from)) {
    throw std::invalid_argument(
        "these rows cannot be removed exactly: the model may have learned them by another loss or "
        "solver, while it was learning their categories, or by a sample when it chose new "
        "features; let an empty_copy() learn the rows that may have to go");
  }
  const char* const unknown = "X and y hold a row that the model has not learned at this weight";
  if (earliest < 0 && sample_is_complete()) throw std::invalid_argument(unknown);
  Stream rest = *this;
  rest.network_->unlearn(x, y, weights);
  for (const double share : rest.network_->class_shares()) {
    if (share < 0) throw std::invalid_argument(unknown);
  }
  rest.sample_.keep_weighted(entries);
  rest.judge_anew();
  return rest;
}

void Stream::judge_anew() {
  schedule(sample_.count());
  if (threshold) {
    threshold->fresh_for = 0;
    return refresh_threshold();
  }
  follow_alpha();
  network_->keep_odds();
  // Intervals have nothing better than the sampled rows, however few of all those stand for.
  const StreamJudges judges(sample_, time_, forgetting_, calibrating_judges(*network_));
  if (const auto found = network_->log_odds ? calibrate_stream(*network_, judges)
                                            : calibrate_stream(*network_, judges, 0))
    network_->calibrate(*found);
}

}  // namespace elmcore
