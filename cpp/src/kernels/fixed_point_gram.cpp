#include "elmcore/kernels/fixed_point_gram.hpp"

#include <algorithm>
#include <cstdint>
#include <stdexcept>

#include "blocked_product.hpp"
#include "elmcore/kernels/allocate.hpp"

namespace elmcore {

#if defined(__GNUC__) && defined(EIGEN_VECTORIZE_AVX2)

namespace {

constexpr Index kLeastCols = 1536;
constexpr float kLength = 46000;  // with rounding, still below the root of 2³¹
constexpr float kLargest = 32000;

// Each 32-bit number of a factor holds two steps of the sum.
class PairKernel {
  using FloatKernel = detail::Microkernel<float>;

 public:
  using Factor = std::int32_t;
  using Result = float;
  static constexpr int kLanes = FloatKernel::kLanes, kPackets = FloatKernel::kPackets;
  static constexpr int kRows = FloatKernel::kRows, kCols = FloatKernel::kCols;

  // `units` has each column's unit, and is padded to a whole number of tiles.
  explicit PairKernel(const float* units) : units_(units) {}

  void tile(detail::Place place, Index depth, const Factor* a, const Factor* b, View<float>& result,
            Update) const {
    float* c = &result(place.row, place.col);
    const Index stride = result.outerStride();
    if (place.rows == kRows && place.cols == kCols)
      return add_full_tile(place, depth, a, b, c, stride);
    Eigen::Matrix<float, kRows, kCols, Eigen::RowMajor> sum;
    add_full_tile(place, depth, a, b, sum.setZero().data(), kCols);
    result.block(place.row, place.col, place.rows, place.cols) +=
        sum.topLeftCorner(place.rows, place.cols);
  }

 private:
#if defined(EIGEN_VECTORIZE_AVX512)
  using Integers = __m512i;
  static Integers broadcast(Factor pair) { return _mm512_set1_epi32(pair); }
  static __m512 to_floats(Integers sum) { return _mm512_cvtepi32_ps(sum); }
  // Assembly, so that no other code of this build may come to need VNNI.
  static void add_products(Integers& sum, Integers a, Integers b) {
    __asm__("vpdpwssd %2, %1, %0" : "+v"(sum) : "v"(a), "v"(b));
  }
#else
  using Integers = __m256i;
  static Integers broadcast(Factor pair) { return _mm256_set1_epi32(pair); }
  static __m256 to_floats(Integers sum) { return _mm256_cvtepi32_ps(sum); }
  // Assembly, or the compiler reorders the additions and runs out of registers.
  static void add_products(Integers& sum, Integers a, Integers b) {
    Integers products;
    __asm__("vpmaddwd %3, %2, %1\n\tvpaddd %1, %0, %0"
            : "+x"(sum), "=&x"(products)
            : "x"(a), "x"(b));
  }
#endif

  void add_full_tile(detail::Place place, Index depth, const Factor* a, const Factor* b, float* c,
                     Index stride) const {
    using namespace Eigen::internal;
    using Packet = FloatKernel::Packet;
    Integers sum[kRows][kPackets];
    ELMCORE_UNROLL
    for (int i = 0; i < kRows; ++i) {
      ELMCORE_UNROLL
      for (int j = 0; j < kPackets; ++j) {
        sum[i][j] = broadcast(0);
        prefetch(c + i * stride + j * kLanes);
      }
    }
    for (Index k = 0; k < depth; ++k, a += kRows, b += kCols) {
      Integers right[kPackets];
      ELMCORE_UNROLL
      for (int j = 0; j < kPackets; ++j) right[j] = reinterpret_cast<const Integers*>(b)[j];
      ELMCORE_UNROLL
      for (int i = 0; i < kRows; ++i) {
        const Integers left = broadcast(a[i]);
        ELMCORE_UNROLL
        for (int j = 0; j < kPackets; ++j) add_products(sum[i][j], left, right[j]);
      }
    }
    ELMCORE_UNROLL
    for (int i = 0; i < kRows; ++i) {
      const Packet row_unit = pset1<Packet>(units_[place.row + i]);
      ELMCORE_UNROLL
      for (int j = 0; j < kPackets; ++j) {
        float* out = c + i * stride + j * kLanes;
        const Packet unit = pmul(row_unit, ploadu<Packet>(units_ + place.col + j * kLanes));
        pstoreu(out, pmadd(to_floats(sum[i][j]), unit, ploadu<Packet>(out)));
      }
    }
  }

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

bool fixed_point_gram_pays(Index cols) {
#if defined(EIGEN_VECTORIZE_AVX512)
  if (!__builtin_cpu_supports("avx512vnni")) return false;
#endif
  return cols >= kLeastCols;
}

void add_fixed_point_gram(View<float> block, View<float> gram) {
  constexpr Index kSlabRows = 2 * detail::kDepth, kBand = 192;
  const Index cols = block.cols();
  Matrix<std::int32_t> pairs = allocate<std::int32_t>(detail::kDepth, cols, "a block of rows");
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
