#include "training/rows/copies.hpp"

#include <algorithm>
#include <cmath>
#include <map>
#include <numeric>
#include <unordered_map>
#include <utility>

#include "data/pager.hpp"
#include "data/random.hpp"
#include "platform/monitor.hpp"

namespace elmcore::detail {
namespace {

constexpr std::size_t kDiscreteRepeats = 5;
constexpr Index kProjections = 4;
constexpr std::size_t kRowsPrintedAtOnce = 16384;

std::vector<std::uint64_t> fingerprints(const Table& x, const std::vector<Index>& rows) {
  std::vector<std::uint64_t> prints(rows.size());
  if (x.sparse()) {
    const auto [starts, cols, values] = x.nonzeros;
    for (std::size_t i = 0; i < rows.size(); ++i) {
      for (auto k = starts[rows[i]]; k < starts[rows[i] + 1]; ++k)
        prints[i] += fingerprint_of(cols[k], values[k]);
    }
    return prints;
  }
  for_picked_rows(x, rows, [&](Index i, const Matrix<double>& values) {
    prints[i] = kernels().fingerprint(values.data(), values.size());
  });
  return prints;
}

std::vector<Index> first_members(const RowGroups& groups) {
  std::vector<Index> firsts;
  for (const std::vector<Index>& group : groups) firsts.push_back(group.front());
  return firsts;
}

// Mere copies have equal targets too.
bool targets_vary_within(const Table& y, const RowGroups& groups) {
  std::vector<Index> members;
  for (const auto& group : groups) members.insert(members.end(), group.begin(), group.end());
  const std::vector<std::uint64_t> prints = fingerprints(y, members);
  std::size_t varying = 0;
  auto first = prints.begin();
  for (const std::vector<Index>& group : groups) {
    const auto end = first + static_cast<std::ptrdiff_t>(group.size());
    varying += std::adjacent_find(first, end, std::not_equal_to<>()) != end;
    first = end;
  }
  return 4 * varying > groups.size();
}

// If the columns' entropies add up to little more than the rows', most combinations are present.
// One-hot columns count more than their due, hence the slack. One column of many values is no grid.
bool fills_its_space(const Table& x, const RowGroups& groups) {
  constexpr std::size_t kFewValues = 32;
  const auto count = static_cast<double>(groups.size());
  const Pager::Page page = copy_rows(x, first_members(groups));
  Matrix<double> column(page.rows.rows, 1);
  double room = 1.5 * std::log(count) + 1;
  for (Index j = 0; j < x.cols && room >= 0; ++j) {
    page.rows.read<double>(0, j, column);
    std::map<double, double> shares;
    for (double value : column.col(0)) shares[value] += 1 / count;
    if (shares.size() > std::max(kFewValues, groups.size() / 2)) return false;
    for (const auto& [value, share] : shares) room += share * std::log(share);
  }
  return room >= 0;
}

// A few random projections of the scaled rows stand for them.
Matrix<double> projected(const Table& x, const Scaling& scaling, const std::vector<Index>& rows) {
  const auto varying = static_cast<double>((scaling.scale.array() != 0).count());
  Matrix<double> directions =
      bell_matrix<double>(kProjections, x.cols, Random(0)) / std::sqrt(std::max(varying, 1.0));
  directions *= scaling.scale.asDiagonal();
  Matrix<double> points = Matrix<double>::Zero(static_cast<Index>(rows.size()), kProjections);
  if (x.sparse()) {
    const auto [starts, cols, values] = x.nonzeros;
    for (Index i = 0; i < points.rows(); ++i) {
      for (auto k = starts[rows[i]]; k < starts[rows[i] + 1]; ++k)
        points.row(i) += values[k] * directions.col(cols[k]);
    }
    return points;
  }
  for_picked_rows(x, rows, [&](Index i, const Matrix<double>& values) {
    for (Index k = 0; k < kProjections; ++k)
      points(i, k) = (values.row(0) - scaling.offset).dot(directions.row(k));
  });
  return points;
}

// For each point, the one that it joins: the last before it in `order` that leads and is near.
struct Clusters {
  std::vector<Index> leader_of, leaders;

