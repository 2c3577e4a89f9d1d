#include "training/readout/equations.hpp"

#include <cmath>
#include <limits>
#include <utility>

#include "data/pager.hpp"
#include "solvers/leave_one_out.hpp"
#include "training/engine/engine.hpp"

namespace elmcore::detail {
namespace {

Table hold(WarmStart& state, const Pager::Page& page) {
  state.owner = page.owner;
  return page.rows;
}

// Z, for which Z Zᵀ is the identity on average. Fewer rows are the start of more.
template <class Sum>
Matrix<Sum> sketch(Index rows, std::uint64_t seed) {
  return bell_matrix<Sum>(rows, kSpreadWidth, Random(seed)) / std::sqrt(Sum(kSpreadWidth));
}

// Equations whose matrix lies where the rows' products are taken.
template <class Sum, class T>
class Placed : public Equations<T> {
 public:
  explicit Placed(const Rows<T>& rows)
      : rows_(rows), engine_(engine_for<T, Sum>(rows.x)), gram_(engine_->gram()) {}
  double mean_diagonal() const override { return diagonal_; }

 protected:
  Square<Sum>& square() const { return gram_->square(); }

  const Rows<T>& rows_;
  const std::unique_ptr<Engine<T, Sum>> engine_;
  std::unique_ptr<Gram<T, Sum>> gram_;
  double diagonal_ = 0;
};

// Centring must come before the sums, or it cancels in float. A guess at the means is enough for
// that: what it misses is small, and is taken out afterwards.
template <class Sum, class T>
class Tall final : public Placed<Sum, T> {
  using Base = Placed<Sum, T>;
  using Base::rows_, Base::engine_, Base::gram_, Base::diagonal_, Base::square;

 public:
  Tall(const Rows<T>& rows, const RowVector<double>& centre, const RowVector<double>& target_centre,
       Rounding rounding, double noise)
      : Base(rows),
        centre_(centre),
        target_centre_(target_centre),
        rounding_(rounding),
        noise_(noise),
        total_weight_(rows.weights.total(rows.x.rows)) {}

  void extend(const Chain<T>& features) override {
    const Index nodes = features.outputs(), targets = rows_.targets.cols();
    const Matrix<Sum> cross = gram_->add_columns(
        {features, centre_.head(nodes), &rows_.targets, target_centre_, rounding_, 0, noise_},
        rows_.weights);
    if (gram_->coarse()) to_refine_ = features;
    diagonal_ = square().trace() / static_cast<double>(nodes);
    const Sum total = cross(nodes, targets);
    sums_ = cross.col(targets).head(nodes);
    missed_ = sums_.transpose() / total;
    const RowVector<Sum> missed_target = cross.row(nodes).head(targets) / total;
    right_ = cross.topLeftCorner(nodes, targets) - sums_ * missed_target;
    const auto mean = [](const RowVector<double>& centre, const RowVector<Sum>& rest) {
      return (centre.cast<Sum>().template cast<double>() + rest.template cast<double>()).eval();
    };
    this->feature_mean = mean(centre_.head(nodes), missed_);
    this->target_mean = mean(target_centre_, missed_target);
  }

  bool factor(double alpha, bool consume) override {
    if (square().factor(sums_, -missed_.transpose(), alpha, consume)) {
      weights_ = square().inverse_times(right_);
      if (!to_refine_ || refine(alpha)) return true;
    }
    if (!to_refine_) return false;
    // Sums that are not coarse may serve, and on most GPUs they are far quicker than double ones.
    const Chain<T> features = std::move(*to_refine_);
    to_refine_.reset();
    gram_ = engine_->gram();
    rounding_ = Rounding::kNone;
    extend(features);
    return factor(alpha, consume);
  }

  LeftOut leave_out(const Chain<T>& features, const Sample<T>& sample) const override {
    const Matrix<double> found =
        gram_->scores_and_squares({features, this->feature_mean}, sample.x, weights_);
    LeftOut out{sample.targets.template cast<double>().rowwise() - this->target_mean,
                (1 - sample.weights.array() / total_weight_ -
                 sample.weights.array() * found.col(weights_.cols()).array())
                    .max(100.0 * std::numeric_limits<Sum>::epsilon())};
    out.residuals -= found.leftCols(weights_.cols());
    out.residuals.array().colwise() /= out.slack.array();
    return out;
  }

  std::vector<Matrix<double>> leave_out_subjects(
      const Chain<T>& features, const std::vector<Absence>& subjects) const override {
    // Few rows are solved for together, as each solve reads the whole factor.
    const auto run = static_cast<std::size_t>(block_lines(weights_.rows()));
    const auto is_large = [&](const Absence& subject) {
      return subject.rows.size() > static_cast<std::size_t>(std::max<Index>(weights_.rows(), 256));
    };
    std::vector<Matrix<double>> found;
    while (found.size() < subjects.size()) {
      std::vector<Index> rows;
      std::size_t end = found.size();
      for (; end < subjects.size() && rows.size() < run && !is_large(subjects[end]); ++end)
        rows.insert(rows.end(), subjects[end].rows.begin(), subjects[end].rows.end());
      if (rows.empty()) {
        found.push_back(without_large(features, subjects[end]));
        continue;
      }
      const Whitened all = whitened(features, rows);
      for (Index first = 0; found.size() < end; first += found.back().rows()) {
        const auto count = static_cast<Index>(subjects[found.size()].rows.size());
        const Matrix<double> errors = without_block(all.rows.middleRows(first, count),
                                                    all.residuals.middleRows(first, count));
        found.emplace_back(errors.array().colwise() / all.roots.segment(first, count).array());
      }
    }
    return found;
  }

