// Which rows judge a model, and which must then stay away from it: they, their copies, and all rows
// of their subjects. Whatever has held-out scores gets its rows here.
//
// Judges are places among the first rows of the sampler, so that the held-out scores of two models
// can be compared row by row. A place that does not judge has a weight of 0.
#pragma once

#include <vector>

#include "training/rows/rows.hpp"

namespace elmcore {

// The places that judge a fit on this many rows.
Index held_out_rows(Index population);

// Rows that are left out together.
struct Absence {
  std::vector<Index> places;  // that judge
  std::vector<Index> rows;    // of the table: one for each of those, and then the others
};

// For a model that can leave each out in turn, in closed form. It is empty if rows have no
// subjects; each of the `count` places is then left out with its copies.
std::vector<Absence> absent_subjects(const RowSampler& sampler, Weights weights, Index count);

// For any other model: at most about a fifth of the rows, and of those of rare classes.
struct Split {
  Split(const RowSampler& sampler, Weights weights);

  // The weights of the rows that the model may see.
  Vector<double> kept(Weights weights, Index rows) const;

  Absence absent;
  Vector<double> factors;  // on the validation weights of the first places
};

// The places of positive weight, by subject. It is empty unless they have at least two.
RowGroups judges_by_subject(const RowSampler& sampler, const Vector<double>& weights);

// How many independent rows these held-out errors are worth, given that those of a subject may be
// alike (Kish's design effect).
double independent_judges(const Matrix<double>& errors, const Vector<double>& weights,
                          const RowGroups& subjects);

// The places of a sample, in up to `count` folds. Its units are dealt out in the order of the first
// of their `ranks`, which every place has.
RowGroups deal_into_folds(RowGroups subjects, const std::vector<Index>& ranks, std::size_t count);

// Judges that chose among models think too well of the one they chose. This lets the others choose
// for each, from the losses that all have found (Tsamardinos, Greasidou and Borboudakis, 2018).
// It is for real targets: the scores of classes differ in scale between models.
class ChoiceByOthers {
 public:
  // A model's held-out errors, and each place's share of its loss.
  void offer(const Matrix<double>& errors, const Vector<double>& losses, const RowGroups& subjects);

  // The optimism of choosing by all.
  double optimism(const Vector<double>& weights) const;

 private:
  Matrix<double> by_all_, by_others_;
  Vector<double> least_of_others_;
  double least_ = 0;
};

// The factor, at least 1, by which `flattered` errors fall short of `honest` ones.
double optimism_of(const Matrix<double>& flattered, const Matrix<double>& honest,
                   const Vector<double>& weights);

}  // namespace elmcore
