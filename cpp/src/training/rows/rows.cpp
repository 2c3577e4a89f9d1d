#include "training/rows/rows.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <stdexcept>
#include <unordered_map>
#include <unordered_set>
#include <utility>

#include "data/pager.hpp"
#include "platform/monitor.hpp"
#include "training/rows/copies.hpp"
#include "training/rows/rare_classes.hpp"

namespace elmcore {
namespace {

constexpr Index kRowsForEachRare = 4;

// Rows drawn evenly, and shuffled as they come.
struct Reservoir {
  Index room;
  std::vector<Index> rows = {};
  Index seen = 0;

  void offer(Index row, Random& random) {
    const auto place = random.bits() % static_cast<std::uint64_t>(++seen);
    if (seen <= room) {
      rows.push_back(row);
      std::swap(rows.back(), rows[place]);
    } else if (place < rows.size()) {
      rows[place] = row;
    }
  }
};

// Calls visit(row, its targets) for each row of positive weight.
template <class Visit>
void for_labels(const Targets& y, Weights weights, const Visit& visit) {
  const Table& table = y.values;
  // Partitions are asked for many rows at once, and not one by one.
  const bool remote = engine_for(table)->remote();
  const Index step = ceil_div(remote ? Index{1} << 20 : 4096, table.cols);
  for (Index row = 0; row < table.rows; row += step) {
    Matrix<double> block(std::min(step, table.rows - row), table.cols);
    std::vector<Index> wanted(remote ? block.rows() : 0);
    std::iota(wanted.begin(), wanted.end(), row);
    if (remote) {
      block = pick_rows(table, wanted);
    } else {
      table.read<double>(row, 0, block);
    }
    for (Index i = 0; i < block.rows(); ++i) {
      if (weights[row + i] > 0) visit(row + i, &block(i, 0));
    }
    checkpoint();
  }
}

// Which rows are of a rare class, or are the rare case of one of their labels.
class Rarity {
 public:
  Rarity(const Targets& y, Weights weights) : signs_(y.signs) {
    if (!signs_ && y.classes < 2) return;
    // For labels, those of no and yes in turn.
    std::vector<double> counts(signs_ ? 2 * y.values.cols : y.classes);
    columns_ = y.values.cols;
    double total = 0;
    for_labels(y, weights, [&](Index, const double* labels) {
      for (Index k = 0; k < columns_; ++k) ++counts.at(place(labels, k));
      ++total;
    });
    const auto present =
        std::count_if(counts.begin(), counts.end(), [](double n) { return n > 0; });
    double of_rare = 0;
    for (double count : counts) {
      rare_.push_back(is_rare(count / total, signs_ ? 2 : present));
      of_rare += rare_.back() ? count : 0;
    }
    matters = of_rare > 0 && kRowsForEachRare * of_rare < total;
    is_all_there_is = std::count(rare_.begin(), rare_.end(), false) == columns_;
  }

  bool of(const double* labels) const {
    for (Index k = 0; k < columns_; ++k) {
      if (rare_[place(labels, k)]) return true;
    }
    return false;
  }

  bool matters = false;          // unless any sample holds enough of them
  bool is_all_there_is = false;  // to learn: the other rows are all of one kind

 private:
  std::size_t place(const double* labels, Index k) const {
    return signs_ ? 2 * static_cast<std::size_t>(k) + (labels[k] > 0)
                  : static_cast<std::size_t>(labels[k]);
  }

