#include "solvers/dual_form.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <stdexcept>
#include <utility>

#include "linalg/cholesky.hpp"
#include "linalg/product.hpp"
#include "platform/threads.hpp"

namespace elmcore {
namespace {

Vector<double> roots_of(Weights weights, Index rows) {
  return Vector<double>::NullaryExpr(rows, [&](Index i) { return std::sqrt(weights[i]); });
}

}  // namespace

Matrix<double> through_slack(const Matrix<double>& slack, const Matrix<double>& residuals) {
  // Where a block alone fixes some direction, rounding may have used up its slack.
  const double size = slack.diagonal().cwiseAbs().maxCoeff() + 1e-300;
  for (const double floor : {0.0, 1e-12, 1e-10, 1e-8, 1e-6, 1e-4, 1e-2, 1.0, 1e2}) {
    Matrix<double> lower = slack;
    lower.diagonal().array() += floor * size;
    if (cholesky<double>(lower)) return cholesky_solve<double>(lower, residuals);
  }
  throw std::invalid_argument("the hidden layer overflowed: lower gain");
}

template <class T>
CentredKernel<T>::CentredKernel(const Source<T>& kernel, Weights weights)
    : gram(read_all(kernel, "the kernel matrix")), mean(gram.rows()) {
  const Index n = gram.rows();
  const RowVector<double> roots = roots_of(weights, n).transpose();
  const RowVector<double> shares = roots.cwiseAbs2() / weights.total(n);
  trace = gram.diagonal().transpose().template cast<double>().dot(roots.cwiseAbs2());
  parallel_ranges(n, n, [&](Index first, Index count) {
    for (Index i = first; i < first + count; ++i)
      mean[i] = gram.row(i).template cast<double>().dot(shares);
  });
  const double overall = mean.dot(shares);
  parallel_ranges(n, n, [&](Index first, Index count) {
    for (Index i = first; i < first + count; ++i) {
      const auto centred =
          (gram.row(i).template cast<double>() - mean).array() + (overall - mean[i]);
      gram.row(i) = (centred * roots.array() * roots[i]).template cast<T>();
    }
  });
}

template <class T>
DualFactor<T>::DualFactor(Matrix<T> gram, Weights weights, double alpha)
    : rows_(gram.rows()),
      own_(std::make_shared<HeldSquare<T>>(std::move(gram))),
      square_(own_.get()),
      weights_(weights),
      alpha_(alpha) {
  factor(true);
}

template <class T>
DualFactor<T>::DualFactor(Square<T>& gram, Index rows, Weights weights, double alpha, bool consume)
    : rows_(rows), square_(&gram), weights_(weights), alpha_(alpha) {
  factor(consume);
}

// Centring left it singular along the roots of the weights. Filling that direction in spares the
// leverages a difference of two huge numbers.
template <class T>
void DualFactor<T>::factor(bool consume) {
  filling_ = std::max(square_->trace(), 0.0);
  const Vector<T> direction =
      (roots_of(weights_, rows_).normalized() * std::sqrt(filling_)).template cast<T>();
  usable_ = square_->factor(direction, direction, alpha_, consume);
}

// With u a group's unit vector of roots, its slack is alpha uᵀ(K + alpha)⁻¹u. L⁻¹u is zero above
// the group's first row, which bands of groups skip.
template <class T>
LeftOut DualFactor<T>::leave_out(const std::vector<std::vector<Index>>& groups,
                                 const Matrix<T>& solution) const {
  constexpr Index kBand = 192;
  const Index n = rows_, count = static_cast<Index>(groups.size());
  std::vector<std::pair<Index, Index>> order;
  for (Index g = 0; g < count; ++g)
    order.emplace_back(*std::min_element(groups[g].begin(), groups[g].end()), g);
  std::sort(order.begin(), order.end());
  const double total = weights_.total(n), constant = along_constant();
  LeftOut out{Matrix<double>::Zero(count, solution.cols()), Vector<double>(count)};
  for (Index first = 0; first < count; first += kBand) {
    const Index top = order[first].first;
    Matrix<T> band = Matrix<T>::Zero(std::min(kBand, count - first), n - top);
    Vector<double> weight = Vector<double>::Zero(band.rows());
    for (Index i = 0; i < band.rows(); ++i) {
      const Index g = order[first + i].second;
      for (Index row : groups[g]) weight[i] += weights_[row];
      for (Index row : groups[g]) {
        const double part = std::sqrt(weights_[row] / weight[i]);
        band(i, row - top) = static_cast<T>(part);
        out.residuals.row(g) += part * solution.row(row).template cast<double>();
      }
    }
    whiten(band);
    for (Index i = 0; i < band.rows(); ++i) {
      const Index g = order[first + i].second;
      const double form = std::max(band.row(i).squaredNorm() - weight[i] / total * constant,
                                   std::numeric_limits<T>::epsilon() * constant);
      out.residuals.row(g) /= form * std::sqrt(weight[i]);
      out.slack[g] = alpha_ * form;
    }
  }
  return out;
}

template <class T>
std::vector<Matrix<double>> DualFactor<T>::leave_out_blocks(
    const std::vector<std::vector<Index>>& blocks, const Matrix<T>& solution) const {
  constexpr Index kBand = 192;
  const Vector<double> roots = roots_of(weights_, rows_), unit = roots.normalized();
  std::vector<Matrix<double>> found;
  while (found.size() < blocks.size()) {
    std::vector<Index> rows;
    std::size_t end = found.size();
    for (; end < blocks.size() && static_cast<Index>(rows.size()) < kBand; ++end)
      rows.insert(rows.end(), blocks[end].begin(), blocks[end].end());
    Matrix<T> band = allocate<T>(static_cast<Index>(rows.size()), rows_, "a group of rows");
    band.setZero();
    for (Index i = 0; i < band.rows(); ++i) band(i, rows[i]) = 1;
    whiten(band);
    for (Index first = 0; found.size() < end; first += found.back().rows()) {
      const std::vector<Index>& block = blocks[found.size()];
      const Vector<double> constant = unit(block);
      const Matrix<double> part = band.middleRows(first, constant.size()).template cast<double>();
      Matrix<double> slack = -along_constant() * product<double>(constant, constant.transpose());
      multiply_lower<double>(part, part.transpose(), slack, Update::kAdd);
      const Matrix<double> weighted =
          through_slack(slack, solution(block, Eigen::indexing::all).template cast<double>());
      found.emplace_back(weighted.array().colwise() / roots(block).array());
    }
  }
  return found;
}

template struct CentredKernel<float>;
template struct CentredKernel<double>;
template class DualFactor<float>;
template class DualFactor<double>;

}  // namespace elmcore