  Clusters(const Matrix<double>& points, const std::vector<Index>& order, double radius)
      : leader_of(order.size()) {
    constexpr std::size_t kMostTried = 64;
    for (Index i : order) {
      leader_of[i] = i;
      for (std::size_t back = 1; back <= std::min(leaders.size(), kMostTried); ++back) {
        const Index other = leaders[leaders.size() - back];
        if (points(i, 0) - points(other, 0) > radius) break;
        const auto gap =
            points.row(i).head<kProjections>() - points.row(other).head<kProjections>();
        if (gap.cwiseAbs().maxCoeff() > radius) continue;
        leader_of[i] = other;
        break;
      }
      if (leader_of[i] == i) leaders.push_back(i);
    }
  }

  double count() const { return static_cast<double>(leaders.size()); }
};

}  // namespace

RowGroups equal_rows(const Table& x, const std::vector<Index>& rows) {
  const std::vector<std::uint64_t> prints = fingerprints(x, rows);
  std::unordered_map<std::uint64_t, std::size_t> group_of(rows.size());
  RowGroups groups;
  groups.reserve(rows.size());
  for (std::size_t i = 0; i < rows.size(); ++i) {
    const auto [entry, is_new] = group_of.emplace(prints[i], groups.size());
    if (is_new) groups.emplace_back();
    groups[entry->second].push_back(rows[i]);
  }
  return groups;
}

bool is_discrete(const Table& x, const Table& y, const RowGroups& groups) {
  constexpr std::size_t kFewRows = 16;
  std::size_t rows = 0;
  for (const std::vector<Index>& group : groups) rows += group.size();
  return rows >= kDiscreteRepeats * groups.size() &&
         (groups.size() <= kFewRows || targets_vary_within(y, groups) ||
          fills_its_space(x, groups));
}

// Rows that merely lie close together, as along a curve, form fewer clusters with every larger
// radius. Copies leave a tenfold step in which the number stays.
void join_near_copies(const Table& x, const Scaling& scaling, RowGroups& groups) {
  const Matrix<double> points = projected(x, scaling, first_members(groups));
  std::vector<Index> order(groups.size());
  std::iota(order.begin(), order.end(), 0);
  std::sort(order.begin(), order.end(),
            [&](Index a, Index b) { return points(a, 0) < points(b, 0); });
  const double many = 0.95 * static_cast<double>(groups.size());
  double coarse = Clusters(points, order, 3e-2).count();
  for (double radius : {3e-3, 3e-4, 3e-5, 3e-6}) {
    if (coarse > many) return;
    const Clusters fine(points, order, radius);
    const double before = std::exchange(coarse, fine.count());
    if (fine.count() > many || fine.count() > 1.1 * before) continue;
    std::vector<Index> place(groups.size(), -1);
    RowGroups joined;
    for (std::size_t i = 0; i < groups.size(); ++i) {
      Index& to = place[fine.leader_of[i]];
      if (to < 0) {
        to = static_cast<Index>(joined.size());
        joined.emplace_back();
      }
      joined[to].insert(joined[to].end(), groups[i].begin(), groups[i].end());
    }
    groups = std::move(joined);
    return;
  }
}

void add_all_copies(const Table& x, Weights weights, RowGroups& groups) {
  const std::vector<std::uint64_t> wanted = fingerprints(x, first_members(groups));
  std::unordered_map<std::uint64_t, std::vector<Index>*> group_of;
  for (std::size_t i = 0; i < groups.size(); ++i) {
    group_of[wanted[i]] = &groups[i];
    groups[i].resize(1);
  }
  for (Index row = 0; row < x.rows; checkpoint()) {
    std::vector<Index> batch;
    for (; row < x.rows && batch.size() < kRowsPrintedAtOnce; ++row) {
      if (weights[row] > 0) batch.push_back(row);
    }
    const std::vector<std::uint64_t> prints = fingerprints(x, batch);
    for (std::size_t i = 0; i < batch.size(); ++i) {
      const auto found = group_of.find(prints[i]);
      if (found != group_of.end() && found->second->front() != batch[i])
        found->second->push_back(batch[i]);
    }
  }
}

}  // namespace elmcore::detail