  bool signs_;
  Index columns_ = 0;
  std::vector<bool> rare_;
};

double weight_of(const std::vector<Index>& group, Weights weights) {
  double total = 0;
  for (Index row : group) total += weights[row];
  return total;
}

// A weight above this would leave a handful of rows to judge by.
double heaviest_allowed(Eigen::ArrayXd weights) {
  const double times_the_mean = std::max(8.0, std::sqrt(static_cast<double>(weights.size())) / 2);
  double most = times_the_mean * weights.mean();
  for (int i = 0; i < 50 && weights.maxCoeff() > 1.01 * most; ++i) {
    weights = weights.min(most);
    most = times_the_mean * weights.mean();
  }
  return most;
}

}  // namespace

UnitWeights::UnitWeights(const double* weights, Index rows) {
  if (!weights) return;
  const auto given = Vector<double>::Map(weights, rows);
  const double largest = given.maxCoeff();
  values_ = given.unaryExpr([largest](double weight) { return weight / largest; });
  const double mean = values_.mean();
  // What is negligible even in double would underflow in float.
  values_ = (values_.array() > 1e-30).select(values_ / mean, 0.0);
  divisor_ = largest * mean;
}

std::optional<double> UnitWeights::alpha(std::optional<double> given) const {
  if (!given) return std::nullopt;
  // Beyond the cap a solution is zero to working precision, and float could not hold alpha.
  return std::min(*given / divisor_, 1e35);
}

RowSampler::RowSampler(const Table& x, const Targets& y, Weights weights, Random random,
                       const Scaling* scaling, Index most_rows)
    : subject_of_(y.subjects), table_rows_(x.rows) {
  const Rarity rarity(y, weights);
  Reservoir common{most_rows}, scarce{most_rows};
  if (!rarity.matters) {
    for (Index row = 0; row < x.rows; ++row) {
      if (weights[row] > 0) common.offer(row, random);
    }
  } else {
    for_labels(y, weights, [&](Index row, const double* labels) {
      (rarity.of(labels) ? scarce : common).offer(row, random);
    });
  }
  population_ = common.seen + scarce.seen;
  const bool whole = population_ <= most_rows;
  std::vector<Index> drawn;
  for (std::size_t i = 0, k = 0; i < common.rows.size() || k < scarce.rows.size();) {
    const bool turn = drawn.size() % kRowsForEachRare == 0 || i == common.rows.size();
    drawn.push_back(turn && k < scarce.rows.size() ? scarce.rows[k++] : common.rows[i++]);
  }
  drawn.resize(std::min(population_, most_rows));

  groups_ = detail::equal_rows(x, drawn);
  if (detail::is_discrete(x, y.values, groups_)) {
    groups_.clear();
    for (Index row : drawn) groups_.push_back({row});
  } else {
    // A copy outside the sample would give the answer away just as well.
    if (!whole && 100 * (drawn.size() - groups_.size()) > drawn.size()) {
      detail::add_all_copies(x, weights, groups_);
      const std::unordered_set<Index> in_sample(drawn.begin(), drawn.end());
      double distinct_share = 0;
      for (const std::vector<Index>& group : groups_) {
        const auto hits = std::count_if(group.begin(), group.end(),
                                        [&](Index row) { return in_sample.count(row) > 0; });
        distinct_share += static_cast<double>(hits) / static_cast<double>(group.size() * most_rows);
      }
      population_ = std::max<Index>(
          distinct(), std::llround(distinct_share * static_cast<double>(population_)));
    }
    if (scaling) detail::join_near_copies(x, *scaling, groups_);
  }
  if (whole) population_ = distinct();

  if (rarity.matters) {
    mostly_one_class_ = rarity.is_all_there_is;
    const std::unordered_set<Index> of_rare(scarce.rows.begin(), scarce.rows.end());
    for (const std::vector<Index>& group : groups_)
      rare_.push_back(of_rare.count(group.front()) > 0);
    rare_share_ =
        whole ? static_cast<double>(std::count(rare_.begin(), rare_.end(), true)) /
                    static_cast<double>(distinct())
              : static_cast<double>(scarce.seen) / static_cast<double>(common.seen + scarce.seen);
  }
  heaviest_ = heaviest_allowed(Eigen::ArrayXd::NullaryExpr(
      distinct(), [&](Index i) { return weight_of(groups_[i], weights); }));
  std::unordered_set<std::int64_t> seen;
  for (Index row = 0; subject_of_ && row < x.rows; ++row) {
    if (weights[row] > 0) seen.insert(subject_of_[row]);
  }
  subject_count_ = static_cast<Index>(seen.size());
  if (subject_count_ == 1)
    throw std::invalid_argument(
        "groups must name at least 2 groups among the rows that have weight");
}

Vector<double> RowSampler::tempered(Weights weights, Index rows) const {
  Vector<double> found;
  const auto lower = [&](Index row, double factor) {
    if (found.size() == 0) found = weights.copy(rows);
    found[row] = std::min(found[row], factor * weights[row]);
  };
  for (Index row = 0; weights.values && row < rows; ++row) {
    if (weights[row] > heaviest_) lower(row, heaviest_ / weights[row]);
  }
  for (const std::vector<Index>& group : groups_) {
    const double total = weight_of(group, weights);
    for (std::size_t i = 0; total > heaviest_ && i < group.size(); ++i)
      lower(group[i], heaviest_ / total);
  }
  return found;
}

double RowSampler::share_of_rare(Index count) const {
  if (!mostly_one_class_) return 0;
  const auto drawn = static_cast<double>(std::count(rare_.begin(), rare_.begin() + count, true));
  return std::min(1.0, drawn / (rare_rows() + 1e-9));
}

// How much less often than by chance each of the first rows was drawn.
Vector<double> RowSampler::importance(Index count) const {
  if (rare_.empty()) return Vector<double>::Ones(count);
  const double drawn = static_cast<double>(std::count(rare_.begin(), rare_.begin() + count, true)) /
                       static_cast<double>(count);
  return Vector<double>::NullaryExpr(count, [&](Index i) {
    if (drawn == 0 || drawn == 1) return 1.0;
    return rare_[i] ? rare_share_ / drawn : (1 - rare_share_) / (1 - drawn);
  });
}

template <class T>
Sample<T> RowSampler::draw(const Rows<T>& rows, Index count) const {
  count = std::min(count, static_cast<Index>(groups_.size()));
  std::vector<Index> firsts, members;
  for (Index i = 0; i < count; ++i) {
    firsts.push_back(groups_[i].front());
    members.insert(members.end(), groups_[i].begin(), groups_[i].end());
  }
  const Matrix<T> targets = rows.targets.pick(members);
  const Pager::Page page = copy_rows(rows.x, firsts);
  Sample<T> sample{
      page.rows, page.owner, Matrix<T>(count, targets.cols()), Vector<double>::Zero(count), {}, {}};
  RowVector<double> sum(targets.cols());
  for (Index i = 0, member = 0; i < count; ++i) {
    sum.setZero();
    for (Index row : groups_[i]) {
      sum += rows.weights[row] * targets.row(member++).template cast<double>();
      sample.weights[i] += rows.weights[row];
    }
    sample.targets.row(i) = (sum / sample.weights[i]).template cast<T>();
  }
  sample.validation_weights = sample.weights.cwiseMin(heaviest_).cwiseProduct(importance(count));
  std::unordered_map<std::int64_t, std::size_t> place_of;
  for (Index i = 0; subject_of_ && i < count; ++i) {
    const auto [entry, is_new] = place_of.emplace(subject_of_[firsts[i]], sample.subjects.size());
    if (is_new) sample.subjects.emplace_back();
    sample.subjects[entry->second].push_back(i);
  }
  if (subject_of_)
    sample.judges = Vector<double>::NullaryExpr(
        count, [&](Index i) { return subject_of_[firsts[i]] >= 0 ? 1.0 : 0.0; });
  if (sample.subjects.size() == 1) sample.subjects.clear();  // nothing would be left to fit
  return sample;
}

template <class T>
Sample<T> RowSampler::miniature(const Rows<T>& rows, Index count) const {
  Sample<T> sample = draw(rows, count);
  sample.weights.array() *= importance(sample.x.rows).array();
  return sample;
}

template Sample<float> RowSampler::draw(const Rows<float>&, Index) const;
template Sample<double> RowSampler::draw(const Rows<double>&, Index) const;
template Sample<float> RowSampler::miniature(const Rows<float>&, Index) const;
template Sample<double> RowSampler::miniature(const Rows<double>&, Index) const;

}  // namespace elmcore
