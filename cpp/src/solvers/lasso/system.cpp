#include "solvers/lasso/system.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <utility>

#include "platform/threads.hpp"
#include "solvers/fista_iteration.hpp"
#include "solvers/fista_tolerance.hpp"
#include "solvers/gram.hpp"
#include "solvers/lasso/path.hpp"

namespace elmcore::detail {
namespace {

constexpr double kLargestPenalty = std::numeric_limits<double>::max();

Index tied_targets(const LassoOptions& options, Index targets) {
  return !options.groups ? 1 : options.tied > 0 ? options.tied : targets;
}

// Whether to form all of AᵀA at once, which then serves every target and penalty with no further
// pass over A. Working sets form only the part that they need.
bool wants_whole_gram(const LinearMap& a, Index targets, const LassoOptions& options, bool plain) {
  constexpr double kMostCopied = 1 << 27;  // numbers
  if (!a.source() || a.cols > 2 * a.rows) return false;
  const auto solves = static_cast<Index>(std::min<std::size_t>(options.l1s.size(), 16)) * targets /
                      tied_targets(options, targets);
  if (a.sparse) {
    const Index entries = a.sparse->entries();
    return solves > 1 && a.cols * a.cols <= std::min<Index>(solves, 10) * entries &&
           entries <= 20 * solves * a.rows;
  }
  const bool costly_copy =
      a.needs_copy() && static_cast<double>(a.rows) * static_cast<double>(a.cols) > kMostCopied;
  // For one solve, the first pass shows whether the whole of it will pay.
  return plain || costly_copy ||
         a.cols <= (solves == 1 && targets == 1 && a.held ? 16 : 128 * solves) ||
         (options.l1s.back() == 0 && !options.positive);
}

RowVector<double> squares_of(const Source<double>& b) {
  RowVector<double> squares = RowVector<double>::Zero(b.cols());
  for_row_blocks(b, [&](Index, View<double> block) {
    if (block.cols() == 1) squares[0] += block.col(0).squaredNorm();
    for (Index i = 0; block.cols() > 1 && i < block.rows(); ++i)
      squares += block.row(i).cwiseAbs2();
  });
  return squares;
}

// The squared residual of each column of x, which is for the target of that number.
RowVector<double> misfits_of_rows(const LinearMap& a, const Source<double>& b,
                                  const Matrix<double>& x, const std::vector<Index>& targets) {
  RowVector<double> squares = RowVector<double>::Zero(x.cols());
  Matrix<double> right;
  if (a.sparse) {
    right = read_all(b, "B").transpose();
    for (Index k = 0; k < x.cols(); ++k)
      squares[k] = (a.times(x.col(k).transpose()) - right.row(targets[k])).squaredNorm();
    return squares;
  }
  for_row_operands(*a.source(), [&](Index row, Operand<double> block) {
    right.resize(block.rows, b.cols());
    b.read(row, 0, right);
    const Matrix<double> fitted = product<double>(block, x);
    for (Index i = 0; i < block.rows; ++i) {
      for (Index k = 0; k < x.cols(); ++k)
        squares[k] += std::pow(fitted(i, k) - right(i, targets[k]), 2);
    }
  });
  return squares;
}

// What the targets' threads leave, in the problem's own scale.
class Answers {
 public:
  Answers(const LassoProblem& problem, Index count, Index targets)
      : problem_(problem),
        targets_(targets),
        parts_(count * targets),
        x(allocate<double>(count, problem.a.cols * targets, "the solutions")) {
    parallel_ranges(count, x.cols(),
                    [&](Index first, Index some) { x.middleRows(first, some).setZero(); });
  }

  void take(const Solved& solved) {
    for (Index v = 0; v < solved.z.rows(); ++v) {
      for (Index i = 0; i < solved.z.cols(); ++i) {
        const Index j = solved.columns[i];
        if (solved.z(v, i) != 0)
          x(solved.place, j * targets_ + solved.first_target + v) =
              solved.z(v, i) * problem_.penalty.scales[j];
      }
    }
    const double size = problem_.squares.segment(solved.first_target, solved.z.rows()).sum() +
                        solved.z.squaredNorm();
    parts_[solved.place * targets_ + solved.first_target] = {
        solved.point, solved.misfit, solved.z.rows(), (solved.z.array() != 0).count(),
        solved.from_gram && !(size < 1000 * solved.misfit)};
  }

