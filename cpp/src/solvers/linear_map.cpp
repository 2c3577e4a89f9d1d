#include "solvers/linear_map.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <stdexcept>
#include <string>

#include "data/random.hpp"
#include "linalg/product.hpp"
#include "platform/monitor.hpp"
#include "platform/threads.hpp"
#include "solvers/magnitude.hpp"

namespace elmcore {
namespace {

// `a` has a stride of 1.
RowVector<double> squared_column_lengths(Operand<double> a) {
  RowVector<double> squares = RowVector<double>::Zero(a.cols);
  parallel_ranges(
      a.cols, a.row_stride == 1 ? a.rows : std::min<Index>(a.rows, 64),
      [&](Index first, Index count) {
        for (Index j = first; a.row_stride == 1 && j < first + count; ++j)
          squares[j] =
              kernels<double>().dot(a.data + j * a.col_stride, a.data + j * a.col_stride, a.rows);
        for (Index i = 0; a.row_stride != 1 && i < a.rows; ++i)
          squares.segment(first, count) +=
              RowVector<double>::Map(a.data + i * a.row_stride + first, count).cwiseAbs2();
      });
  return squares;
}

double largest_valid_magnitude(const SparseColumns& a) {
  bool valid = a.starts[0] == 0 && std::is_sorted(a.starts, a.starts + a.cols + 1);
  for (Index j = 0; valid && j < a.cols; ++j) {
    const std::int32_t *first = a.indices + a.starts[j], *end = a.indices + a.starts[j + 1];
    valid = first == end || (*first >= 0 && end[-1] < a.rows &&
                             std::adjacent_find(first, end, std::greater_equal()) == end);
  }
  if (!valid)
    throw std::invalid_argument(
        "A is not a valid sparse matrix: the rows of each column must be in range, and ascend");
  const Index count = a.starts[a.cols];
  const double largest = count > 0 ? kernels<double>().largest_magnitude(a.values, count) : 0;
  if (largest >= 0) return largest;
  const Index at =
      std::find_if(a.values, a.values + count, [](double v) { return !std::isfinite(v); }) -
      a.values;
  throw std::invalid_argument(
      std::string("A contains ") + (std::isnan(a.values[at]) ? "NaN" : "infinity") + " at row " +
      std::to_string(a.indices[at]) + ", column " +
      std::to_string(std::upper_bound(a.starts, a.starts + a.cols, at) - a.starts - 1));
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
      out.row(i) -= map_.roots[row + i] * map_.means.segment(col, out.cols());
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

double SparseColumns::dot(Index col, const double* x) const {
  double even = 0, odd = 0;
  std::int64_t at = starts[col];
  for (const std::int64_t end = starts[col + 1]; at + 1 < end; at += 2) {
    even += values[at] * x[indices[at]];
    odd += values[at + 1] * x[indices[at + 1]];
  }
  return even + odd + (at < starts[col + 1] ? values[at] * x[indices[at]] : 0);
}

void SparseColumns::add_scaled(double factor, Index col, double* x) const {
  for (std::int64_t at = starts[col], end = starts[col + 1]; at < end; ++at)
    x[indices[at]] += factor * values[at];
}

// By rows, since two columns have few of those in common.
void SparseColumns::lower_gram(const std::vector<Index>& columns, View<double> out) const {
  std::vector<std::int64_t> firsts(rows + 1);
  for (const Index j : columns) {
    for (std::int64_t at = starts[j]; at < starts[j + 1]; ++at) ++firsts[indices[at] + 1];
  }
  std::partial_sum(firsts.begin(), firsts.end(), firsts.begin());
  std::vector<std::int64_t> ends = firsts;
  std::vector<simd::SparseEntry<double>> entries(firsts.back());
  const Index known = out.cols() - out.rows();
  out.setZero();
  for (Index i = 0; i < out.cols(); ++i) {
    double* to = i < known ? nullptr : &out(i - known, 0);
    for (std::int64_t at = starts[columns[i]]; at < starts[columns[i] + 1]; ++at) {
      const Index row = indices[at];
      entries[ends[row]++] = {static_cast<std::int32_t>(i), values[at]};
      for (std::int64_t k = firsts[row]; to && k < ends[row]; ++k)
        to[entries[k].col] += values[at] * entries[k].value;
    }
    checkpoint();
  }
}

LinearMap::LinearMap(const AnyMatrix& a, Weights weights, bool intercept, double penalty)
    : rows(std::visit([](const auto& kind) { return kind.rows; }, a)),
      cols(std::visit([](const auto& kind) { return kind.cols; }, a)) {
  require_memory(64 * (static_cast<double>(rows) + static_cast<double>(cols)),
                 "a solver on this A");
  means.setZero(cols);
  if (const auto* table = std::get_if<Table>(&a)) {
    take_dense(*table, weights, intercept, penalty);
    return;
  }
  if (weights.values) row_factors_ = weights.copy(rows).cwiseSqrt();
  if (intercept) roots = weights.copy(rows).cwiseSqrt();
  if (const auto* columns = std::get_if<SparseColumns>(&a)) {
    take_sparse(*columns, weights, intercept, penalty);
  } else {
    take_operator(std::get<Operator>(a), weights, intercept);
  }
}

void LinearMap::take_dense(const Table& a, Weights weights, bool intercept, double penalty) {
  dense_ = true;
  if (!TableSource<double>(a).held())  // so it takes a copy or its Gram matrix
    require_memory(8 * static_cast<double>(cols) * static_cast<double>(std::min(rows, cols)),
                   "a solver on this A");
  // A problem may take only a few passes over A, so one both measures and checks it.
  const auto given = weights.values || intercept ? std::nullopt : TableSource<double>(a).held();
  if (given) squares_ = squared_column_lengths(*given);
  double largest = given && all_finite(squares_.data(), cols) ? std::sqrt(squares_.maxCoeff()) : 0;
  if (largest == 0 || detail::moderating_exponent(largest) != 0)
    largest = largest_finite_magnitude(a, "A");
  exponent = detail::moderating_exponent(std::max(largest, std::sqrt(penalty)));
  plain_ = std::make_unique<TableSource<double>>(a, std::ldexp(1.0, exponent));
  if (intercept) means = column_moments(*plain_, weights).mean;
  if (weights.values || intercept)
    centred_ = std::make_unique<Centred<double>>(*plain_, means, weights);
  source_ = (centred_ ? centred_ : plain_).get();
  held = source_->held();
}

void LinearMap::take_sparse(SparseColumns a, Weights weights, bool intercept, double penalty) {
  exponent = detail::moderating_exponent(std::max(largest_valid_magnitude(a), std::sqrt(penalty)));
  if (exponent != 0 || weights.values) {
    copy_ = allocate<double>(1, a.starts[cols], "a copy of A");
    const double factor = std::ldexp(1.0, exponent);
    for (Index at = 0; at < copy_.size(); ++at)
      copy_(0, at) = a.values[at] * factor * (weights.values ? row_factors_[a.indices[at]] : 1);
    a.values = copy_.data();
  }
  sparse = a;
  squares_.resize(cols);
  const double total = weights.total(rows);
  parallel_ranges(cols, 4 + a.starts[cols] / cols, [&](Index first, Index count) {
    for (Index j = first; j < first + count; ++j) {
      const auto values =
          RowVector<double>::Map(a.values + a.starts[j], a.starts[j + 1] - a.starts[j]);
      if (intercept) means[j] = a.dot(j, roots.data()) / total;
      // Of a constant column, only rounding is left.
      const double whole = values.squaredNorm(), centred = whole - total * means[j] * means[j];
      squares_[j] = centred > 1e-13 * whole ? centred : 0;
    }
  });
  plain_ = std::make_unique<SparseSource>(*this);
  source_ = plain_.get();
}

void LinearMap::take_operator(const Operator& a, Weights weights, bool intercept) {
  operator_ = &a;
  if (intercept)
    means = checked_product(a.transposed_times(weights.copy(rows).transpose()), 1, cols) /
            weights.total(rows);
  const Matrix<double> probe = bell_matrix<double>(1, cols, Random(0)), image = times(probe);
  const double square = image.squaredNorm(),
               back = transposed_times(image).cwiseProduct(probe).sum();
  if (!(std::abs(back - square) <= 1e-3 * square))
    throw std::invalid_argument("the transpose of A does not agree with A; check its rmatvec");
  squares_.setConstant(cols, square / probe.squaredNorm());
}

void LinearMap::hold() {
  if (!needs_copy()) return;
  copy_ = read_all(*source_, "a copy of A");
  held = copy_;
  squares_ = squared_column_lengths(*held);
}

Matrix<double> LinearMap::times(const Matrix<double>& x) const {
  if (held && held->row_stride == 1 && x.rows() == 1) {  // most of x may be zero
    Matrix<double> y = Matrix<double>::Zero(1, rows);
    for (Index j = 0; j < cols; ++j) {
      if (x(0, j) != 0)
        kernels<double>().add_scaled(x(0, j), held->data + j * held->col_stride, y.data(), rows);
    }
    return y;
  }
  if (held) return product<double>(x, held->transposed());
  Matrix<double> y = operator_ ? checked_product(operator_->times(x), x.rows(), rows)
                               : Matrix<double>(Matrix<double>::Zero(x.rows(), rows));
  parallel_for(x.rows(), [&](Index v) {
    for (Index j = 0; sparse && j < cols; ++j) {
      if (x(v, j) != 0) sparse->add_scaled(x(v, j), j, &y(v, 0));
    }
    if (operator_ && row_factors_.size() > 0) y.row(v).array() *= row_factors_.array();
    if (roots.size() > 0) y.row(v) -= x.row(v).dot(means) * roots;
  });
  return y;
}

Matrix<double> LinearMap::transposed_times(const Matrix<double>& y) const {
  // With A on the left, a few vectors are multiplied without packing it.
  if (held && held->row_stride == 1 && y.rows() > 2)
    return product<double>(held->transposed(), y.transpose()).transpose();
  if (held) return product<double>(y, *held);
  Matrix<double> x(y.rows(), cols);
  if (operator_) {
    const Matrix<double> weighted =
        row_factors_.size() > 0 ? Matrix<double>(y * row_factors_.asDiagonal()) : y;
    x = checked_product(operator_->transposed_times(weighted), y.rows(), cols);
  }
  for (Index v = 0; v < y.rows(); ++v) {
    if (sparse) {
      parallel_ranges(cols, 4 + sparse->starts[cols] / cols, [&](Index first, Index count) {
        for (Index j = first; j < first + count; ++j) x(v, j) = sparse->dot(j, &y(v, 0));
      });
    }
    if (roots.size() > 0) x.row(v) -= y.row(v).dot(roots) * means;
  }
  return x;
}

}  // namespace elmcore
