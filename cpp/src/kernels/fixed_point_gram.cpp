#include "elmcore/kernels/fixed_point_gram.hpp"

#include <algorithm>
#include <cstdint>
#include <stdexcept>

#include "blocked_product.hpp"
#include "elmcore/kernels/allocate.hpp"
#include "pair_tile.hpp"

namespace elmcore {

#if defined(ELMCORE_HAS_PAIR_TILE)

namespace {

constexpr Index kLeastCols = 1536;
constexpr float kLength = 46000;  // with rounding, still below the root of 2³¹
constexpr float kLargest = 32000;

// Multiplies pairs that are rounded already.
class PairKernel : public detail::PairTile, public detail::PlainPacking<std::int32_t> {
 public:
  // `units` has each column's unit, and is padded to a whole number of tiles.
  explicit PairKernel(const float* units) : units_(units) {}

  void tile(detail::Place place, Index depth, const Factor* a, const Factor* b, View<float>& result,
            Update) const {
    update(place, depth, {a, units_ + place.row}, {b, units_ + place.col}, result, true);
  }

 private:
  const float* units_;
};

// Rounds a band of columns in place, and writes its integers in pairs of rows.
void round_band(View<float> band, View<std::int32_t> pairs, float* units) {
  using Row = Eigen::Array<float, 1, Eigen::Dynamic>;
  Row squares = Row::Zero(band.cols()), largest = squares;
  for (Index i = 0; i < band.rows(); ++i) {
    squares += band.row(i).array().square();
    largest = largest.max(band.row(i).array().abs());
  }
  const Row unit = (squares.sqrt() / kLength).max(largest / kLargest).max(1e-18f);
  const Row per_unit = unit.inverse();
  Row::Map(units, unit.size()) = unit;
  Eigen::Array<std::int32_t, 1, Eigen::Dynamic> whole(band.cols());
  for (Index i = 0; i < band.rows(); ++i) {
    whole = (band.row(i).array() * per_unit).rint().cast<std::int32_t>();
    band.row(i) = whole.cast<float>() * unit;
    auto* pair = reinterpret_cast<std::uint32_t*>(&pairs(i / 2, 0));
    for (Index j = 0, cols = band.cols(); j < cols; ++j) {
      const auto bits = static_cast<std::uint32_t>(whole[j]);
      pair[j] = i % 2 == 0 ? bits & 0xffff : pair[j] | bits << 16;
    }
  }
}

}  // namespace

bool fixed_point_gram_pays(Index cols) { return detail::PairTile::usable() && cols >= kLeastCols; }

void add_fixed_point_gram(View<float> block, View<float> gram) {
  constexpr Index kSlabRows = 2 * PairKernel::kSlabDepth, kBand = 192;
  const Index cols = block.cols();
  Matrix<std::int32_t> pairs =
      allocate<std::int32_t>(PairKernel::kSlabDepth, cols, "a block of rows");
  RowVector<float> units =
      RowVector<float>::Zero(round_up(cols, PairKernel::kCols) + PairKernel::kRows);
  for (Index row = 0; row < block.rows(); row += kSlabRows) {
    const Index rows = std::min(kSlabRows, block.rows() - row);
    parallel_for(ceil_div(cols, kBand), [&](Index band) {
      const Index col = band * kBand, width = std::min(kBand, cols - col);
      round_band(block.block(row, col, rows, width), pairs.middleCols(col, width), &units[col]);
    });
    const auto used = pairs.topRows(ceil_div(rows, 2));
    const TileHook<float> no_hook;
    detail::BlockedProduct<PairKernel>(PairKernel(units.data()), used.transpose(), used, gram,
                                       Update::kAdd, true, no_hook)
        .run();
  }
}

#else

bool fixed_point_gram_pays(Index) { return false; }

void add_fixed_point_gram(View<float>, View<float>) {
  throw std::logic_error("this build has no fixed-point kernel");
}

#endif

}  // namespace elmcore