  // A misfit from the Gram matrix has few digits if the fit is close. Those are taken from the
  // rows.
  void mend_objectives(const Source<double>& b, const std::vector<double>& l2s) {
    std::vector<Index> places, targets;
    for (Index at = 0; at < static_cast<Index>(parts_.size()); ++at) {
      for (Index v = 0; parts_[at].cancels && v < parts_[at].targets; ++v) {
        places.push_back(at);
        targets.push_back(at % targets_ + v);
      }
    }
    if (places.empty()) return;
    Matrix<double> some =
        allocate<double>(problem_.a.cols, static_cast<Index>(places.size()), "the solutions");
    for (Index k = 0; k < some.cols(); ++k) {
      for (Index j = 0; j < some.rows(); ++j)
        some(j, k) = x(places[k] / targets_, j * targets_ + targets[k]);
    }
    const RowVector<double> misfits = misfits_of_rows(problem_.a, b, some, targets);
    for (Index k = 0; k < some.cols(); ++k) {
      Part& part = parts_[places[k]];
      if (std::exchange(part.cancels, false)) part.misfit = 0;
      part.misfit += misfits[k] + l2s[places[k] / targets_] * some.col(k).squaredNorm();
    }
  }

  // Of all targets together. `dense` tells whether one uses more columns than there are rows.
  LassoPoint point(Index place, bool& dense, double* gaps, double* iterations) const {
    LassoPoint sum;
    dense = false;
    for (Index v = 0; v < targets_; v += parts_[place * targets_ + v].targets) {
      const Part& part = parts_[place * targets_ + v];
      sum = {0,
             sum.objective + part.misfit / 2 + part.point.objective,
             sum.gap + part.point.gap,
             std::max(sum.residual, part.point.residual),
             part.point.tolerance,
             std::max(sum.strongest, part.point.strongest),
             std::max(sum.iterations, part.point.iterations),
             sum.converged && part.point.converged};
      dense = dense || part.used > problem_.a.rows;
      std::fill_n(gaps + v, part.targets, part.point.gap);
      std::fill_n(iterations + v, part.targets, static_cast<double>(part.point.iterations));
    }
    return sum;
  }

 private:
  struct Part {
    LassoPoint point;
    double misfit;
    Index targets, used;
    bool cancels;
  };
  const LassoProblem& problem_;
  const Index targets_;
  std::vector<Part> parts_;