  Matrix<T> solve(const Chain<T>&, bool spread) const override {
    if (!spread) return weights_.template cast<T>();
    const Index nodes = weights_.rows();
    Matrix<Sum> rows = Matrix<Sum>::Identity(std::min(nodes, kSpreadWidth), nodes);
    if (nodes > kSpreadWidth) rows = sketch<Sum>(nodes, 0).transpose();
    square().solve(rows, true);
    Matrix<T> both(nodes, weights_.cols() + rows.rows());
    both << weights_.template cast<T>(), rows.transpose().template cast<T>();
    return both;
  }

  void fill(WarmStart& state) override {
    state.lower = hold(state, gram_->take_factor());
    state.mean = this->feature_mean;
    state.total_weight = total_weight_;
  }

 private:
  // As without_block takes them.
  struct Whitened {
    Matrix<double> rows, residuals;
    Vector<double> roots;  // of the weights
  };

  Whitened whitened(const Chain<T>& features, const std::vector<Index>& rows) const {
    const Pager::Page page = copy_rows(rows_.x, rows);
    const ChainSource<T> narrow(features, page.rows);
    const Tail<Sum, T> hidden(narrow);
    Matrix<Sum> block = read_all(Centred<Sum>(hidden, this->feature_mean, {}), "a group of rows");
    Whitened found{allocate<double>(block.rows(), block.cols() + 1, "a group of rows"),
                   rows_.targets.pick(rows).template cast<double>().rowwise() - this->target_mean,
                   Vector<double>::NullaryExpr(
                       block.rows(), [&](Index i) { return std::sqrt(rows_.weights[rows[i]]); })};
    found.residuals -= product<Sum>(block, weights_).template cast<double>();
    square().solve(block, false);
    found.rows.col(0).setConstant(1 / std::sqrt(total_weight_));
    found.rows.rightCols(block.cols()) = block.template cast<double>();
    found.rows.array().colwise() *= found.roots.array();
    found.residuals.array().colwise() *= found.roots.array();
    return found;
  }

  // With more rows than nodes, it is cheaper to find how the solution moves without them.
  Matrix<double> without_large(const Chain<T>& features, const Absence& subject) const {
    const Index size = weights_.rows() + 1;
    const auto for_runs = [&](std::size_t count, const auto& visit) {
      const auto end = static_cast<Index>(count), step = block_lines(size);
      const auto rows = subject.rows.begin();
      for (Index first = 0; first < end; first += step)
        visit(first, whitened(features, {rows + first, rows + std::min(first + step, end)}));
    };
    Matrix<double> slack = allocate<double>(size, size, "leaving a group out");
    Matrix<double> pull = Matrix<double>::Zero(size, weights_.cols());
    slack.setIdentity();
    for_runs(subject.rows.size(), [&](Index, const Whitened& run) {
      multiply_lower<double>(run.rows.transpose(), run.rows, slack, Update::kSubtract);
      multiply<double>(run.rows.transpose(), run.residuals, pull, Update::kAdd);
    });
    const Matrix<double> move = through_slack(slack, pull);
    Matrix<double> found(subject.places.size(), move.cols());
    for_runs(subject.places.size(), [&](Index first, const Whitened& run) {
      found.middleRows(first, run.rows.rows()) =
          (run.residuals + product<double>(run.rows, move)).array().colwise() / run.roots.array();
    });
    return found;
  }

  // Corrects the solution of coarse sums with products in full precision. Returns whether that
  // settles.
  bool refine(double alpha) {
    constexpr int kMostSteps = 4;
    constexpr double kSettled = 1e-5;  // the squared change of the scores, over their variance
    for (int i = 0; i < kMostSteps; ++i) {
      const Matrix<Sum> residual =
          right_ - static_cast<Sum>(alpha) * weights_ -
          engine_->gram_times({*to_refine_, this->feature_mean}, weights_, rows_.weights);
      const Matrix<Sum> step = square().inverse_times(residual);
      weights_ += step;
      if (step.cwiseProduct(residual).sum() <= kSettled * weights_.cwiseProduct(right_).sum())
        return true;
    }
    return false;
  }

