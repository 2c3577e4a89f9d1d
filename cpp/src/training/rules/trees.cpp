#include "training/rules/trees.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>
#include <utility>

#include "platform/threads.hpp"

namespace elmcore {
namespace {

constexpr double kShareOfRows = 0.7, kShareOfColumns = 0.8;
// In units of the residual's variance: what a split below the root must gain, and about what the
// best split of noise does.
constexpr double kLeastSplitGain = 3, kGainByChance = 10;
// In units of curvature: what holds a side's mean back, and the least that a side must have.
constexpr float kSidePenalty = 0.1f, kLeastSide = 0.01f;
constexpr double kRowsInSide = 12;  // the least, at the mean curvature

// Each leaf has a histogram of these, so a wider table's columns must first earn their place.
constexpr std::size_t kMostColumnsInTree = 256;

// A curvature and up to three residuals, in one vector register.
using Sums = Eigen::Array4f;

float explained(const Sums& sums) {
  return sums.tail<3>().square().sum() / (sums[0] + kSidePenalty);
}

// More residuals are projected on three random directions, which keeps their squared lengths.
std::vector<Sums> sums_of_rows(const Likelihood::Slopes& slopes, Random& random) {
  const Index scores = slopes.residuals.rows();
  Lines few = Lines::Zero(3, slopes.curvatures.size());
  if (scores <= 3) few.topRows(scores) = slopes.residuals;
  for (Index k = 0; scores > 3 && k < 3 * scores; ++k)
    few.row(k % 3) += (random.bits() & 1 ? 0.577f : -0.577f) * slopes.residuals.row(k / 3);
  std::vector<Sums> all(few.cols());
  for (Index i = 0; i < few.cols(); ++i)
    all[i] << slopes.curvatures[i], few(0, i), few(1, i), few(2, i);
  return all;
}

class TreeSearch {
 public:
  TreeSearch(const Bins& bins, const Likelihood::Slopes& slopes, Random& random)
      : bins_(bins), sums_(sums_of_rows(slopes, random)) {
    for (std::int32_t i = 0; i < slopes.curvatures.size(); ++i) {
      if (sums_[i][0] > 0 && random.uniform() < kShareOfRows) rows_.push_back(i);
    }
    for (std::int32_t j = 0; j < bins.of_rows.cols(); ++j) {
      if (bins.columns[j].size() >= 2 && random.uniform() <= kShareOfColumns) choose(j);
    }
  }

  Found run() {
    Found found;
    if (chosen_.empty() || rows_.empty()) return found;
    double squares = 0, curvature = 0;
    for (const std::int32_t row : rows_) {
      squares += sums_[row].tail<3>().square().sum();
      curvature += sums_[row][0];
    }
    const double variance = squares / curvature;
    least_side_ = std::max(kLeastSide, static_cast<float>(kRowsInSide * curvature /
                                                          static_cast<double>(rows_.size())));
    if (chosen_.size() > kMostColumnsInTree) keep_best_columns();
    std::vector<Leaf> leaves{{0, rows_.size(), 0, histogram(0, rows_.size())}};  // by their gates
    find_split(leaves[0]);
    while (static_cast<Index>(found.tree.size()) < kMostNodesInTree) {
      const auto best =
          std::max_element(leaves.begin(), leaves.end(),
                           [](const Leaf& a, const Leaf& b) { return a.gain < b.gain; });
      if (!(best->gain > (found.tree.empty() ? 0 : kLeastSplitGain * variance))) break;
      found.tree.push_back(node_of(*best, static_cast<std::int32_t>(best - leaves.begin())));
      found.gains.push_back(std::max(best->gain - kGainByChance * variance, 0.0));
      for (Leaf& side : split(*best)) leaves.push_back(std::move(side));
    }
    return found;
  }

 private:
  struct Leaf {
    std::size_t first, end;  // among the rows
    int depth;
    std::vector<Sums> histogram;
    float gain = 0;
    std::size_t place = 0;  // of the best split's column among the chosen ones
    Index bin = 0;          // the last one below it
    Sums total = Sums::Zero();
  };

  void choose(std::int32_t column) {
    chosen_.push_back(column);
    starts_.push_back(starts_.back() + static_cast<std::int32_t>(bins_.columns[column].size()));
  }