 public:
  Matrix<double> x;
};

// The least l1 that makes X zero, if every column has a penalty.
double largest_useful(const Penalty& penalty, const Matrix<double>& unit_cross, Index tied) {
  double largest = 0;
  for (Index v = 0; v < unit_cross.rows(); v += tied) {
    const RowVector<double> strengths = penalty.strengths(unit_cross.middleRows(v, tied));
    largest = std::max(largest, (penalty.weights.array() > 0)
                                    .select(strengths.array() / penalty.weights.array(), 0.0)
                                    .maxCoeff());
  }
  return largest * (1 + 4 * std::numeric_limits<double>::epsilon());
}

double largest_given_l2(const LassoOptions& options) {
  if (options.l2s.empty() || options.relative) return options.l2;
  return *std::max_element(options.l2s.begin(), options.l2s.end());
}

}  // namespace

void PickedRows::read(Index row, Index col, View<double> out) const {
  for (Index first = 0, end = 1; first < out.rows(); first = end++) {
    while (end < out.rows() && rows_[row + end] == rows_[row + end - 1] + 1) ++end;
    source_.read(rows_[row + first], col, out.middleRows(first, end - first));
  }
}

std::optional<Operand<double>> PickedRows::held() const {
  const auto all = source_.held();
  if (!all || rows_.back() - rows_.front() + 1 != rows()) return std::nullopt;
  return all->middle_rows(rows_.front(), rows());
}

LassoSystem::LassoSystem(const AnyMatrix& a, const Table& b, const LassoOptions& options)
    : given_(a),
      weights_(options.weights, b.rows),
      b_exponent_(moderating_exponent(largest_finite_magnitude(b, "B"))),
      scaled_b_(b, std::ldexp(1.0, b_exponent_)),
      b_means_(options.intercept ? column_means(scaled_b_, weights_.view())
                                 : RowVector<double>::Zero(b.cols)),
      centred_b_(scaled_b_, b_means_, weights_.view()),
      right_(options.intercept || options.weights ? static_cast<const Source<double>*>(&centred_b_)
                                                  : &scaled_b_),
      targets_(b.cols == 1 ? read_all(*right_, "B").transpose() : Matrix<double>()),
      a_(a, weights_.view(), options.intercept,
         std::min(largest_given_l2(options) / weights_.divisor, kLargestPenalty), targets_),
      intercept_(options.intercept) {
  sums.a_means = a_.means;
  sums.b_means = b_means_;
  const bool unpenalised = options.l1s[0] == 0 && !options.positive && a_.cols > 2 * a_.rows;
  plain_ = (options.max_iterations < kLeastIterationsForShortcuts && !options.quickest) ||
           options.tolerance == 0 || !a_.source() || unpenalised;
  const bool whole = wants_whole_gram(a_, b.cols, options, plain_);
  const double lines = static_cast<double>((whole ? a_.cols : 0) + 4 * b.cols);
  require_memory(8 * lines * static_cast<double>(a_.cols), "fista on this A and B");
  if (whole) {
    const bool crossed = a_.first_product.size() > 0;
    NormalEquations<double> equations = a_.normal_equations(crossed ? nullptr : right_);
    sums.gram = std::move(equations.gram);
    sums.cross = crossed ? a_.first_product : equations.cross.transpose();
    sums.a_squares = a_.sparse ? a_.squares() : RowVector<double>(sums.gram.diagonal());
    sums.b_squares =
        b.cols == 1 ? targets_.rowwise().squaredNorm().transpose() : squares_of(*right_);
  } else {
    a_.hold();
    if (b.cols > 1) targets_ = read_all(*right_, "B").transpose();
    sums.cross =
        a_.first_product.size() > 0 ? std::move(a_.first_product) : a_.transposed_times(targets_);
    sums.a_squares = a_.squares();
    sums.b_squares = targets_.rowwise().squaredNorm();
  }
  if (!options.relative) return;
  const Penalty penalty(sums.a_squares, 0, options.factors, options.groups, options.positive);
  largest_ = largest_useful(penalty, sums.cross * penalty.scales.asDiagonal(),
                            tied_targets(options, b.cols));
}

// The centred rows sum to zero, so those that leave tell how far the means of the rest lie off.
std::optional<LassoSums> LassoSystem::sums_without(const std::vector<Index>& rows) const {
  constexpr double kLeastLeft = 1e-3;  // of any sum of squares
  const auto count = static_cast<Index>(rows.size());
  if (sums.gram.size() == 0 || a_.sparse || count == 0 || 3 * count > 2 * a_.rows)
    return std::nullopt;
  const PickedRows left(*a_.source(), rows), right(*right_, rows);
  const NormalEquations<double> gone = normal_equations<double>(left, &right);
  LassoSums rest{sums.gram - gone.gram,
                 sums.cross - gone.cross.transpose(),
                 {},
                 sums.b_squares - squares_of(right),
                 sums.a_means,
                 sums.b_means};
  if (intercept_) {
    Vector<double> roots(count);
    for (Index i = 0; i < count; ++i) roots[i] = std::sqrt(weights_.view()[rows[i]]);
    const double all = weights_.view().total(a_.rows), total = all - roots.squaredNorm();
    if (!(total > kLeastLeft * all)) return std::nullopt;
    const auto shift_of = [&](const Source<double>& source) {
      RowVector<double> sum = RowVector<double>::Zero(source.cols());
      for_row_operands(source, [&](Index row, Operand<double> block) {
        multiply<double>(roots.segment(row, block.rows).transpose(), block, sum, Update::kSubtract);
      });
      return RowVector<double>(sum / total);
    };
    const RowVector<double> of_a = shift_of(left), of_b = shift_of(right);
    for (Index j = 0; j < a_.cols; ++j) rest.gram.row(j) -= total * of_a[j] * of_a;
    for (Index v = 0; v < of_b.size(); ++v) rest.cross.row(v) -= total * of_b[v] * of_a;
    rest.b_squares -= total * of_b.cwiseAbs2();
    rest.a_means += of_a;
    rest.b_means += of_b;
  }
  rest.a_squares = rest.gram.diagonal();
  if ((rest.a_squares.array() < kLeastLeft * sums.a_squares.array()).any() ||
      (rest.b_squares.array() < kLeastLeft * sums.b_squares.array()).any())
    return std::nullopt;
  return rest;
}

double LassoSystem::own_units(double value, int exponent) const {
  return std::ldexp(value, -exponent) * weights_.divisor;
}

LassoOptions LassoSystem::absolute(const LassoOptions& options) const {
  LassoOptions found = options;
  found.folds.clear();
  if (!std::exchange(found.relative, false)) return found;
  for (double& l1 : found.l1s) l1 = own_units(l1 * largest_, a_.exponent + b_exponent_);
  for (double& l2 : found.l2s) l2 = own_units(l2 * largest_, a_.exponent + b_exponent_);
  return found;
}

LassoPath LassoSystem::solve(LassoSums own, const LassoOptions& options, bool of_all_rows) const {
  const auto count = static_cast<Index>(options.l1s.size());
  const Index targets = own.cross.rows(), tied = tied_targets(options, targets);
  const int l1_exponent = a_.exponent + b_exponent_;
  const auto scaled = [&](double value, int exponent) {
    return std::min(std::ldexp(value / weights_.divisor, exponent), kLargestPenalty);
  };
  std::vector<double> l1s, l2s = absolute(options).l2s;
  for (const double l1 : options.l1s)
    l1s.push_back(options.relative ? l1 * largest_ : scaled(l1, l1_exponent));
  l2s.resize(count, options.l2);
  for (double& l2 : l2s) l2 = scaled(l2, 2 * a_.exponent);
  const double least_l2 = *std::min_element(l2s.begin(), l2s.end());

  const Penalty penalty(own.a_squares, least_l2, options.factors, options.groups, options.positive);
  LassoProblem problem{a_,       penalty,  std::move(own.cross), {},
                       targets_, least_l2, own.b_squares,        plain_};
  for (auto row : problem.cross.rowwise()) row.array() *= penalty.scales.array();
  if (own.gram.size() > 0) problem.gram = penalty.unit_gram(std::move(own.gram), least_l2);

  Matrix<double> start;
  if (options.start) {
    largest_finite_magnitude(*options.start, "x0");
    const RowVector<double> lengths =
        (penalty.scales.array() > 0).select(penalty.scales.cwiseInverse(), 0.0);
    start = times_power_of_two(read_all(TableSource<double>(*options.start), "x0"),
                               b_exponent_ - a_.exponent, "x0")
                .transpose() *
            lengths.asDiagonal();
    require_moderate_start(start);
  }

  const FistaTolerance tolerance(problem.cross.cwiseAbs().maxCoeff(), penalty.weights,
                                 options.tolerance);
  const double largest = largest_useful(penalty, problem.cross, tied);
  std::vector<PathStep> steps;
  for (Index place = 0; place < count; ++place) {
    const bool gradual =
        !(steps.empty() && options.start) && options.max_iterations >= kLeastIterationsForShortcuts;
    const double before = steps.empty() ? kLargestPenalty : steps.back().l1;
    const std::vector<double> approach =
        gradual ? tolerance.approach(largest, l1s[place], a_.rows < a_.cols)
                : std::vector{l1s[place]};
    // Of many columns, those that a low penalty lets in at first are mostly the wrong ones. A few
    // rough steps down to it keep the working set small.
    if (place == 0 && gradual && !plain_ && a_.cols >= 2 * a_.rows && approach.size() == 1 &&
        l1s[0] > 0 && l1s[0] < 0.03 * largest) {
      double l1 = 0.1 * largest;
      while (l1 > 1.2 * l1s[0]) {
        steps.push_back({l1, l2s[0], 0.1 * l1 / largest, -1});
        l1 *= 0.4;
      }
    }
    for (const double step : approach) {
      if (step < before / 2 || step == approach.back())
        steps.push_back({step, l2s[place], tolerance.at(step), -1});
    }
    steps.back().place = place;
  }

  Answers answers(problem, count, targets);
  const Index together = plain_ && !penalty.grouped() ? targets : tied;
  const auto follow = [&](Index unit) {
    follow_path(problem, unit * together, together, steps, start, options.max_iterations,
                [&](const Solved& solved) { answers.take(solved); });
  };
  if (a_.source()) parallel_for(targets / together, follow);
  for (Index unit = 0; !a_.source() && unit < targets / together; ++unit) follow(unit);
  if (of_all_rows) answers.mend_objectives(*right_, l2s);

  LassoPath path{{},
                 own.b_means.replicate(count, 1),
                 {},
                 Matrix<double>(count, targets),
                 Matrix<double>(count, targets)};
  const auto* table = std::get_if<Table>(&given_);
  for (Index place = 0; place < count; ++place) {
    bool dense = false;
    LassoPoint& point = path.points.emplace_back(
        answers.point(place, dense, &path.gaps(place, 0), &path.iterations(place, 0)));
    // Where rounding hides the penalty, it may pass for convergence. A lasso needs no more columns
    // than there are rows.
    dense = dense || (options.start && a_.rows < a_.cols && tolerance.hides_all(l1s[place]));
    dense = dense && l1s[place] > 0 && l2s[place] == 0 && !penalty.grouped();
    if (tolerance.hides_some(l1s[place]) &&
        (dense || (table && !intercept_ && has_large_offsets(*table))))
      point.converged = false;
    point.l1 = options.relative ? own_units(l1s[place], l1_exponent) : options.l1s[place];
    point.strongest = own_units(point.strongest, l1_exponent);
    point.objective = own_units(point.objective, 2 * b_exponent_);
    point.gap = std::min(own_units(point.gap, 2 * b_exponent_), point.objective);
    for (double& gap : path.gaps.row(place))
      gap = std::min(own_units(gap, 2 * b_exponent_), point.gap);
    if (intercept_)
      path.intercepts.row(place) -=
          product<double>(own.a_means, Matrix<double>::Map(&answers.x(place, 0), a_.cols, targets));
  }
  path.x = times_power_of_two(std::move(answers.x), a_.exponent - b_exponent_, "the solution");
  path.intercepts = times_power_of_two(std::move(path.intercepts), -b_exponent_, "the intercept");
  return path;
}

}  // namespace elmcore::detail
