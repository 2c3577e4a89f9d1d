#include "solvers/linear_map.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <stdexcept>
#include <tuple>

#include "data/random.hpp"
#include "linalg/product.hpp"
#include "platform/monitor.hpp"
#include "platform/threads.hpp"
#include "solvers/magnitude.hpp"

namespace elmcore {
namespace {

// The share of a column's squares that centring must leave if it is to come after a product with a
// vector, and after that with A itself.
constexpr double kLeastAfterCentring = 1e-3, kLeastForGram = 0.1;

struct ColumnSums {
  RowVector<double> values, squares, products;
};

// In one pass. `a` has a stride of 1. The plain sums may be left out unless `both`. The products
// are with `y`, which may be null, and are not weighted.
ColumnSums column_sums(Operand<double> a, Weights weights, bool both, const double* y = nullptr) {
  using Row = RowVector<double>;
  ColumnSums sums{Row::Zero(a.cols), Row::Zero(a.cols), Row::Zero(a.cols)};
  const auto& kernel = kernels<double>();
  if (a.row_stride == 1) {
    const Vector<double> shares = weights.copy(both || weights.values ? a.rows : 0);
    parallel_ranges(a.cols, a.rows, [&](Index first, Index count) {
      for (Index j = first; j < first + count; ++j) {
        const double* column = a.data + j * a.col_stride;
        sums.squares[j] = weights.values ? Row::Map(column, a.rows).cwiseAbs2().dot(shares)
                                         : kernel.dot(column, column, a.rows);
        if (both) sums.values[j] = kernel.dot(column, shares.data(), a.rows);
        if (y) sums.products[j] = kernel.dot(column, y, a.rows);
      }
    });
    return sums;
  }
  parallel_ranges(a.cols, std::min<Index>(a.rows, 64), [&](Index first, Index count) {
    kernels().add_column_sums({a.data + first, a.rows, count, a.row_stride}, weights.values, y,
                              &sums.values[first], &sums.squares[first], &sums.products[first]);
  });
  return sums;
}

class SparseSource final : public Source<double> {
 public:
  explicit SparseSource(const LinearMap& map) : map_(map) {}
  Index rows() const override { return map_.rows; }
  Index cols() const override { return map_.cols; }
  void read(Index row, Index col, View<double> out) const override {
    const SparseColumns& a = *map_.sparse;
    out.setZero();
    for (Index j = 0; j < out.cols(); ++j) {
      const std::int32_t* end = a.indices + a.starts[col + j + 1];
      for (auto at = std::lower_bound(a.indices + a.starts[col + j], end, row);
           at != end && *at < row + out.rows(); ++at)
        out(*at - row, j) = a.values[at - a.indices];
    }
    for (Index i = 0; map_.roots.size() > 0 && i < out.rows(); ++i)
      out.row(i) -= map_.roots[row + i] * map_.pending.segment(col, out.cols());
  }

