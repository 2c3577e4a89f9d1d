// The training rows, and samples of them.
#pragma once

#include <optional>
#include <vector>

#include "data/random.hpp"
#include "data/table.hpp"
#include "training/rows/targets.hpp"

namespace elmcore {

// Owns nothing.
template <class T>
struct Rows {
  Table x;
  const Source<T>& targets;
  Weights weights;
};

// A caller's weights over their mean, so that T can hold their sums. They must be finite, none
// negative and not all zero. `weights` may be null.
class UnitWeights {
 public:
  UnitWeights(const double* weights, Index rows);
  Weights view() const { return {values_.size() ? values_.data() : nullptr}; }
  double divisor() const { return divisor_; }
  // The penalty that goes with these weights as `given` goes with the caller's.
  std::optional<double> alpha(std::optional<double> given) const;

 private:
  Vector<double> values_;
  double divisor_ = 1;
};

using RowGroups = std::vector<std::vector<Index>>;

// A copy of some rows. All have positive weight.
template <class T>
struct Sample {
  Table x;
  std::shared_ptr<const void> owner;  // of x
  Matrix<T> targets;
  Vector<double> weights;  // in the fit
  // What each row counts for when a model is judged. No row outweighs all others, and those of
  // rare classes count for as much less as they were drawn more often.
  Vector<double> validation_weights;
  RowGroups subjects;          // places in the sample; empty if the rows have none
  Vector<double> judges = {};  // unless empty, 1 for each row that may judge the tuning, else 0

  Vector<double> among_judges(const Vector<double>& shares) const {
    return judges.size() > 0 && judges.dot(shares) > 0 ? judges.cwiseProduct(shares) : shares;
  }
};

// Draws rows at random, merging those with the same x into one of their total weight and mean
// target. So a copy of a left-out row cannot give it away, and a weight of 2 acts as two rows.
// Where the data are discrete, and a new row will be a repeat too, none are merged. Rare classes
// get a quarter of the places while their rows last.
class RowSampler {
 public:
  // With a `scaling`, rows that are equal but for rounding are merged too.
  RowSampler(const Table& x, const Targets& y, Weights weights, Random random,
             const Scaling* scaling = nullptr, Index most_rows = kMostRows);

  // Rows of positive weight in the whole table. Merged ones count once; in a large table, about so.
  Index population() const { return population_; }
  // The most rows that a sample can have.
  Index distinct() const { return static_cast<Index>(groups_.size()); }
  // The subjects among the rows of positive weight, or 0 if rows have none.
  Index subjects() const { return subject_count_; }
  std::int64_t subject_of(Index row) const { return subject_of_[row]; }

  Index table_rows() const { return table_rows_; }

  // Whether a place of a sample holds a row of a rare class, and how many the population has.
  bool is_rare(Index place) const { return !rare_.empty() && rare_[place]; }
  double rare_rows() const { return rare_share_ * static_cast<double>(population_); }

  // If there is less to learn from than the rows suggest, because they have subjects or few are of
  // the classes that matter: the share of those that this sample has. Otherwise 0.
  template <class T>
  double share_of_evidence(const Sample<T>& sample) const {
    const auto drawn = static_cast<double>(sample.subjects.size());
    return drawn > 0 ? drawn / static_cast<double>(subject_count_) : share_of_rare(sample.x.rows);
  }

  // At most `count` rows. A smaller sample is the start of a larger one.
  template <class T>
  Sample<T> draw(const Rows<T>& rows, Index count) const;
  // The same, with weights that make it a small copy of the whole problem.
  template <class T>
  Sample<T> miniature(const Rows<T>& rows, Index count) const;

  // For each of the first `count` rows of a sample, the rows of the table that it stands for.
  RowGroups groups(Index count) const { return {groups_.begin(), groups_.begin() + count}; }

  // The weights, of which no row with its copies outweighs all others. Empty if that is so already.
  Vector<double> tempered(Weights weights, Index rows) const;

  static constexpr Index kMostRows = 16384;  // in a sample, unless more are asked for

 private:
  double share_of_rare(Index count) const;
  Vector<double> importance(Index count) const;

  RowGroups groups_;
  std::vector<bool> rare_;  // for each group; empty if no class is
  double rare_share_ = 0;   // of the population
  bool mostly_one_class_ = false;
  double heaviest_;  // the most validation weight that a group has
  const std::int64_t* subject_of_;
  Index table_rows_, population_ = 0, subject_count_ = 0;
};

}  // namespace elmcore
