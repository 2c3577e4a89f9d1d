#include "training/readout/readout.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>
#include <stdexcept>
#include <type_traits>

#include "solvers/online_ridge.hpp"
#include "training/readout/equations.hpp"
#include "training/readout/iterated_readout.hpp"
#include "training/rows/sums.hpp"

namespace elmcore {
namespace {

// The dual form could go on, but a wider layer is a slip of the finger rather than a model.
constexpr Index kMostDualNodes = 1'000'000;
constexpr Index kLeastProbeRows = 64, kProbeRows = 384;

// The rounding error of normal equations, as a share of their mean diagonal.
template <class T>
double gram_rounding(Index size) {
  return 4 * std::numeric_limits<T>::epsilon() * std::sqrt(static_cast<double>(size));
}

template <class T>
Chain<T> first_nodes(const Chain<T>& features, Index nodes) {
  std::vector<Index> first(nodes);
  std::iota(first.begin(), first.end(), 0);
  Chain<T> chain = features.without_last_layer();
  chain.add(features.layer(-1).chosen(first));
  return chain;
}

template <class T>
ReadoutMethod method_for(const Chain<T>& features, const Rows<T>& rows, const RowSampler& sampler,
                         const ReadoutOptions& options) {
  ReadoutProblem problem;
  problem.asked = options.solver;
  problem.single = std::is_same_v<T, float>;
  problem.rows = rows.x.rows;
  problem.nodes = features.outputs();
  problem.labels = options.labels;
  problem.iterated = options.only_state;
  problem.one_solve = options.may_iterate;
  problem.targets = rows.targets.cols();
  problem.distinct_rows = sampler.population();
  problem.remote = engine_for(rows.x)->remote();
  problem.ridge = options.ridge;
  return choose_readout(problem);
}

}  // namespace

template <class T>
double least_relative_alpha(Index size) {
  // Below 1e-8, even double would be sent on to slow orthogonal factors.
  return std::max(1e-8, gram_rounding<T>(size));
}

template <class T>
void require_readout_memory(Index rows, Index inputs, Index nodes, Index targets, const Table& x) {
  const auto width = static_cast<double>(nodes);
  const std::string what = "n_hidden=" + std::to_string(nodes);
  if (nodes > kMostDualNodes) {
    throw OutOfMemory(what + " needs " + format_bytes(sizeof(T) * width * width) +
                      " of memory for its normal equations; the most is " +
                      std::to_string(kMostDualNodes) + " nodes");
  }
  const auto lines =
      static_cast<double>(3 * inputs + 4 * targets + 2 * std::min(rows, block_lines(nodes)));
  engine_for<T>(x)->require_room(std::min(rows, nodes), std::max(rows, nodes),
                                 sizeof(T) * width * lines, what);
}

bool drowns_in_rounding(const Chain<float>& model) {
  // Of the targets' deviation. The least alpha that tuning allows keeps a model below it.
  constexpr float kMostNoise = 2e-3f;
  const Matrix<float>& weights = model.layer(-1).weights;
  const float length = weights.norm() / std::sqrt(static_cast<float>(weights.cols()));
  return length * std::numeric_limits<float>::epsilon() > kMostNoise;
}

template <class T>
Layer<T> layer_through(const Matrix<T>& weights, const RowVector<double>& feature_mean,
                       const RowVector<double>& target_mean) {
  const RowVector<double> intercept =
      target_mean - product<double>(feature_mean, weights.template cast<double>().eval());
  return {weights, intercept.cast<T>(), Activation::kIdentity};
}

template <class T>
ReadoutSolver<T>::ReadoutSolver(const Chain<T>& widest, const Rows<T>& rows,
                                const RowSampler& sampler, const ReadoutOptions& options)
    : ReadoutSolver(widest, rows, sampler, options, method_for(widest, rows, sampler, options)) {}

template <class T>
ReadoutSolver<T>::ReadoutSolver(const Chain<T>& widest, const Rows<T>& rows,
                                const RowSampler& sampler, const ReadoutOptions& options,
                                const ReadoutMethod& method)
    : widest_(widest),
      rows_(rows),
      sampler_(sampler),
      options_(options),
      method_(method),
      sample_(sampler.draw(rows, held_out_rows(sampler.population()))),
      subjects_(options.absent ? std::vector{*options.absent}
                               : absent_subjects(sampler, rows.weights, sample_.x.rows)) {
  Table probe = sample_.x;
  probe.rows = std::min(probe.rows, std::clamp(rows.x.rows / 8, kLeastProbeRows, kProbeRows));
  guess_ = output_moments(widest, probe, {sample_.weights.data()});
}

template <class T>
ReadoutSolver<T>::~ReadoutSolver() = default;

template <class T>
double ReadoutSolver<T>::guessed_diagonal(Index nodes) const {
  return guess_.variance.head(nodes).sum() * rows_.weights.total(rows_.x.rows) /
         static_cast<double>(std::min(rows_.x.rows, nodes));
}

template <class T>
double ReadoutSolver<T>::least_alpha(Index nodes) const {
  const Index size = std::min(sampler_.population(), nodes);
  return least_relative_alpha<T>(size) * guess_.variance.head(nodes).sum() *
         rows_.weights.total(rows_.x.rows) / static_cast<double>(size);
}

template <class T>
template <class Sum>
void ReadoutSolver<T>::extend(double noise) {
  const std::pair form(rows_.x.rows >= features().outputs(), sizeof(Sum));
  if (form != form_) equations_.reset();
  form_ = form;
  if (std::exchange(summed_, features().outputs()) == features().outputs() && equations_) return;
  if (!equations_ && form.first) {
    const TableSource<T> targets(Table::of(sample_.targets));
    equations_ = detail::tall_equations<Sum>(rows_, guess_.mean,
                                             column_moments(targets, {sample_.weights.data()}).mean,
                                             method_.rounding, noise);
  } else if (!equations_) {
    equations_ = detail::wide_equations<Sum>(rows_, sampler_, options_.spread);
  }
  equations_->extend(features());
}

template <class T>
const HeldOut& ReadoutSolver<T>::solve(Index nodes, double alpha, bool last) {
  narrowed_.reset();
  if (nodes < widest_.outputs()) narrowed_ = first_nodes(widest_, nodes);
  alpha_ = alpha;
  solved_ = false;
  const Index size = std::min(rows_.x.rows, nodes);
  if constexpr (std::is_same_v<T, float>) {
    const double least = method_.float_margin * gram_rounding<float>(size);
    // Sums in double serve any alpha, so they are never taken again in float.
    if (form_.second != sizeof(double) && guessed_diagonal(nodes) > 1e-20 &&
        alpha >= least * guessed_diagonal(nodes)) {
      const double noise = method_.noise_share * alpha / static_cast<double>(rows_.x.rows);
      // Sums that grow must round a node the same way in each pass.
      extend<float>(last && !equations_ ? std::min(noise, ReadoutMethod::kMostNoise) : 0);
      solved_ = equations_->factor(alpha, last);
    }
  }
  if (!solved_) {
    extend<double>(0);
    const double diagonal = equations_->mean_diagonal();
    const double least = ReadoutMethod::kSafeMargin * gram_rounding<double>(size) * diagonal;
    solved_ = diagonal > 1e-20 && alpha >= least;
    const double safe = std::max(alpha, diagonal > 1e-20 ? least : 1);
    if (!equations_->factor(solved_ ? alpha : safe, last && solved_))
      throw std::invalid_argument("the hidden layer overflowed: lower gain");
  }
  if (options_.only_state) return held_out_;
  const Index count = sample_.x.rows;
  held_out_ = detail::held_out_of(
      options_.absent
          ? LeftOut{Matrix<double>::Zero(count, rows_.targets.cols()), Vector<double>::Ones(count)}
          : equations_->leave_out(features(), sample_),
      sample_);
  detail::judge_by(subjects_, equations_->leave_out_subjects(features(), subjects_), rows_.targets,
                   held_out_);
  return held_out_;
}

template <class T>
Layer<T> ReadoutSolver<T>::refined_layer() const {
  const auto fit =
      engine_for<T>(rows_.x)->ridge_to({features(), equations_->feature_mean}, rows_.targets,
                                       equations_->target_mean, rows_.weights, alpha_);
  return layer_through(fit.weights, fit.centre, fit.target_centre);
}

template <class T>
Readout<T> ReadoutSolver<T>::take() {
  const Index targets = rows_.targets.cols();
  const Matrix<T> weights = equations_->solve(features(), options_.spread);
  const RowVector<double>& mean = equations_->feature_mean;
  Readout<T> readout{layer_through<T>(weights.leftCols(targets), mean, equations_->target_mean),
                     std::move(held_out_)};
  if (form_ == std::pair(true, sizeof(float)) && method_.rounding == Rounding::kAllowed)
    readout.solver = Solver::kRounded;
  if (options_.spread) {
    // One more output stands for the doubt in the intercept.
    Matrix<T> spread = Matrix<T>::Zero(weights.rows(), weights.cols() - targets + 1);
    spread.leftCols(spread.cols() - 1) = weights.rightCols(spread.cols() - 1);
    RowVector<double> at_mean = RowVector<double>::Zero(spread.cols());
    at_mean[spread.cols() - 1] = 1 / std::sqrt(rows_.weights.total(rows_.x.rows));
    readout.spread = layer_through(spread, mean, at_mean);
  }
  const bool resumable = options_.resumable && alpha_ >= OnlineRidge::kLeastAlpha;
  if (resumable && (solved_ || !form_.first || equations_->factor(alpha_, true))) {
    readout.warm_start.alpha = alpha_;
    equations_->fill(readout.warm_start);
  }
  if (!solved_) readout.layer = refined_layer();
  equations_.reset();
  if (!readout.layer.weights.allFinite() || !readout.layer.bias.allFinite())
    throw std::invalid_argument("the hidden layer overflowed: lower gain");
  return readout;
}

template <class T>
Readout<T> fit_readout(const Chain<T>& features, const Rows<T>& rows, const RowSampler& sampler,
                       double alpha, const ReadoutOptions& options) {
  const ReadoutMethod method = method_for(features, rows, sampler, options);
  if constexpr (std::is_same_v<T, float>) {
    if (method.iterations > 0) {
      auto readout = iterated_readout(features, rows, sampler, alpha, options.resumable, method);
      if (readout) return std::move(*readout);
    }
  }
  ReadoutSolver<T> solver(features, rows, sampler, options, method);
  solver.solve(features.outputs(), alpha, true);
  return solver.take();
}

#define ELMCORE_INSTANTIATE(T)                                                                \
  template double least_relative_alpha<T>(Index);                                             \
  template void require_readout_memory<T>(Index, Index, Index, Index, const Table&);          \
  template Layer<T> layer_through(const Matrix<T>&, const RowVector<double>&,                 \
                                  const RowVector<double>&);                                  \
  template Readout<T> fit_readout(const Chain<T>&, const Rows<T>&, const RowSampler&, double, \
                                  const ReadoutOptions&);                                     \
  template class ReadoutSolver<T>;
ELMCORE_INSTANTIATE(float)
ELMCORE_INSTANTIATE(double)
#undef ELMCORE_INSTANTIATE

}  // namespace elmcore
