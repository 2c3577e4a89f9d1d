#include "solvers/sparse_columns.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <stdexcept>
#include <string>

#include "data/allocate.hpp"
#include "platform/monitor.hpp"

namespace elmcore {

double SparseColumns::largest_magnitude() const {
  bool valid = starts[0] == 0 && std::is_sorted(starts, starts + cols + 1);
  for (Index j = 0; valid && j < cols; ++j) {
    const std::int32_t *first = indices + starts[j], *end = indices + starts[j + 1];
    if (first == end) continue;
    int descents = 0;
    for (const std::int32_t* at = first + 1; at < end; ++at) descents |= at[0] <= at[-1];
    valid = *first >= 0 && end[-1] < rows && descents == 0;
  }
  if (!valid)
    throw std::invalid_argument(
        "A is not a valid sparse matrix: the rows of each column must be in range, and ascend");
  const double largest = entries() > 0 ? kernels<double>().largest_magnitude(values, entries()) : 0;
  if (largest >= 0) return largest;
  const Index at =
      std::find_if(values, values + entries(), [](double v) { return !std::isfinite(v); }) - values;
  throw std::invalid_argument(
      std::string("A contains ") + (std::isnan(values[at]) ? "NaN" : "infinity") + " at row " +
      std::to_string(indices[at]) + ", column " +
      std::to_string(std::upper_bound(starts, starts + cols, at) - starts - 1));
}

// By rows, since two columns have few of those in common.
void SparseColumns::lower_gram(const std::vector<Index>& columns, View<double> out) const {
  std::vector<std::int64_t> firsts(rows + 1);
  for (const Index j : columns) {
    for (std::int64_t at = starts[j]; at < starts[j + 1]; ++at) ++firsts[indices[at] + 1];
  }
  std::partial_sum(firsts.begin(), firsts.end(), firsts.begin());
  std::vector<std::int64_t> ends = firsts;
  std::vector<simd::SparseEntry<double>> by_row(firsts.back());
  const Index known = out.cols() - out.rows();
  out.setZero();
  for (Index i = 0; i < out.cols(); ++i) {
    double* to = i < known ? nullptr : &out(i - known, 0);
    for (std::int64_t at = starts[columns[i]]; at < starts[columns[i] + 1]; ++at) {
      const Index row = indices[at], end = ++ends[row];
      const double value = values[at];
      by_row[end - 1] = {static_cast<std::int32_t>(i), value};
      for (std::int64_t k = firsts[row]; to && k < end; ++k)
        to[by_row[k].col] += value * by_row[k].value;
    }
    checkpoint();
  }
}

Matrix<double> SparseColumns::lower_gram() const {
  Matrix<double> gram = allocate<double>(cols, cols, "the normal equations");
  std::vector<Index> all(cols);
  std::iota(all.begin(), all.end(), 0);
  lower_gram(all, gram);
  return gram;
}

double SparseColumns::gram_work() const {
  std::vector<std::int32_t> counts(rows);
  std::int64_t work = 0;
  for (Index at = 0; at < entries(); ++at) work += ++counts[indices[at]];
  return static_cast<double>(work);
}

SparseCopy SparseCopy::transposed(const SparseColumns& a) {
  require_memory(12 * static_cast<double>(a.entries()), "a copy of A");
  SparseCopy copy{a.cols, std::vector<std::int64_t>(a.rows + 1),
                  std::vector<std::int32_t>(a.entries()), std::vector<double>(a.entries())};
  for (Index at = 0; at < a.entries(); ++at) ++copy.starts[a.indices[at] + 1];
  std::partial_sum(copy.starts.begin(), copy.starts.end(), copy.starts.begin());
  std::vector<std::int64_t> ends = copy.starts;
  for (Index j = 0; j < a.cols; ++j) {
    for (std::int64_t at = a.starts[j]; at < a.starts[j + 1]; ++at) {
      const std::int64_t place = ends[a.indices[at]]++;
      copy.indices[place] = static_cast<std::int32_t>(j);
      copy.values[place] = a.values[at];
    }
  }
  return copy;
}

SparseCopy SparseCopy::of_rows(const SparseColumns& a, const std::vector<Index>& rows) {
  SparseCopy copy{static_cast<Index>(rows.size()), {0}, {}, {}};
  std::vector<std::int32_t> places(a.rows, -1);
  for (Index i = 0; i < copy.height; ++i) places[rows[i]] = static_cast<std::int32_t>(i);
  for (Index j = 0; j < a.cols; ++j) {
    for (std::int64_t at = a.starts[j]; at < a.starts[j + 1]; ++at) {
      if (places[a.indices[at]] < 0) continue;
      copy.indices.push_back(places[a.indices[at]]);
      copy.values.push_back(a.values[at]);
    }
    copy.starts.push_back(static_cast<std::int64_t>(copy.values.size()));
  }
  return copy;
}

}  // namespace elmcore
