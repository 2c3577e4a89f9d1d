#include "training/rows/judges.hpp"

#include <algorithm>
#include <cmath>
#include <map>
#include <numeric>
#include <unordered_map>
#include <unordered_set>

namespace elmcore {
namespace {

constexpr Index kRowsForEachHeld = 5;

// Those of the first places that may judge, in the order in which they occur.
std::vector<Absence> subjects_among(const RowSampler& sampler, Weights weights, Index count) {
  const RowGroups copies = sampler.groups(count);
  std::vector<Absence> subjects;
  std::unordered_map<std::int64_t, std::size_t> number_of;
  for (Index place = 0; place < count; ++place) {
    const std::int64_t subject = sampler.subject_of(copies[place].front());
    if (subject < 0) continue;
    const auto [entry, is_new] = number_of.emplace(subject, subjects.size());
    if (is_new) subjects.emplace_back();
    subjects[entry->second].places.push_back(place);
    subjects[entry->second].rows.push_back(copies[place].front());
  }
  std::unordered_set<Index> listed;
  for (Absence& subject : subjects) {
    const std::int64_t own = sampler.subject_of(subject.rows.front());
    for (const Index place : subject.places) {
      listed.insert(copies[place].front());
      for (const Index row : copies[place]) {
        if (sampler.subject_of(row) != own) subject.rows.push_back(row);
      }
    }
  }
  for (Index row = 0; row < sampler.table_rows(); ++row) {
    if (weights[row] == 0 || listed.count(row) > 0) continue;
    const auto entry = number_of.find(sampler.subject_of(row));
    if (entry != number_of.end()) subjects[entry->second].rows.push_back(row);
  }
  // Where copies tie a subject to all others, nothing would be left to fit.
  Index present = 0;
  for (Index row = 0; row < sampler.table_rows(); ++row) present += weights[row] > 0;
  const auto is_all = [&](const Absence& each) {
    return static_cast<Index>(each.rows.size()) >= present;
  };
  subjects.erase(std::remove_if(subjects.begin(), subjects.end(), is_all), subjects.end());
  return subjects;
}

}  // namespace

// Each costs as much as a row of the fit does, or twice that beside a fixed-point sum.
Index held_out_rows(Index population) { return std::clamp<Index>(population / 24, 1000, 4000); }

std::vector<Absence> absent_subjects(const RowSampler& sampler, Weights weights, Index count) {
  if (sampler.subjects() == 0) return {};
  constexpr std::size_t kFewestSubjects = 10;
  std::vector<Absence> subjects = subjects_among(sampler, weights, count);
  Index room = std::max<Index>(8192, sampler.population() / 4);
  std::size_t taken = 0;
  while (taken < subjects.size() && (room > 0 || taken < kFewestSubjects))
    room -= static_cast<Index>(subjects[taken++].rows.size());
  subjects.resize(taken);
  return subjects;
}

Split::Split(const RowSampler& sampler, Weights weights) {
  const Index population = sampler.population();
  const Index most = std::min(held_out_rows(population), sampler.distinct());
  const Index share = std::max<Index>(population / kRowsForEachHeld, 1);
  const std::vector<Absence> subjects = absent_subjects(sampler, weights, most);
  std::vector<Index> others;
  if (!subjects.empty()) {
    factors.setZero(most);
    for (std::size_t i = 0; i < subjects.size(); ++i) {
      const auto& [places, rows] = subjects[i];
      const auto held = static_cast<Index>(absent.rows.size() + others.size() + rows.size());
      if (i > 0 && held > share) break;
      const auto rest = rows.begin() + static_cast<Index>(places.size());
      absent.places.insert(absent.places.end(), places.begin(), places.end());
      absent.rows.insert(absent.rows.end(), rows.begin(), rest);
      others.insert(others.end(), rest, rows.end());
    }
    factors(absent.places).setOnes();
  } else {
    // A sample has more than its share of rare rows, and may have them all.
    const RowGroups copies = sampler.groups(std::min(most, share));
    factors.setOnes(static_cast<Index>(copies.size()));
    const Index room = std::llround(sampler.rare_rows() / kRowsForEachHeld);
    std::vector<Index> rare;
    for (Index place = 0; place < factors.size(); ++place) {
      if (sampler.is_rare(place)) rare.push_back(place);
      if (sampler.is_rare(place) && static_cast<Index>(rare.size()) > room) continue;
      absent.places.push_back(place);
      absent.rows.push_back(copies[place].front());
      others.insert(others.end(), copies[place].begin() + 1, copies[place].end());
    }
    for (Index i = 0, drawn = static_cast<Index>(rare.size()); drawn > room && i < drawn; ++i)
      factors[rare[i]] = i < room ? static_cast<double>(drawn) / static_cast<double>(room) : 0;
  }
  absent.rows.insert(absent.rows.end(), others.begin(), others.end());
}

Vector<double> Split::kept(Weights weights, Index rows) const {
  Vector<double> found = weights.copy(rows);
  found(absent.rows).setZero();
  return found.isZero(0) ? weights.copy(rows) : found;
}

RowGroups judges_by_subject(const RowSampler& sampler, const Vector<double>& weights) {
  if (sampler.subjects() == 0) return {};
  const RowGroups copies = sampler.groups(weights.size());
  std::map<std::int64_t, std::vector<Index>> places;
  for (Index place = 0; place < weights.size(); ++place) {
    if (weights[place] > 0) places[sampler.subject_of(copies[place].front())].push_back(place);
  }
  RowGroups found;
  for (auto& [subject, own] : places) found.push_back(std::move(own));
  return found.size() > 1 ? found : RowGroups();
}

double independent_judges(const Matrix<double>& errors, const Vector<double>& weights,
                          const RowGroups& subjects) {
  const Vector<double> shares = weights / weights.sum();
  const Matrix<double> weighted = shares.asDiagonal() * errors;
  const double alone = weighted.squaredNorm();
  double together = 0, most = 0;
  for (const std::vector<Index>& places : subjects) {
    together += weighted(places, Eigen::indexing::all).colwise().sum().squaredNorm();
    most += std::pow(shares(places).sum(), 2);
  }
  const double least = shares.squaredNorm();
  return 1 / (together > alone ? std::min(least * together / alone, most) : least);
}

RowGroups deal_into_folds(RowGroups subjects, const std::vector<Index>& ranks, std::size_t count) {
  const auto before = [&](Index a, Index b) { return ranks[a] < ranks[b]; };
  RowGroups units = std::move(subjects);
  if (units.empty()) {
    for (Index i = 0; i < static_cast<Index>(ranks.size()); ++i) units.push_back({i});
  }
  for (std::vector<Index>& unit : units) std::sort(unit.begin(), unit.end(), before);
  std::sort(units.begin(), units.end(),
            [&](const auto& a, const auto& b) { return before(a[0], b[0]); });
  RowGroups folds(std::min(count, units.size()));
  for (const std::vector<Index>& unit : units) {
    auto& least = *std::min_element(folds.begin(), folds.end(), [](const auto& a, const auto& b) {
      return a.size() < b.size();
    });
    least.insert(least.end(), unit.begin(), unit.end());
  }
  return folds;
}

void ChoiceByOthers::offer(const Matrix<double>& errors, const Vector<double>& losses,
                           const RowGroups& subjects) {
  const double total = losses.sum();
  if (!std::isfinite(total)) return;
  Vector<double> of_others = total - losses.array();
  for (const std::vector<Index>& places : subjects)
    of_others(places).setConstant(total - losses(places).sum());
  if (by_all_.size() == 0) {
    by_all_ = by_others_ = errors;
    least_of_others_ = of_others;
    least_ = total;
  }
  // By a margin, so that rounding does not decide between equals.
  constexpr double kMargin = 1 - 1e-3;
  if (total < kMargin * least_) {
    by_all_ = errors;
    least_ = total;
  }
  for (Index i = 0; i < errors.rows(); ++i) {
    if (!(of_others[i] < kMargin * least_of_others_[i])) continue;
    by_others_.row(i) = errors.row(i);
    least_of_others_[i] = of_others[i];
  }
}

double ChoiceByOthers::optimism(const Vector<double>& weights) const {
  return by_all_.size() > 0 ? optimism_of(by_all_, by_others_, weights) : 1;
}

double optimism_of(const Matrix<double>& flattered, const Matrix<double>& honest,
                   const Vector<double>& weights) {
  constexpr double kMost = 3;
  const double along = flattered.cwiseProduct(honest).rowwise().sum().dot(weights);
  const double square = flattered.rowwise().squaredNorm().dot(weights);
  return along > square && square > 0 ? std::min(along / square, kMost) : 1;
}

}  // namespace elmcore