 private:
  const LinearMap& map_;
};

Matrix<double> checked_product(Matrix<double> found, Index rows, Index cols) {
  if (found.rows() != rows || found.cols() != cols)
    throw std::invalid_argument("A gave a product of the wrong shape");
  if (!all_finite(found.data(), found.size()))
    throw std::invalid_argument("A gave NaN or infinity; is its transpose right?");
  return found;
}

}  // namespace

LinearMap::LinearMap(const AnyMatrix& a, Weights weights, bool intercept, double penalty,
                     const Matrix<double>& y)
    : rows(std::visit([](const auto& kind) { return kind.rows; }, a)),
      cols(std::visit([](const auto& kind) { return kind.cols; }, a)) {
  require_memory(64 * (static_cast<double>(rows) + static_cast<double>(cols)),
                 "a solver on this A");
  pending = means.setZero(cols);
  if (weights.values) row_factors = weights.copy(rows).cwiseSqrt();
  if (intercept) roots = weights.copy(rows).cwiseSqrt();
  if (const auto* table = std::get_if<Table>(&a)) {
    take_dense(*table, weights, intercept, penalty, y);
  } else if (const auto* columns = std::get_if<SparseColumns>(&a)) {
    take_sparse(*columns, weights, intercept, penalty);
  } else {
    take_operator(std::get<Operator>(a), weights, intercept);
  }
}

bool LinearMap::centring_leaves(double share) const {
  return roots.size() == 0 ||
         (squares_.array() >= share * roots.squaredNorm() * pending.array().square()).all();
}

void LinearMap::take_dense(const Table& a, Weights weights, bool intercept, double penalty,
                           const Matrix<double>& y) {
  dense_ = true;
  held = TableSource<double>(a).held();
  if (!held)  // so it takes a copy or its Gram matrix
    require_memory(8 * static_cast<double>(cols) * static_cast<double>(std::min(rows, cols)),
                   "a solver on this A");
  // A problem may take only a few passes over A, so one both measures and checks it.
  double largest = 0;
  if (held) {
    const Matrix<double> weighted =
        weights.values && y.size() > 0 ? y.cwiseProduct(row_factors) : y;
    const ColumnSums sums =
        column_sums(*held, weights, intercept, y.size() > 0 ? weighted.data() : nullptr);
    if (all_finite(sums.squares.data(), cols)) largest = std::sqrt(sums.squares.maxCoeff());
    if (intercept) pending = means = sums.values / weights.total(rows);
    squares_ = sums.squares - sums.values.cwiseProduct(means);
    if (y.size() > 0) first_product = sums.products;
    if (intercept && y.size() > 0) first_product -= y.row(0).dot(roots) * means;
    if (largest == 0 || !centring_leaves(kLeastAfterCentring)) held.reset();
  }
  if (largest == 0 || detail::moderating_exponent(largest) != 0)
    largest = largest_finite_magnitude(a, "A");
  exponent = detail::moderating_exponent(std::max(largest, std::sqrt(penalty)));
  plain_ = std::make_unique<TableSource<double>>(a, std::ldexp(1.0, exponent));
  if (exponent != 0) held.reset();
  if (!held) {
    means = intercept ? column_means(*plain_, weights) : RowVector<double>::Zero(cols);
    pending.setZero();
    first_product.resize(0, 0);
    roots = row_factors = RowVector<double>();
  }
  if (weights.values || intercept)
    centred_ = std::make_unique<Centred<double>>(*plain_, means, weights);
  source_ = (centred_ ? centred_ : plain_).get();
}

void LinearMap::take_sparse(SparseColumns a, Weights weights, bool intercept, double penalty) {
  const SparseColumns given = a;
  exponent = detail::moderating_exponent(std::max(a.largest_magnitude(), std::sqrt(penalty)));
  if (exponent != 0 || weights.values) {
    copy_ = allocate<double>(1, a.starts[cols], "a copy of A");
    const double factor = std::ldexp(1.0, exponent);
    for (Index at = 0; at < copy_.size(); ++at)
      copy_(0, at) = a.values[at] * factor * (weights.values ? row_factors[a.indices[at]] : 1);
    a.values = copy_.data();
    row_factors = RowVector<double>();
  }
  sparse = a;
  squares_.resize(cols);
  const double total = weights.total(rows);
  parallel_ranges(cols, 4 + a.starts[cols] / cols, [&](Index first, Index count) {
    for (Index j = first; j < first + count; ++j) {
      const auto values =
          RowVector<double>::Map(a.values + a.starts[j], a.starts[j + 1] - a.starts[j]);
      if (intercept) means[j] = a.dot(j, roots.data()) / total;
      squares_[j] = values.squaredNorm() - total * means[j] * means[j];
    }
  });
  pending = means;
  if (!centring_leaves(kLeastForGram)) centre_distant_columns(given, total);
  plain_ = std::make_unique<SparseSource>(*this);
  source_ = plain_.get();
}

// A column that lies far from zero, as a date does, would lose its digits if it were centred after
// a product. It has few zeros, so it is stored in full, and centred.
void LinearMap::centre_distant_columns(const SparseColumns& given, double total) {
  require_memory(14 * static_cast<double>(given.entries()), "a copy of A");
  const SparseColumns a = *sparse;
  Index heaviest = 0;
  roots.maxCoeff(&heaviest);
  filled_ = {rows, {0}, {}, {}};
  for (Index j = 0; j < cols; ++j) {
    if (squares_[j] >= kLeastForGram * total * means[j] * means[j]) {
      filled_.indices.insert(filled_.indices.end(), a.indices + a.starts[j],
                             a.indices + a.starts[j + 1]);
      filled_.values.insert(filled_.values.end(), a.values + a.starts[j],
                            a.values + a.starts[j + 1]);
    } else {
      RowVector<double> column = RowVector<double>::Zero(rows);
      given.add_scaled(std::ldexp(1.0, exponent), j, column.data());
      const double origin = column[heaviest];  // so that a constant column becomes zero
      column = (column.array() - origin) * roots.array();
      const double shift = column.dot(roots) / total;
      column -= shift * roots;
      std::tie(means[j], pending[j], squares_[j]) =
          std::tuple(origin + shift, 0.0, column.squaredNorm());
      for (Index i = 0; i < rows; ++i) {
        if (column[i] == 0) continue;
        filled_.indices.push_back(static_cast<std::int32_t>(i));
        filled_.values.push_back(column[i]);
      }
    }
    filled_.starts.push_back(static_cast<std::int64_t>(filled_.values.size()));
  }
  sparse = filled_.view();
  copy_.resize(0, 0);
}

void LinearMap::take_operator(const Operator& a, Weights weights, bool intercept) {
  operator_ = &a;
  if (intercept)
    pending = means = checked_product(a.transposed_times(weights.copy(rows).transpose()), 1, cols) /
                      weights.total(rows);
  const Matrix<double> probe = bell_matrix<double>(1, cols, Random(0)), image = times(probe);
  const Matrix<double> round_trip = transposed_times(image);
  const double square = image.squaredNorm(), back = round_trip.cwiseProduct(probe).sum();
  if (!(std::abs(back - square) <= 1e-3 * square))
    throw std::invalid_argument("the transpose of A does not agree with A; check its rmatvec");
  squares_.setConstant(cols, square / probe.squaredNorm());
  // Neither its dtype nor that of its results tells what it computes in. Its rounding does.
  const auto is_coarse = [](const auto& function, const Matrix<double>& x, Index size) {
    const Matrix<double> once = checked_product(function(x), 1, size);
    return (checked_product(function(0.7 * x), 1, size) - 0.7 * once).norm() > 1e-10 * once.norm();
  };
  if (is_coarse(a.times, probe, rows) || is_coarse(a.transposed_times, image, cols))
    coarseness = std::numeric_limits<float>::epsilon();
}

void LinearMap::hold() {
  if (!needs_copy()) return;
  copy_ = read_all(*source_, "a copy of A");
  held = copy_;
  squares_ = column_sums(*held, {}, false).squares;
}

Matrix<double> LinearMap::times(const Matrix<double>& x) const {
  // Most of x may be zero.
  const bool by_columns = sparse || (held && held->row_stride == 1 && x.rows() == 1);
  Matrix<double> y = by_columns ? Matrix<double>::Zero(x.rows(), rows)
                     : held     ? product<double>(x, held->transposed())
                                : checked_product(operator_->times(x), x.rows(), rows);
  parallel_for(x.rows(), [&](Index v) {
    for (Index j = 0; by_columns && j < cols; ++j) {
      if (x(v, j) == 0) continue;
      if (sparse) {
        sparse->add_scaled(x(v, j), j, &y(v, 0));
      } else {
        kernels<double>().add_scaled(x(v, j), held->data + j * held->col_stride, y.data(), rows);
      }
    }
    if (row_factors.size() > 0) y.row(v).array() *= row_factors.array();
    if (roots.size() > 0) y.row(v) -= x.row(v).dot(pending) * roots;
  });
  return y;
}

Matrix<double> LinearMap::transposed_times(const Matrix<double>& y) const {
  Matrix<double> x, weighted;
  if (row_factors.size() > 0) weighted = y * row_factors.asDiagonal();
  const Matrix<double>& left = row_factors.size() > 0 ? weighted : y;
  if (operator_) {
    x = checked_product(operator_->transposed_times(left), y.rows(), cols);
  } else if (held && held->row_stride == 1 && y.rows() > 2) {
    // With A on the left, a few vectors are multiplied without packing it.
    x = product<double>(held->transposed(), left.transpose()).transpose();
  } else if (held) {
    x = product<double>(left, *held);
  } else if (sparse) {
    x.resize(y.rows(), cols);
    for (Index v = 0; v < y.rows(); ++v) {
      parallel_ranges(cols, 4 + sparse->entries() / cols, [&](Index first, Index count) {
        for (Index j = first; j < first + count; ++j) x(v, j) = sparse->dot(j, &y(v, 0));
      });
    }
  } else {
    x.setZero(y.rows(), cols);
    for_row_operands(*source_, [&](Index row, Operand<double> block) {
      multiply<double>(y.middleCols(row, block.rows), block, x, Update::kAdd);
    });
  }
  for (Index v = 0; roots.size() > 0 && v < y.rows(); ++v)
    x.row(v) -= y.row(v).dot(roots) * pending;
  return x;
}

NormalEquations<double> LinearMap::normal_equations(const Source<double>* b) const {
  const bool in_place = sparse ? 30 * sparse->gram_work() <
                                     static_cast<double>(rows * cols) * static_cast<double>(cols)
                               : held && row_factors.size() == 0 && roots.size() > 0;
  if (!in_place || !centring_leaves(kLeastForGram)) return elmcore::normal_equations(*source_, b);
  NormalEquations<double> equations;
  if (sparse) {
    equations.gram = sparse->lower_gram();
    if (b) equations.cross = transposed_times(read_all(*b, "B").transpose()).transpose();
  } else {
    equations = elmcore::normal_equations(*plain_, b);
    if (b) equations.cross -= static_cast<double>(rows) * means.transpose() * column_means(*b, {});
  }
  const double total = roots.squaredNorm();
  for (Index j = 0; total > 0 && j < cols; ++j)
    equations.gram.row(j).head(j + 1) -= total * pending[j] * pending.head(j + 1);
  return equations;
}

Matrix<double> LinearMap::row_gram() const {
  if (!sparse) return elmcore::row_gram(*source_);
  const SparseCopy transposed = SparseCopy::transposed(*sparse);
  if (30 * transposed.view().gram_work() >
      static_cast<double>(rows * cols) * static_cast<double>(rows))
    return elmcore::row_gram(*source_);
  Matrix<double> gram = transposed.view().lower_gram();
  if (roots.size() == 0) return gram;
  const RowVector<double> shifts = times(pending) + pending.squaredNorm() / 2 * roots;
  for (Index i = 0; i < rows; ++i)
    gram.row(i).head(i + 1) -= shifts[i] * roots.head(i + 1) + roots[i] * shifts.head(i + 1);
  return gram;
}

}  // namespace elmcore