  const RowVector<double> centre_, target_centre_;
  Rounding rounding_;
  const double noise_, total_weight_;
  Matrix<Sum> right_, weights_;
  Vector<Sum> sums_;
  RowVector<Sum> missed_;
  std::optional<Chain<T>> to_refine_;  // the features, if their sums are coarse
};

// With A the centred features, (AᵀA + alpha)⁻¹ is the covariance of the solution for random targets
// and a random prior mean Z / √alpha. That sketches it without being of its size.
template <class Sum, class T>
class Wide final : public Placed<Sum, T> {
  using Base = Placed<Sum, T>;
  using Base::rows_, Base::engine_, Base::gram_, Base::diagonal_, Base::square;

 public:
  Wide(const Rows<T>& rows, const RowSampler& sampler, bool spread)
      : Base(rows), sampler_(sampler) {
    const Tail<Sum, T> targets(rows.targets);
    const Centred<Sum> centred(targets, column_moments(targets, rows.weights).mean, rows.weights);
    this->target_mean = centred.centre();
    targets_ = read_all(centred, "y");
    if (spread) sketched_.setZero(rows.x.rows, kSpreadWidth);
  }

  void extend(const Chain<T>& features) override {
    const Index known = this->feature_mean.size(), nodes = features.outputs();
    this->feature_mean.conservativeResize(nodes);
    const Matrix<Sum> prior = sketch<Sum>(sketched_.size() > 0 ? nodes : 0, 0);
    this->feature_mean.tail(nodes - known) =
        gram_->add_rows(features, known, rows_.weights,
                        prior.bottomRows(prior.size() > 0 ? nodes - known : 0), sketched_);
    diagonal_ = square().trace() / static_cast<double>(rows_.x.rows);
  }

  bool factor(double alpha, bool consume) override {
    alpha_ = alpha;
    factor_.emplace(square(), rows_.x.rows, rows_.weights, alpha, consume);
    if (factor_->usable()) duals_ = factor_->solve(targets_);
    return factor_->usable();
  }

  LeftOut leave_out(const Chain<T>&, const Sample<T>& sample) const override {
    return factor_->leave_out(sampler_.groups(sample.x.rows), duals_);
  }

  std::vector<Matrix<double>> leave_out_subjects(
      const Chain<T>&, const std::vector<Absence>& subjects) const override {
    return factor_->leave_out_blocks(rows_of(subjects), duals_);
  }

  Matrix<T> solve(const Chain<T>& features, bool spread) const override {
    const auto prior_scale = static_cast<Sum>(1 / std::sqrt(alpha_));
    Matrix<Sum> duals(duals_.rows(), duals_.cols() + (spread ? kSpreadWidth : 0));
    Matrix<Sum> weights = Matrix<Sum>::Zero(features.outputs(), duals.cols());
    duals.leftCols(duals_.cols()) = duals_;
    if (spread) {
      const Matrix<Sum> misfit = sketch<Sum>(duals.rows(), 1) - prior_scale * sketched_;
      duals.rightCols(kSpreadWidth) = factor_->solve(misfit);
      weights.rightCols(kSpreadWidth) = prior_scale * sketch<Sum>(weights.rows(), 0);
    }
    engine_->add_transposed_times({features, this->feature_mean}, std::move(duals), rows_.weights,
                                  weights);
    return weights.template cast<T>();
  }

  void fill(WarmStart& state) override {
    Matrix<double> x = read_all(TableSource<double>(rows_.x), "X");
    state.weights = rows_.weights.copy(x.rows());
    for (Index i = 0; i < x.rows(); ++i) {
      if (rows_.weights[i] == 0) x.row(i).setZero();
    }
    state.x = hold(state, page_of(std::move(x)));
  }

 private:
  const RowSampler& sampler_;
  Matrix<Sum> targets_, sketched_, duals_;
  std::optional<DualFactor<Sum>> factor_;
  double alpha_ = 0;
};

}  // namespace

RowGroups rows_of(const std::vector<Absence>& subjects) {
  RowGroups rows;
  for (const Absence& subject : subjects) rows.push_back(subject.rows);
  return rows;
}

template <class Sum, class T>
std::unique_ptr<Equations<T>> tall_equations(const Rows<T>& rows, const RowVector<double>& centre,
                                             const RowVector<double>& target_centre,
                                             Rounding rounding, double noise) {
  return std::make_unique<Tall<Sum, T>>(rows, centre, target_centre, rounding, noise);
}

template <class Sum, class T>
std::unique_ptr<Equations<T>> wide_equations(const Rows<T>& rows, const RowSampler& sampler,
                                             bool spread) {
  return std::make_unique<Wide<Sum, T>>(rows, sampler, spread);
}

#define ELMCORE_INSTANTIATE(Sum, T)                                                             \
  template std::unique_ptr<Equations<T>> tall_equations<Sum>(                                   \
      const Rows<T>&, const RowVector<double>&, const RowVector<double>&, Rounding, double);    \
  template std::unique_ptr<Equations<T>> wide_equations<Sum>(const Rows<T>&, const RowSampler&, \
                                                             bool);
ELMCORE_INSTANTIATE(float, float)
ELMCORE_INSTANTIATE(double, float)
ELMCORE_INSTANTIATE(double, double)
#undef ELMCORE_INSTANTIATE

}  // namespace elmcore::detail
