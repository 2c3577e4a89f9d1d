#include "linalg/qr.hpp"

#include <Eigen/Householder>
#include <cmath>
#include <utility>

#include "linalg/product.hpp"
#include "platform/monitor.hpp"
#include "platform/threads.hpp"

namespace elmcore {
namespace {

constexpr Index kPanel = 48;

}  // namespace

Qr::Qr(Columns a) : factors_(std::move(a)), tau_(std::min(factors_.rows(), factors_.cols())) {
  order_.setIdentity(factors_.cols());
  for (Index k = 0; k < rank(); ++k) {
    const Index least = std::max(k + 1, k > 0 ? ends_.back() : 0);
    Index end = factors_.rows();
    while (end > least && factors_(end - 1, k) == 0) --end;
    ends_.push_back(end);
  }
  for (Index first = 0; first < rank(); first += kPanel) {
    const Index end = std::min(first + kPanel, rank());
    for (Index k = first; k < end; ++k) {
      make_reflector(k);
      parallel_ranges(end - k - 1, factors_.rows() - k, [&](Index offset, Index count) {
        for (Index j = 0; j < count; ++j) reflect_column(k, k + 1 + offset + j);
      });
    }
    reflect_panel(first, end - first, factors_.rightCols(factors_.cols() - end), true);
  }
}

Qr::Qr(Columns a, Vector<double> noise)
    : factors_(std::move(a)), tau_(std::min(factors_.rows(), factors_.cols())) {
  const Index rows = factors_.rows(), cols = factors_.cols();
  order_.setIdentity(cols);
  ends_.assign(rank(), rows);
  Vector<double> lengths(cols), measured(cols);
  // Noise must go at once: that of a long column would pass for a share of the short ones.
  const auto measure = [&](Index col, Index from) {
    auto rest = factors_.col(col).tail(rows - from);
    measured[col] = lengths[col] =
        std::sqrt(kernels<double>().dot(rest.data(), rest.data(), rest.size()));
    if (lengths[col] > noise[col]) return;
    measured[col] = lengths[col] = 0;
    rest.setZero();
  };
  for (Index j = 0; j < cols; ++j) measure(j, 0);
  Index k = 0;
  for (Index longest = 0; k < rank() && lengths.tail(cols - k).maxCoeff(&longest) > 0; ++k) {
    factors_.col(k).swap(factors_.col(k + longest));
    order_.applyTranspositionOnTheRight(k, k + longest);
    for (Vector<double>* each : {&noise, &lengths, &measured})
      std::swap((*each)[k], (*each)[k + longest]);
    make_reflector(k);
    parallel_ranges(cols - k - 1, rows - k, [&](Index offset, Index count) {
      for (Index j = k + 1 + offset; count-- > 0; ++j) {
        if (lengths[j] == 0) continue;
        reflect_column(k, j);
        noise[j] = std::max(noise[j], std::abs(factors_(k, j) / factors_(k, k)) * noise[k]);
        // An update cancels, so a length is measured afresh once it has shrunk much.
        lengths[j] =
            std::sqrt(std::max(0.0, (lengths[j] - factors_(k, j)) * (lengths[j] + factors_(k, j))));
        if (lengths[j] <= std::max(2 * noise[j], 0.03 * measured[j])) measure(j, k + 1);
      }
    });
  }
  tau_.conservativeResize(k);
}

void Qr::make_reflector(Index k) {
  double diagonal = 0;
  factors_.col(k).segment(k, ends_[k] - k).makeHouseholderInPlace(tau_[k], diagonal);
  factors_(k, k) = diagonal;
}

void Qr::reflect_column(Index k, Index col) {
  const Index size = ends_[k] - k - 1;
  const double* v = &factors_(k, k) + 1;
  double* x = &factors_(k, col) + 1;
  const double amount = tau_[k] * (factors_(k, col) + kernels<double>().dot(v, x, size));
  factors_(k, col) -= amount;
  kernels<double>().add_scaled(-amount, v, x, size);
}

// The product of a panel's reflectors is I - V T Vᵀ (Schreiber and Van Loan).
void Qr::reflect_panel(Index first, Index count, Eigen::Ref<Columns> b, bool transposed) const {
  if (b.cols() == 0) return;
  const Index height = ends_[first + count - 1] - first;
  const Columns v = factors_.block(first, first, height, count).triangularView<Eigen::UnitLower>();
  const Matrix<double> overlaps = product<double>(v.transpose(), v);
  Matrix<double> t = Matrix<double>::Zero(count, count);
  for (Index j = 0; j < count; ++j) {
    t(j, j) = tau_[first + j];
    for (Index i = 0; i < j; ++i) {
      t(i, j) = -t(j, j) * t.row(i).segment(i, j - i).dot(overlaps.row(j).segment(i, j - i));
    }
  }
  if (!transposed) t.transposeInPlace();
  View<double> b_rows = b.middleRows(first, height).transpose();
  const Matrix<double> amounts = product<double>(product<double>(b_rows, v), t);
  multiply<double>(amounts, v.transpose(), b_rows, Update::kSubtract);
  checkpoint();
}

Columns Qr::r() const { return factors_.topRows(rank()).triangularView<Eigen::Upper>(); }

Columns Qr::project(Columns b) const {
  for (Index first = 0; first < rank(); first += kPanel) {
    reflect_panel(first, std::min(kPanel, rank() - first), b, true);
  }
  return b.topRows(rank());
}

Columns Qr::expand(const Columns& c) const {
  Columns b = Columns::Zero(factors_.rows(), c.cols());
  b.topRows(rank()) = c;
  for (Index first = round_up(rank(), kPanel) - kPanel; first >= 0; first -= kPanel) {
    reflect_panel(first, std::min(kPanel, rank() - first), b, false);
  }
  return b;
}

Columns Qr::basis() const { return expand(Columns::Identity(rank(), std::max<Index>(rank(), 1))); }

}  // namespace elmcore