  // By what each gains at the root.
  void keep_best_columns() {
    const std::vector<Sums> root = histogram(0, rows_.size());
    const Sums total = std::accumulate(&root[0], &root[starts_[1]], Sums(Sums::Zero()));
    std::vector<std::pair<float, std::int32_t>> ranked;
    for (std::size_t j = 0; j < chosen_.size(); ++j)
      ranked.emplace_back(-best_split(root, j, total).first, chosen_[j]);
    std::partial_sort(ranked.begin(), ranked.begin() + kMostColumnsInTree, ranked.end());
    chosen_.clear();
    starts_.resize(1);
    for (std::size_t j = 0; j < kMostColumnsInTree; ++j) choose(ranked[j].second);
  }

  std::vector<Sums> histogram(std::size_t first, std::size_t end) const {
    std::vector<Sums> all(starts_.back(), Sums::Zero());
    const std::int32_t *starts = starts_.data(), *columns = chosen_.data();
    const std::size_t count = chosen_.size();
    Sums* to = all.data();
    for (std::size_t i = first; i < end; ++i) {
      const Sums sums = sums_[rows_[i]];
      const std::uint8_t* bins = &bins_.of_rows(rows_[i], 0);
      for (std::size_t j = 0; j < count; ++j) to[starts[j] + bins[columns[j]]] += sums;
    }
    return all;
  }

  // The gain of the best split of a chosen column, and the last bin below it.
  std::pair<float, Index> best_split(const std::vector<Sums>& sums, std::size_t place,
                                     const Sums& total) const {
    const float whole = explained(total), empty = 1e-6f * total[0];
    std::pair<float, Index> best{0, 0};
    Sums below = Sums::Zero();
    for (std::int32_t at = starts_[place]; at + 1 < starts_[place + 1]; ++at) {
      below += sums[at];
      if (sums[at][0] <= empty || below[0] < least_side_) continue;
      if (total[0] - below[0] < least_side_) break;
      const float gain = explained(below) + explained(total - below) - whole;
      if (gain > best.first) best = {gain, at - starts_[place]};
    }
    return best;
  }

  void find_split(Leaf& leaf) const {
    const Sums* sums = leaf.histogram.data();
    leaf.total = std::accumulate(sums, sums + starts_[1], Sums(Sums::Zero()));
    if (leaf.depth == kDeepestRule || leaf.total[0] < 2 * least_side_) return;
    for (std::size_t j = 0; j < chosen_.size(); ++j) {
      const auto [gain, bin] = best_split(leaf.histogram, j, leaf.total);
      if (gain <= leaf.gain) continue;
      leaf.gain = gain;
      leaf.place = j;
      leaf.bin = bin;
    }
  }

  // The ramp around the best split that explains most. A wider one has a head start, as the split
  // was picked for how well a sharp one does.
  Node node_of(const Leaf& leaf, std::int32_t gate) const {
    const Bins::Column& column = bins_.columns[chosen_[leaf.place]];
    const Sums* sums = &leaf.histogram[starts_[leaf.place]];
    const Index last = column.size() - 1;
    Index next = leaf.bin + 1;
    while (next < last && sums[next][0] <= 1e-6f * leaf.total[0]) ++next;
    Node best{};
    float most = -1, bonus = 1;
    for (const Index share : {0, 1, 2, 4, 8, 16}) {
      const Index reach = share * column.size() / 64;
      const float low = column.highs[std::max<Index>(leaf.bin - reach, 0)];
      const float high = column.lows[std::min(next + reach, last)];
      const Rule<float> rule{chosen_[leaf.place], gate, low, 1 / (high - low)};
      Sums product = Sums::Zero();
      float square = 0;
      for (Index bin = leaf.bin - std::min(reach, leaf.bin); bin <= last; ++bin) {
        const float ramp = rule.ramp(column.means[bin]);
        product += ramp * sums[bin];
        square += ramp * ramp * sums[bin][0];
      }
      const float centre = product[0] / leaf.total[0];
      Sums centred = product - centre * leaf.total;
      centred[0] = std::max(square - centre * product[0], 0.f);
      const float gain = bonus * explained(centred);
      if (gain > most) {
        most = gain;
        best = {rule, centre, leaf.gain};
      }
      bonus += 0.03f;
    }
    return best;
  }

