#include "solvers/lasso/working_set.hpp"

#include <algorithm>
#include <limits>
#include <utility>

#include "data/allocate.hpp"
#include "platform/threads.hpp"
#include "solvers/fista_iteration.hpp"

namespace elmcore::detail {
namespace {

// Beyond this many columns, a Gram matrix is formed only for a dense A that is no smaller.
constexpr Index kMostGramColumns = 5000;

// The state is the pull itself.
struct GramForm {
  const Matrix<double>& gram;
  const RowVector<double>& linear;

  double pull(Index j, const double* state) const { return state[j]; }
  void move(Index j, double change, double* state) const {
    kernels<double>().add_scaled(-change, &gram(j, 0), state, gram.cols());
  }
  double smooth(const RowVector<double>& z, const RowVector<double>& state) const {
    return -z.dot(linear + state) / 2;
  }
};

// The state is the residual without the columns' means, its product with the roots, and then z.
struct SparseForm {
  const LinearMap& a;
  const Penalty& penalty;
  const std::vector<Index>& columns;
  RowVector<double> ridge;
  const double total = a.roots.size() > 0 ? a.roots.squaredNorm() : 1;

  double pull(Index i, const double* state) const {
    const Index j = columns[i];
    return penalty.scales[j] * (a.sparse->dot(j, state) - a.pending[j] * state[a.rows]) -
           ridge[i] * state[a.rows + 1 + i];
  }
  void move(Index i, double change, double* state) const {
    const Index j = columns[i];
    a.sparse->add_scaled(-change * penalty.scales[j], j, state);
    state[a.rows] -= change * penalty.scales[j] * a.pending[j] * total;
    state[a.rows + 1 + i] += change;
  }
  double smooth(const RowVector<double>& z, const RowVector<double>& state) const {
    return (state.head(a.rows).squaredNorm() - state[a.rows] * state[a.rows] / total +
            z.cwiseAbs2().dot(ridge)) /
           2;
  }
};

// The state is the residual, and then z, for each target in turn. Column i lies at `starts[i]`, and
// needs `factors[i]`.
struct DenseForm {
  Index rows;
  std::vector<const double*> starts;
  RowVector<double> factors, ridge;

