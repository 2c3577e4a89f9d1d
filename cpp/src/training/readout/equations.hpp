// The normal equations of a readout, in either form. Sum is the type of their sums.
#pragma once

#include "solvers/dual_form.hpp"
#include "solvers/gram.hpp"
#include "training/readout/readout.hpp"

namespace elmcore::detail {

// Every method takes the features of the last `extend`.
template <class T>
class Equations {
 public:
  virtual ~Equations() = default;

  // Adds the sums of the nodes that these features have beyond the last ones.
  virtual void extend(const Chain<T>& features) = 0;
  // The scale of the rounding errors.
  virtual double mean_diagonal() const = 0;
  // False if alpha is too small. With `consume`, the factor takes the place of the sums.
  virtual bool factor(double alpha, bool consume) = 0;

  virtual LeftOut leave_out(const Chain<T>& features, const Sample<T>& sample) const = 0;

  // For each subject, residuals without it, of at least the rows that judge.
  virtual std::vector<Matrix<double>> leave_out_subjects(
      const Chain<T>& features, const std::vector<Absence>& subjects) const = 0;
  // The weights, and with `spread` more columns that sketch the inverse of the equations.
  virtual Matrix<T> solve(const Chain<T>& features, bool spread) const = 0;
  // It may spoil the factor.
  virtual void fill(WarmStart& state) = 0;

  RowVector<double> feature_mean, target_mean;
};

// These own no argument. `centre` is a guess at the means of all features to come.
template <class Sum, class T>
std::unique_ptr<Equations<T>> tall_equations(const Rows<T>& rows, const RowVector<double>& centre,
                                             const RowVector<double>& target_centre,
                                             Rounding rounding, double noise);
template <class Sum, class T>
std::unique_ptr<Equations<T>> wide_equations(const Rows<T>& rows, const RowSampler& sampler,
                                             bool spread);

template <class T>
HeldOut held_out_of(const LeftOut& left_out, const Sample<T>& sample) {
  const Matrix<double> targets = sample.targets.template cast<double>();
  return {targets - left_out.residuals, targets, sample.validation_weights,
          (left_out.slack.array().inverse() - 1).max(0) / sample.weights.array()};
}

// The rows of each.
RowGroups rows_of(const std::vector<Absence>& subjects);

// Puts the scores without these subjects in the place of those without single rows.
template <class T>
void judge_by(const std::vector<Absence>& subjects, const std::vector<Matrix<double>>& residuals,
              const Source<T>& targets, HeldOut& held) {
  std::vector<Index> places, rows;
  for (const Absence& subject : subjects) {
    places.insert(places.end(), subject.places.begin(), subject.places.end());
    std::copy_n(subject.rows.begin(), subject.places.size(), std::back_inserter(rows));
  }
  if (places.empty()) return;
  const Matrix<double> truth = targets.pick(rows).template cast<double>();
  const Vector<double> weights =
      std::exchange(held.weights, Vector<double>::Zero(held.weights.size()));
  for (std::size_t s = 0, i = 0; s < subjects.size(); ++s) {
    for (std::size_t j = 0; j < subjects[s].places.size(); ++j, ++i) {
      held.scores.row(places[i]) =
          truth.row(static_cast<Index>(i)) - residuals[s].row(static_cast<Index>(j));
      held.weights[places[i]] = weights[places[i]];
    }
  }
}

}  // namespace elmcore::detail