  // The sides above and below. The larger one's histogram is what the smaller one leaves.
  std::array<Leaf, 2> split(Leaf& leaf) {
    const std::int32_t column = chosen_[leaf.place];
    const auto is_above = [&](std::int32_t row) { return bins_.of_rows(row, column) > leaf.bin; };
    const std::size_t middle =
        std::stable_partition(&rows_[leaf.first], rows_.data() + leaf.end, is_above) - rows_.data();
    std::array<Leaf, 2> sides{Leaf{leaf.first, middle, leaf.depth + 1, {}},
                              Leaf{middle, leaf.end, leaf.depth + 1, {}}};
    const bool second = leaf.end - middle < middle - leaf.first;
    Leaf &small = sides[second], &large = sides[!second];
    small.histogram = histogram(small.first, small.end);
    large.histogram = std::move(leaf.histogram);
    for (std::size_t i = 0; i < large.histogram.size(); ++i)
      large.histogram[i] -= small.histogram[i];
    leaf.gain = 0;
    for (Leaf& side : sides) find_split(side);
    return sides;
  }

  const Bins& bins_;
  const std::vector<Sums> sums_;
  std::vector<std::int32_t> rows_, chosen_, starts_{0};
  float least_side_ = 0;
};

// The roundest number between these, which tells nothing more of either.
float roundest_between(double a, double b) {
  const double step = std::exp2(std::floor(std::log2(b - a)));
  return static_cast<float>(std::ceil(a / step) * step);
}

// Values that are equal but for rounding share a bin, so that no ramp lies between them.
Bins::Column bins_of(std::vector<float> values, std::size_t bins) {
  std::sort(values.begin(), values.end());
  const auto differ = [](float a, float b) { return b - a > 1e-6f * std::abs(a) + 1e-9f; };
  constexpr std::size_t kCommon = 5;
  std::size_t distinct = 1;
  for (std::size_t i = 1; i < values.size(); ++i) distinct += differ(values[i - 1], values[i]);
  Bins::Column column;
  double sum = 0;
  for (std::size_t first = 0, i = 0; i < values.size(); ++i) {
    sum += values[i];
    if (i + 1 < values.size()) {
      if (!differ(values[i], values[i + 1])) continue;
      const std::size_t left = bins - column.means.size();
      if (--distinct >= left && (i + 1 - first) * left < values.size() - first) continue;
    }
    // Rules start and end at these, and a model must not hold a value that few rows have.
    const auto end_of = [&](std::size_t at, std::size_t inside, std::size_t outside) {
      const bool common = i - first >= kCommon && !differ(std::min(values[at], values[inside]),
                                                          std::max(values[at], values[inside]));
      if (common || outside >= values.size()) return values[at];
      const double gap = double{values[outside]} - values[at];
      const auto [near, far] = std::pair(values[at] + gap / 8, values[at] + gap / 4);
      return roundest_between(std::min(near, far), std::max(near, far));
    };
    const std::size_t span = std::min(i - first, kCommon);
    column.lows.push_back(end_of(first, first + span, first - 1));
    column.highs.push_back(end_of(i, i - span, i + 1));
    column.means.push_back(
        static_cast<float>(std::exchange(sum, 0) / static_cast<double>(i + 1 - first)));
    first = i + 1;
  }
  return column;
}

}  // namespace

Bins::Bins(const Lines& values) : columns(values.rows()) {
  // In a wide table of few rows, a bin for each value would take most of the time.
  const Index bins = std::clamp<Index>(std::max(values.cols() / 8, 8192 / values.rows()), 32, 256);
  Matrix<std::uint8_t> of_columns(values.rows(), values.cols());
  parallel_for(values.rows(), [&](Index j) {
    const float* line = &values(j, 0);
    columns[j] = bins_of({line, line + values.cols()}, bins);
    const std::vector<float>& highs = columns[j].highs;
    for (Index i = 0; i < values.cols(); ++i)
      of_columns(j, i) = static_cast<std::uint8_t>(
          std::lower_bound(highs.begin(), highs.end(), line[i]) - highs.begin());
  });
  of_rows = of_columns.transpose();
}

void evaluate(const Tree& tree, const Lines& columns, Index first, View<float> out, Lines& gates) {
  const Index count = out.cols();
  if (gates.cols() < count) gates.setOnes(2 * kMostNodesInTree + 1, count);
  for (Index j = 0; j < out.rows(); ++j) {
    const auto [rule, centre, size] = tree[j];
    kernels().centred_rule(&columns(rule.column, first), &gates(rule.gate, 0),
                           {rule.start, rule.slope, centre, size}, &gates(2 * j + 1, 0),
                           &gates(2 * j + 2, 0), &out(j, 0), count);
  }
}

Found find_tree(const Bins& bins, const Likelihood::Slopes& slopes, Random& random) {
  return TreeSearch(bins, slopes, random).run();
}

}  // namespace elmcore
