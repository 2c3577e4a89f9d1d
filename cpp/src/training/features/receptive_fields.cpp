#include "training/features/receptive_fields.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <utility>

#include "data/pager.hpp"
#include "platform/threads.hpp"

namespace elmcore {
namespace {

constexpr std::size_t kNeighbours = 8;
constexpr Index kBand = 384;
constexpr Index kMostRows = Index{1} << 16;
constexpr Index kNumbersInPairs = Index{1} << 21;  // held at once
// In deviations of an input. It keeps patterns apart where rows agree, as in discrete data.
constexpr double kJitter = 0.3;
// What correlated inputs have in common would rule every node of their field, so a pattern loses
// that part. A small field has little else.
constexpr double kSmallField = 8;

// An index, drawn in proportion to the terms of these running sums.
Index draw(const std::vector<double>& sums, Random& random) {
  return std::upper_bound(sums.begin(), sums.end() - 1, random.uniform() * sums.back()) -
         sums.begin();
}

}  // namespace

template <class T>
ReceptiveFields::ReceptiveFields(const Covariance<T>& covariance, const Table& x, Weights weights)
    : scale_(covariance.scaling()),
      x_(x),
      rows_(distinct_rows(x, scale_.scaling(), weights, kMostRows)),
      deviation_(covariance.moments().variance.cwiseSqrt()),
      neighbours_(covariance.size()),
      cumulative_deviation_(covariance.size()) {
  double total = 0;
  for (const WeightedRow& row : rows_) cumulative_weight_.push_back(total += row.weight);
  const Index inputs = covariance.size();
  std::partial_sum(deviation_.begin(), deviation_.end(), cumulative_deviation_.begin());
  for (Index first = 0; first < inputs; first += kBand) {
    const Matrix<T> band = covariance
                               .times(Matrix<T>::Identity(inputs, inputs)
                                          .middleCols(first, std::min(kBand, inputs - first)))
                               .transpose();
    parallel_ranges(band.rows(), 16 * inputs, [&](Index offset, Index count) {
      std::vector<std::pair<double, Index>> ranked;
      for (Index i = first + offset; count-- > 0; ++i) {
        ranked.clear();
        for (Index j = 0; j < inputs; ++j) {
          const double scale = deviation_[i] * deviation_[j];
          // Rounded, so that equal correlations rank alike on every instruction set.
          if (j != i && scale > 0)
            ranked.emplace_back(-std::rint(1e4 * band(i - first, j) / scale), j);
        }
        const auto end = ranked.begin() + std::min(kNeighbours, ranked.size());
        std::partial_sort(ranked.begin(), end, ranked.end());
        for (auto entry = ranked.begin(); entry != end; ++entry)
          neighbours_[i].push_back(entry->second);
      }
    });
  }
}

std::vector<Index> ReceptiveFields::field_around(Index centre, Index size) const {
  const auto wanted = static_cast<std::size_t>(size);
  std::vector<Index> field{centre};
  std::vector<bool> taken(neighbours_.size());
  taken[centre] = true;
  for (std::size_t next = 0; next < field.size() && field.size() < wanted; ++next) {
    for (Index neighbour : neighbours_[field[next]]) {
      if (taken[neighbour] || field.size() == wanted) continue;
      taken[neighbour] = true;
      field.push_back(neighbour);
    }
  }
  return field;
}

template <class T>
Matrix<T> ReceptiveFields::encoded_patterns(const Matrix<T>& encoder, Index size, Index nodes,
                                            Random random) const {
  Matrix<T> patterns = Matrix<T>::Zero(nodes, encoder.cols());
  // Or inputs that vary little would count for little twice: in the pattern, and in the row.
  const double usual = deviation_.mean() + 1e-300;
  const RowVector<double> evening = usual / (deviation_.array() + 0.3 * usual);
  const Index step = ceil_div(kNumbersInPairs, 2 * x_.cols);
  for (Index done = 0; done < nodes; done += step) {
    std::vector<Random> generators;
    std::vector<Index> drawn;
    for (Index node = done; node < std::min(done + step, nodes); ++node) {
      Random& generator = generators.emplace_back(random.spawn(static_cast<std::uint64_t>(node)));
      for (int i = 0; i < 2; ++i) drawn.push_back(rows_[draw(cumulative_weight_, generator)].row);
    }
    Matrix<double> pairs = pick_rows(x_, drawn);
    ChainSource<double>(scale_, Table::of(pairs)).read(0, 0, pairs);
    const Index cost = std::min(size, encoder.rows()) * encoder.cols();
    parallel_ranges(pairs.rows() / 2, cost, [&](Index first, Index count) {
      for (Index i = first; i < first + count; ++i) {
        Random& generator = generators[i];
        const std::vector<Index> field = field_around(draw(cumulative_deviation_, generator), size);
        const auto length = static_cast<Index>(field.size());
        RowVector<double> fade(length), values(length);
        for (Index k = 0; k < length; ++k) {
          const Index input = field[k];
          fade[k] = 1 - std::sqrt(static_cast<double>(k) / static_cast<double>(length));
          values[k] = fade[k] * (pairs(2 * i, input) - pairs(2 * i + 1, input) +
                                 kJitter * deviation_[input] * generator.bell());
        }
        const double removed = std::max(0.0, 1 - kSmallField / static_cast<double>(field.size()));
        values -= removed * values.dot(fade) / fade.squaredNorm() * fade;
        for (Index k = 0; k < length; ++k) {
          kernels<T>().add_scaled(static_cast<T>(values[k] * evening[field[k]]),
                                  encoder.row(field[k]).data(), &patterns(done + i, 0),
                                  encoder.cols());
        }
      }
    });
  }
  return patterns.transpose();
}

#define ELMCORE_INSTANTIATE(T)                                                                 \
  template ReceptiveFields::ReceptiveFields(const Covariance<T>&, const Table&, Weights);      \
  template Matrix<T> ReceptiveFields::encoded_patterns(const Matrix<T>&, Index, Index, Random) \
      const;
ELMCORE_INSTANTIATE(float)
ELMCORE_INSTANTIATE(double)
#undef ELMCORE_INSTANTIATE

}  // namespace elmcore