  double pull(Index i, const double* state) const {
    return factors[i] * kernels<double>().dot(starts[i], state, rows) - ridge[i] * state[rows + i];
  }
  void move(Index i, double change, double* state) const {
    kernels<double>().add_scaled(-change * factors[i], starts[i], state, rows);
    state[rows + i] += change;
  }
  double smooth(const RowVector<double>& z, const RowVector<double>& state) const {
    const Index size = ridge.size();
    double squares = 0;
    for (Index v = 0; v * size < z.size(); ++v)
      squares += state.segment(v * (rows + size), rows).squaredNorm() +
                 z.segment(v * size, size).cwiseAbs2().dot(ridge);
    return squares / 2;
  }
};

Matrix<double> columns_of(const Matrix<double>& all, Index first, Index count,
                          const std::vector<Index>& columns) {
  Matrix<double> some(count, columns.size());
  for (Index v = 0; v < count; ++v) {
    for (Index i = 0; i < some.cols(); ++i) some(v, i) = all(first + v, columns[i]);
  }
  return some;
}

void widen_with_zeros(Matrix<double>& values, Index cols) {
  Matrix<double> wider = Matrix<double>::Zero(values.rows(), cols);
  wider.leftCols(values.cols()) = values;
  values.swap(wider);
}

}  // namespace

WorkingSet::WorkingSet(const LassoProblem& problem, Index first_target, Index targets)
    : problem_(problem),
      first_target_(first_target),
      whole_gram_(problem.gram.size() > 0),
      l2_(problem.l2) {
  const bool whole = problem.gram.size() > 0 || problem.plain;
  if (whole) columns_ = problem.penalty.all();
  present_.assign(problem.a.cols, whole);
  earlier_z_ = z = Matrix<double>::Zero(targets, size());
  if (problem.gram.size() > 0) gram_ = &problem.gram;
  if (!whole && problem.penalty.grouped()) gram_ = &own_gram_;
}

Index WorkingSet::used() const { return (z.array() != 0).colwise().any().count(); }

Matrix<double> WorkingSet::linear() const {
  return columns_of(problem_.cross, first_target_, z.rows(), columns_);
}

RowVector<double> WorkingSet::ridges() const {
  return RowVector<double>::NullaryExpr(
      size(), [&](Index i) { return problem_.penalty.ridge(columns_[i], l2_); });
}

RowVector<double> WorkingSet::curvatures() const {
  return RowVector<double>::NullaryExpr(
      size(), [&](Index i) { return 1 + problem_.penalty.ridge(columns_[i], l2_ - problem_.l2); });
}

// The diagonal is written afresh, since a sum of changes would gather rounding errors.
void WorkingSet::change_l2(double l2) {
  if (std::exchange(l2_, l2) == l2 || !gram_) return;
  support_.reset();
  if (gram_ != &own_gram_) own_gram_ = *gram_;
  gram_ = &own_gram_;
  for (Index i = 0; i < size(); ++i) {
    const Index j = columns_[i];
    const double scale = problem_.penalty.scales[j];
    own_gram_(i, i) = problem_.gram.size() > 0
                          ? problem_.gram(i, i) + problem_.penalty.ridge(j, l2 - problem_.l2)
                          : problem_.a.squares()[j] * scale * scale + problem_.penalty.ridge(j, l2);
  }
}

void WorkingSet::drop_idle() {
  std::vector<Index> kept, places(columns_.size());
  const std::vector<Index> ends = problem_.penalty.ends(columns_, 1);
  for (Index first = 0, end = 0, group = 0; first < size(); first = end) {
    end = ends.empty() ? first + 1 : ends[group++];
    const bool stays = (z.middleCols(first, end - first).array() != 0).any();
    for (Index i = first; i < end; ++i) {
      places[i] = static_cast<Index>(kept.size());
      present_[columns_[i]] = stays;
      if (stays) kept.push_back(i);
    }
  }
  z = columns_of(z, 0, z.rows(), kept);
  earlier_z_ = columns_of(earlier_z_, 0, z.rows(), kept);
  Matrix<double> gram(gram_ ? kept.size() : 0, gram_ ? kept.size() : 0);
  for (Index i = 0; i < z.cols(); ++i) {
    columns_[i] = columns_[kept[i]];
    if (copies_.size() > 0 && i != kept[i]) copies_.row(i) = copies_.row(kept[i]);
    if (gram_) gram.row(i) = columns_of(own_gram_, kept[i], 1, kept);
  }
  columns_.resize(kept.size());
  own_gram_.swap(gram);
  if (support_) support_->renumber(places);
}

void WorkingSet::add(const std::vector<Index>& entering) {
  if (entering.empty()) return;
  if (2 * size() > 3 * used() + 200) drop_idle();
  const Index known = size();
  columns_.insert(columns_.end(), entering.begin(), entering.end());
  for (const Index j : entering) present_[j] = true;
  widen_with_zeros(z, size());
  widen_with_zeros(earlier_z_, size());
  // What was right for a far smaller set need not be for this one.
  const bool outgrown =
      !problem_.penalty.grouped() && 2 * size() > 3 * gram_since_ &&
      (problem_.a.sparse || (!on_a_path && !correlated_ && problem_.a.rows > 4 * size()));
  if (gram_ && (outgrown || !gram_fits())) {
    gram_ = nullptr;
    support_.reset();
    own_gram_ = {};
  }
  const LinearMap& a = problem_.a;
  const bool as_they_lie =
      a.held && a.held->row_stride == 1 && a.roots.size() == 0 && a.row_factors.size() == 0;
  if (a.held && (gram_ || copies_.size() > 0 || !as_they_lie)) copy_columns(known);
  if (gram_) extend_gram(known);
}

void WorkingSet::add_all(bool with_gram) {
  const Penalty& penalty = problem_.penalty;
  if (!with_gram) {
    std::vector<Index> rest;
    for (Index j = 0; j < problem_.a.cols; ++j) {
      if (!has(j)) rest.push_back(j);
    }
    return add(rest);
  }
  Matrix<double> all = Matrix<double>::Zero(z.rows(), problem_.a.cols);
  for (Index i = 0; i < size(); ++i) all.col(columns_[i]) = z.col(i);
  earlier_z_ = z = all;
  columns_ = penalty.all();
  present_.assign(columns_.size(), true);
  support_.reset();
  copies_.resize(0, 0);
  own_gram_ = penalty.unit_gram(problem_.a.normal_equations(nullptr).gram, l2_);
  gram_ = &own_gram_;
  whole_gram_ = true;
}

bool WorkingSet::gram_fits() const {
  return size() <= std::max(kMostGramColumns, problem_.a.held ? 2 * problem_.a.rows : 0);
}

void WorkingSet::copy_columns(Index known) {
  const LinearMap& map = problem_.a;
  const Operand<double> a = *map.held;
  if (copies_.rows() < size()) {
    Matrix<double> more = allocate<double>(std::min(a.cols, 4 * size()), a.rows, "a working set");
    if (known > 0) more.topRows(known) = copies_.topRows(known);
    copies_.swap(more);
  }
  const auto copy = [&](Index i, const double* from, Index stride, Index row, Index count) {
    const double scale = problem_.penalty.scales[columns_[i]], mean = map.pending[columns_[i]];
    double* to = &copies_(i, row);
    for (Index k = 0; k < count; ++k) to[k] = scale * (from[k * stride] - mean);
    for (Index k = 0; map.row_factors.size() > 0 && k < count; ++k)
      to[k] *= map.row_factors[row + k];
  };
  if (a.row_stride != 1 && 4 * (size() - known) > a.cols) {  // whole cache lines are then of use
    constexpr Index kBand = 64;
    parallel_ranges(ceil_div(a.rows, kBand), kBand * a.cols, [&](Index first, Index some) {
      Matrix<double> turned(a.cols, kBand);
      for (Index row = first * kBand; row < std::min((first + some) * kBand, a.rows);
           row += kBand) {
        const Index height = std::min(kBand, a.rows - row);
        kernels<double>().transpose({a.data + row * a.row_stride, height, a.cols, a.row_stride},
                                    turned.data(), kBand);
        for (Index i = known; i < size(); ++i) copy(i, &turned(columns_[i], 0), 1, row, height);
      }
    });
    return;
  }
  // A band of rows at a time, which suits either order of A.
  const Index band = a.row_stride == 1 ? a.rows : 32;
  parallel_ranges(size() - known, a.row_stride == 1 ? a.rows : a.rows / 16,
                  [&](Index first, Index some) {
                    for (Index row = 0; row < a.rows; row += band) {
                      for (Index i = known + first; i < known + first + some; ++i)
                        copy(i, a.data + row * a.row_stride + columns_[i] * a.col_stride,
                             a.row_stride, row, std::min(band, a.rows - row));
                    }
                  });
}

void WorkingSet::extend_gram(Index known) {
  const LinearMap& a = problem_.a;
  const RowVector<double>& scales = problem_.penalty.scales;
  const Index count = size() - known;
  Matrix<double> gram = allocate<double>(size(), size(), "a working set");
  gram.topLeftCorner(known, known) = own_gram_;
  if (a.held) {
    if (copies_.size() == 0) copy_columns(0);
    const auto fresh = copies_.middleRows(known, count);
    multiply<double>(fresh, copies_.topRows(known).transpose(),
                     gram.bottomLeftCorner(count, known));
    multiply_lower<double>(fresh, fresh.transpose(), gram.bottomRightCorner(count, count));
  } else {
    a.sparse->lower_gram(columns_, gram.bottomRows(count));
    const double total = a.roots.squaredNorm();
    const RowVector<double> own = columns_of(scales, 0, 1, columns_),
                            means = columns_of(a.pending, 0, 1, columns_);
    for (Index i = known; i < size(); ++i) {
      auto row = gram.row(i).head(i + 1);
      row = own[i] * own.head(i + 1).cwiseProduct(row - total * means[i] * means.head(i + 1));
    }
  }
  for (Index i = known; i < size(); ++i) gram(i, i) += problem_.penalty.ridge(columns_[i], l2_);
  kernels<double>().transpose(plain(gram.bottomLeftCorner(count, known)), &gram(0, known), size());
  mirror_lower<double>(gram.bottomRightCorner(count, count));
  own_gram_.swap(gram);
}

// As X, on all columns.
Matrix<double> WorkingSet::spread(const Matrix<double>& values) const {
  Matrix<double> x = Matrix<double>::Zero(values.rows(), problem_.a.cols);
  for (Index v = 0; v < x.rows(); ++v) {
    for (Index i = 0; i < size(); ++i)
      x(v, columns_[i]) = values(v, i) * problem_.penalty.scales[columns_[i]];
  }
  return x;
}

void WorkingSet::evaluate(const Matrix<double>& stack, const std::vector<double>& l2s,
                          Matrix<double>& pulls, Vector<double>& misfits) const {
  const Index count = stack.rows(), targets = z.rows();
  const Penalty& penalty = problem_.penalty;
  misfits.resize(count);
  if (whole_gram_) {
    Matrix<double> images = product<double>(stack, *gram_);
    const Matrix<double> own = linear();
    pulls.resize(count, size());
    for (Index v = 0; v < count; ++v) {
      const auto start = own.row(v % targets);
      const double more = l2s[v / targets] - l2_;
      for (Index i = 0; more != 0 && i < size(); ++i)
        images(v, i) += penalty.ridge(columns_[i], more) * stack(v, i);
      for (Index i = 0; i < size(); ++i) pulls(v, columns_[i]) = start[i] - images(v, i);
      misfits[v] = problem_.squares[first_target_ + v % targets] +
                   stack.row(v).dot(images.row(v) - 2 * start);
    }
    return;
  }
  Matrix<double> residuals = residual_;
  if (count > 1 || residuals.size() == 0) {
    residuals = copies_.size() > 0 ? product<double>(stack, copies_.topRows(size()))
                                   : problem_.a.times(spread(stack));
    for (Index v = 0; v < count; ++v)
      residuals.row(v) = problem_.b.row(first_target_ + v % targets) - residuals.row(v);
  }
  pulls = problem_.a.transposed_times(residuals);
  for (Index v = 0; v < count; ++v) {
    pulls.row(v).array() *= penalty.scales.array();
    misfits[v] = residuals.row(v).squaredNorm();
    for (Index i = 0; i < size(); ++i) {
      const double held_back = penalty.ridge(columns_[i], l2s[v / targets]) * stack(v, i);
      pulls(v, columns_[i]) -= held_back;
      misfits[v] += held_back * stack(v, i);
    }
  }
}

// FISTA takes each target as a row or, under groups, all in one, column after column.
Index WorkingSet::iterate(const RowVector<double>& thresholds, double slack,
                          Index most_iterations) {
  const Penalty& penalty = problem_.penalty;
  const Index targets = z.rows();
  const auto times_hessian = [&](ConstView<double> rows, View<double> out) {
    if (gram_) return multiply<double>(rows, *gram_, out);
    const Matrix<double> images = problem_.a.transposed_times(problem_.a.times(spread(rows)));
    for (Index v = 0; v < rows.rows(); ++v) {
      for (Index i = 0; i < size(); ++i)
        out(v, i) = images(v, columns_[i]) * penalty.scales[columns_[i]] +
                    penalty.ridge(columns_[i], l2_) * rows(v, i);
    }
  };
  const auto in_one_row = [](const Matrix<double>& values) {
    Matrix<double> row = values.transpose();
    row.resize(1, row.size());
    return row;
  };
  const auto in_rows = [&](const double* row) -> Matrix<double> {
    return Matrix<double>::Map(row, size(), targets).transpose();
  };
  UnitProblem<double> unit{gram_,
                           times_hessian,
                           {},
                           linear(),
                           thresholds,
                           penalty.positive,
                           penalty.ends(columns_, targets),
                           problem_.a.coarseness};
  const bool joined = penalty.grouped() && targets > 1;
  if (joined) {
    unit.linear = in_one_row(unit.linear);
    unit.thresholds = in_one_row(thresholds.replicate(targets, 1));
    unit.times_hessian = [&](ConstView<double> row, View<double> out) {
      Matrix<double> images(targets, size());
      times_hessian(in_rows(row.data()), images);
      out = in_one_row(images);
    };
  }
  // Its tolerance is a share of each row's largest gradient at zero.
  const double tolerance = slack / std::max(unit.linear.cwiseAbs().maxCoeff(), 1e-300);
  FistaSummary<double> summary =
      iterate_fista(unit, joined ? in_one_row(z) : z, {0, 0, most_iterations, tolerance});
  z = joined ? in_rows(summary.x.data()) : summary.x;
  noise_ = summary.noise;
  return summary.iterations;
}

// While the support stays as it is, the solution is linear in l1.
void WorkingSet::anticipate(double l1) {
  if (l1 == last_l1_) return;
  const bool onward = earlier_l1_ > last_l1_ && last_l1_ > l1;
  const double share = onward ? std::min(1.0, (last_l1_ - l1) / (earlier_l1_ - last_l1_)) : 0;
  const Matrix<double> ahead = z + share * (z - earlier_z_);
  earlier_z_ = z;
  z = (ahead.array() * z.array() > 0).select(ahead, 0.0);
  earlier_l1_ = std::exchange(last_l1_, l1);
}

// Without a Gram matrix, for as long as that promises to be quicker than forming one.
Epochs WorkingSet::descend_on_residual(const RowVector<double>& thresholds, double slack,
                                       Index most_epochs, bool eager) {
  const LinearMap& a = problem_.a;
  const Penalty& penalty = problem_.penalty;
  const auto run = [&](const auto& form, Index state_size, double worth) {
    if (gram_fits() && worth < 2) return Epochs{0, false};
    RowVector<double> values = z, state = RowVector<double>::Zero(state_size);
    state.head(a.rows) = problem_.b.row(first_target_);
    for (Index i = 0; i < size(); ++i) {
      if (values[i] != 0) form.move(i, values[i], state.data());
    }
    const Epochs spent = descend(
        form, OnSingles{thresholds, curvatures(), penalty.positive}, slack, most_epochs,
        gram_fits() ? worth : std::numeric_limits<double>::infinity(), eager, values, state);
    z = values;
    correlated_ = !spent.converged && spent.pace < 0.5;
    if (spent.converged && !spent.extrapolated) {
      residual_ = state.head(a.rows);
      if (a.sparse && a.roots.size() > 0)
        residual_ -= state[a.rows] / a.roots.squaredNorm() * a.roots;
    }
    return spent;
  };
  const auto width = static_cast<double>(size());
  if (a.held) {
    const bool copied = copies_.size() > 0;
    DenseForm form{
        a.rows,
        {},
        copied ? Matrix<double>::Ones(1, size()) : columns_of(penalty.scales, 0, 1, columns_),
        ridges()};
    for (Index i = 0; i < size(); ++i)
      form.starts.push_back(copied ? &copies_(i, 0)
                                   : a.held->data + columns_[i] * a.held->col_stride);
    // Forming the matrix takes about width / 50 epochs. Near a square, those on it are no quicker.
    const double fullness = std::min(1.0, width / static_cast<double>(a.rows));
    return run(form, a.rows + size(),
               on_a_path ? 0 : 2 + width / 70 * (1 + 4 * fullness * fullness));
  }
  double epoch_work = 0;
  for (const Index j : columns_)
    epoch_work += 2 * static_cast<double>(8 + a.sparse->starts[j + 1] - a.sparse->starts[j]);
  // A product does some ten multiply-adds in the time of a sparse one, and a plain loop three.
  const double of_change = epoch_work * (10 + epoch_work / static_cast<double>(8 * a.rows)) +
                           width * width * (2 + width / 20);
  const Epochs spent = run(SparseForm{a, penalty, columns_, ridges()}, a.rows + 1 + size(),
                           (of_change - sparse_work_) / epoch_work);
  // What these epochs cost beyond as many solves of the exact method.
  sparse_work_ += static_cast<double>(spent.count) * std::max(0.0, epoch_work - width * width);
  return spent;
}

Epochs WorkingSet::descend_on_groups(const RowVector<double>& thresholds, double slack,
                                     Index most_epochs) {
  const std::vector<Index> ends = problem_.penalty.ends(columns_, 1);
  RowVector<double> bounds(ends.size());
  for (Index first = 0, group = 0; first < size(); first = ends[group++]) {
    const Index count = ends[group] - first;
    const auto block = gram_->block(first, first, count, count);
    bounds[group] =
        std::max(std::min(block.cwiseAbs().rowwise().sum().maxCoeff(), block.norm()), 1.0);
  }
  const auto in_line = [](const Matrix<double>& rows) -> RowVector<double> {
    return RowVector<double>::Map(rows.data(), rows.size());
  };
  RowVector<double> values = in_line(z);
  const auto run = [&](const auto& form, const Matrix<double>& states) {
    RowVector<double> state = in_line(states);
    return descend(form, OnGroups{thresholds, bounds, problem_.penalty.positive, ends}, slack,
                   most_epochs, 200, false, values, state);
  };
  const Index rows = problem_.a.rows;
  Epochs spent{};
  if (copies_.size() > 0 && size() > 2 * rows) {  // the residual is then the shorter state
    DenseForm form{rows, {}, RowVector<double>::Ones(size()), ridges()};
    for (Index i = 0; i < size(); ++i) form.starts.push_back(&copies_(i, 0));
    Matrix<double> states(z.rows(), rows + size());
    states.leftCols(rows) = problem_.b.middleRows(first_target_, z.rows()) -
                            product<double>(z, copies_.topRows(size()));
    states.rightCols(size()) = z;
    spent = run(form, states);
  } else {
    const Matrix<double> own = linear();
    spent = run(GramForm{*gram_, in_line(own)}, own - product<double>(z, *gram_));
  }
  z = Matrix<double>::Map(values.data(), z.rows(), z.cols());
  return spent;
}

// Coordinate descent is quickest where columns have little in common. Each costlier method takes
// over once the one before looks set to spend more than the change costs.
Index WorkingSet::solve(double l1, double l2, double slack, Index most_iterations, bool stuck) {
  const LinearMap& a = problem_.a;
  const Penalty& penalty = problem_.penalty;
  change_l2(l2);
  residual_.resize(0);
  if (size() == 0) return 0;
  const RowVector<double> thresholds =
      (l1 * columns_of(penalty.weights, 0, 1, columns_)).cwiseMin(1e300);
  if (on_a_path && !problem_.plain && !support_) anticipate(l1);
  if (stuck) support_.reset();
  if (problem_.plain || (gram_ ? stuck : penalty.grouped()))
    return iterate(thresholds, slack, most_iterations);
  if (penalty.grouped()) {
    const Epochs spent = descend_on_groups(thresholds, slack, most_iterations);
    if (spent.converged || spent.count == most_iterations) return spent.count;
    return spent.count + iterate(thresholds, slack, most_iterations - spent.count);
  }

  Index done = 0;
  if (!gram_) {
    const Epochs spent = descend_on_residual(thresholds, slack, most_iterations, !stuck);
    done = spent.count;
    if (spent.converged || done == most_iterations) return done;
    gram_since_ = size();
    sparse_work_ = 0;
    if (a.held && size() == a.cols) {
      add_all(true);
      return done + solve(l1, l2, slack, most_iterations - done, false);
    }
    gram_ = &own_gram_;
    extend_gram(0);
  }
  RowVector<double> values = z;
  const RowVector<double> own = linear();
  if (!support_) {
    const RowVector<double> start = values;
    const GramForm form{*gram_, own};
    RowVector<double> state = own;
    for (Index i = 0; i < size(); ++i) {
      if (values[i] != 0) form.move(i, values[i], state.data());
    }
    const double worth = 16 + static_cast<double>(std::min(size(), a.rows)) / (on_a_path ? 50 : 7);
    const Epochs spent =
        descend(form, OnSingles{thresholds, curvatures(), penalty.positive}, slack,
                a.sparse && done > 0 ? 0 : most_iterations - done, worth, false, values, state);
    z = values;
    done += spent.count;
    if (spent.converged || done == most_iterations) return done;
    support_.emplace(*gram_, penalty.positive,
                     (values.array() != 0).count() < a.rows ? values : start);
  }
  const Index rounds =
      support_->solve(own, thresholds, slack, std::numeric_limits<double>::infinity());
  z = support_->values();
  if (rounds == 0) support_.reset();
  return done + std::max<Index>(rounds, 1);
}

}  // namespace elmcore::detail
