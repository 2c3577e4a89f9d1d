// The innermost loops, as one table of functions for each instruction set. Only plain pointers
// cross this boundary. No kernel allocates, throws or uses threads.
#pragma once

#include "simd/numbers.hpp"
#include "simd/random.hpp"

namespace elmcore {

enum class Element { kUint8, kInt8, kUint16, kInt16, kInt32, kInt64, kFloat32, kFloat64 };

// Calls work(zero), with a zero of the element's type.
template <class Work>
void with_type_of(Element element, const Work& work) {
  switch (element) {
    case Element::kUint8:
      return work(std::uint8_t());
    case Element::kInt8:
      return work(std::int8_t());
    case Element::kUint16:
      return work(std::uint16_t());
    case Element::kInt16:
      return work(std::int16_t());
    case Element::kInt32:
      return work(std::int32_t());
    case Element::kInt64:
      return work(std::int64_t());
    case Element::kFloat32:
      return work(float());
    case Element::kFloat64:
      return work(double());
  }
}

enum class Update { kAssign, kAdd, kSubtract };

// gaussian is exp(-x²); hardlim is 1 where x >= 0 and 0 elsewhere. The rest make kernels. Of a
// negated squared distance x, cut off at 0, exp is exp(x), and matern is (1 + r) exp(−r) with
// r = √−x.
enum class Activation {
  kIdentity,
  kSigmoid,
  kTanh,
  kRelu,
  kSine,
  kGaussian,
  kHardLimit,
  kExp,
  kMatern,
  kSquare,
  kCube,
  kQuartic,
  kQuintic
};

// The noise that a denoising autoencoder learns to remove from values in [0, 1].
// The kinds apply in this order. Shares are rounded to multiples of 2⁻¹⁶.
struct Corruption {
  double gaussian = 0;  // the standard deviation of the noise that is added
  double masking = 0;   // the share that is set to 0
  // The mean share that is set to 0 or 1, half each. A row's own is drawn from 0 to twice that,
  // or the encoder would come to rely on the brightness that the salt adds.
  double salt_and_pepper = 0;
};

namespace simd {

// Contiguous rows, `stride` numbers apart.
template <class T>
struct Block {
  T* data;
  Index rows, cols, stride;
};

// One block of a product, from packed panels.
template <class Factor, class Result>
struct Sweep {
  const Factor *left, *right;
  Index depth;  // as packed
  Block<Result> out;
  Update update;
  Index diagonal;                      // row i needs no column beyond i + diagonal
  const float *row_units, *col_units;  // for integers that were rounded before they were packed
};

inline constexpr Index kMostPackedLines = 192;  // in one call; a whole number of any panels

template <class Input, class Factor, class Result>
struct ProductKernel {
  // Packs rows of a left factor or columns of a right one into panels, each stored step by step
  // along the sum. The last panel is padded with zeros.
  using Pack = void (*)(const Input* from, Index lines, Index line_stride, Index depth,
                        Index step_stride, Factor* to);

  Index rows, cols;  // of a tile in registers, and so the widths of the panels
  Index block_cols;  // of a block in the L2 cache
  Index slab_depth;  // steps of the sum that are packed at once
  Index (*packed_depth)(Index depth);
  Pack pack_left, pack_right;
  void (*sweep)(const Sweep<Factor, Result>&);
};

// Rows of a factor are eliminated this many at a time; a whole number of any tiles.
inline constexpr Index kLeaf = 48;

// Rows of a RunningFactor are padded to this many numbers, and smaller pivots count as zero.
inline constexpr Index kFactorLanes = 8;
inline constexpr int kMostRotated = 4;  // rows in one pass
inline constexpr double kLeastPivot = 1e-300;

// A rule that reads its gate from one cache line, and writes its own two gates to others. Line 0
// holds ones.
template <class T>
struct RuleOnLines {
  std::int32_t column, gate, passed, left;
  T start, slope;
};
inline constexpr Index kRulesAtOnce = 64;

// As many rules as fill a cache line, for one row. That row's numbers are its inputs, and then a
// page for each bundle: the values of its rules, and what they leave of their gates.
template <class T>
struct alignas(64) RuleBundle {
  static constexpr int kSize = 64 / sizeof(T), kPage = 2 * kSize;
  struct Pages {
    Index first, last;  // where each starts
  };

  T starts[kSize], slopes[kSize];
  std::int32_t columns[kSize], gates[kSize];  // places among the numbers
  Pages of_columns, of_gates;
  int passes;  // more than 1 if some of its rules are the gates of others
};

// A rule while it is trained: size * gate * (ramp − centre).
struct CentredRule {
  float start, slope, centre, size;
};

// Weights in panels of `product.cols` columns, `apart` from each other, or in rows for `dots`.
template <class T>
struct PackedWeights {
  const T* data;
  Index inputs, outputs, apart;
};

// The weights of one pool that are not zero.
struct Span {
  Index first, end;
};

// PooledFilters, for an image that has its margins. The filters are padded to one vector register,
// or else to panels of two.
template <class T>
struct PackedFields {
  Index field_height, field_width, channels, width, stride, count, padded;
  const T *weights, *bias;
  Activation activation;
  bool split;
  T threshold;
  Block<const T> down, across;
  const Span *across_spans, *down_spans;  // of each pool; of the pools that hold each line
};

// Convolutions, laid out for lines that are padded with zeros.
inline constexpr int kTaps = 9;
struct SeriesKernel {
  Index dilation, places, terms_end, pools_end;
};
template <class T>
struct SeriesTerm {
  Index start;  // among the lines, of its first tap at its first place
  T weights[kTaps];
};
template <class T>
struct PackedSeries {
  const SeriesKernel *kernels, *end;
  const SeriesTerm<T>* terms;
  const T* thresholds;
};

template <class T>
struct SparseEntry {
  std::int32_t col;
  T value;
};

// One problem of FISTA, where image = z H.
template <class T>
struct FistaRow {
  const T *linear, *thresholds;
  T *z, *old_z, *image, *old_image;
  Index size;
  bool positive;
  const Index* group_ends;  // null, or ascending to `size`; a group has its first one's threshold
};
struct FistaMeasures {
  double violation;         // of the optimality conditions
  double square, largest;   // of z
  double move, move_image;  // the last move's products with itself, and with its image
};

inline constexpr double kMeanDecay = 0.9, kSquareDecay = 0.999;  // of Adam

template <class T>
struct KernelsOf {
  Index lanes;  // of a vector register

  T (*dot)(const T* x, const T* y, Index size);
  void (*add_scaled)(T factor, const T* x, T* y, Index size);
  // NaN if any number is not finite.
  T (*largest_magnitude)(const T* x, Index size);
  // x = (x − centre) * factor
  void (*centre)(T* x, const T* centre, T factor, Index size);
  // From contiguous rows of any alignment.
  void (*convert)(Element element, const std::byte* from, Index row_bytes, Block<T> out);
  // out = (x − offset) * scale + shift in each row. `shift` may be null, and `out` may be `x`.
  void (*affine)(Block<const double> x, const double* offset, const double* scale,
                 const double* shift, T* out, Index out_stride);
  // Each column's weighted mean, and weighted sum of squares about it. `weights` may be null.
  void (*moments)(Block<const T> x, const double* weights, double total, double* mean,
                  double* squares);
  // Lowers `low` and raises `high` to hold each row of positive weight. `weights` may be null.
  void (*widen)(Block<const T> x, const double* weights, T* low, T* high);
  void (*draw_bells)(Random random, double scale, T* out, Index size);
  // x = activation(x + bias) in each row. NaN stays NaN.
  void (*activate)(Activation activation, const T* bias, Block<T> x);

  // out = a x, and out = x a
  void (*times_vector)(Block<const T> a, const T* x, T* out);
  void (*vector_times)(Block<const T> a, const T* x, T* out);
  void (*transpose)(Block<const T> from, T* to, Index to_stride);
  ProductKernel<T, T, T> product;
  // Updates rows [first, end) of c with `a`, read where it lies, times one packed panel. `a` has at
  // least a tile's rows.
  void (*narrow_product)(Block<const T> a, Index first, Index end, const T* panel, Block<T> c,
                         Update update);
  // Adds the lower triangle of slabᵀ slab. Both are aligned, padded to tiles, and of one stride.
  void (*add_slab_gram)(Block<const T> slab, T* sum);
  // out = Σ value * b.row(col)
  void (*combine_rows)(const SparseEntry<T>* first, const SparseEntry<T>* end, Block<const T> b,
                       T* out);

  // As `cholesky`, `solve_lower` and `solve_lower_transposed`, for up to kLeaf unknowns.
  bool (*factor_leaf)(Block<T> a);
  void (*substitute)(Block<const T> lower, Block<T> rows, bool transposed);
  // Of any size. The lanes run along the rows of L, which suits few right-hand sides.
  void (*substitute_few)(Block<const T> lower, Block<T> rows, bool transposed);

  // out = in weights, in rows that are padded as PackedLayer has them.
  void (*panels)(const PackedWeights<T>& weights, Block<const T> in, Block<T> out);
  void (*dots)(const PackedWeights<T>& weights, Block<const T> in, Block<T> out);
  void (*pool_filters)(const PackedFields<T>& fields, const T* image, T* out, T* scratch);
  // The lines and the responses need a register of room beyond their ends.
  void (*pool_series)(const PackedSeries<T>& series, const T* lines, T* out, T* responses);

  // One for each column of `out`. The scratch has a line for each column of `in`, for each of
  // kRulesAtOnce, and for each gate.
  void (*rules_across_rows)(const RuleOnLines<T>* rules, Block<const T> in, Block<T> out,
                            T* scratch);

  // The same, but each row gets only the sum of `count` weighted rules, which fill whole bundles.
  void (*sum_rules_across_rows)(const RuleOnLines<T>* rules, const T* weights, Index count,
                                Block<const T> in, Block<T> out, T* scratch);

  // Fills a row's `numbers` from `pages` on. Unless `weights` is null, it returns that same sum.
  T (*rules_of_row)(const RuleBundle<T>* bundles, const T* weights, Index count, const T* numbers,
                    T* pages);

  FistaMeasures (*measure_fista)(const FistaRow<T>& row);
  // Writes the next iterate over old_z, and spoils old_image. True if the momentum overshot.
  bool (*step_fista)(const FistaRow<T>& row, T momentum, T rate);

  // Returns how many of the noisy values are not 0.
  Index (*corrupt)(const Corruption& corruption, const T* clean, T* noisy, Index size,
                   Random random);
  // Returns ‖y − x‖², and turns the sigmoid's output y into `share` of its input's gradient.
  T (*compare)(T* y, const T* x, T share, Index size);
  // delta = (delta + extra) * h * (1 − h)
  void (*through_sigmoid)(T* delta, const T* extra, const T* h, Index size);
  // The three arrays are blocks of the gradient's size, and of this stride.
  void (*adam)(Block<const T> gradient, T* values, T* mean, T* square, Index stride, T rate,
               T epsilon);
};

// A tile of a ByteMatrix, whose numbers are middle + step * byte in each column. Those of a block
// of rows follow each other.
inline constexpr Index kByteRows = 384, kByteCols = 576;  // an odd number of cache lines
inline constexpr Index kMostByteVectors = 10;             // their sums stay in registers
struct ByteTiles {
  const std::int8_t* bytes;
  const float *middles, *steps;
};

// Vectors of up to kByteRows numbers, as whole multiples of their units.
struct RoundedVectors {
  std::int16_t pairs[kByteRows * kMostByteVectors];
  float units[kMostByteVectors], totals[kMostByteVectors];
};

struct Kernels : KernelsOf<float>, KernelsOf<double> {
  const char *name, *extensions;

  // Brings x to mean 0 and variance 1, after adding `floor` to its variance.
  void (*standardize)(double* x, Index size, double floor);
  // A hash that zeros add nothing to; see fingerprint_of.
  std::uint64_t (*fingerprint)(const double* x, Index size);
  // In place. The first cuts x off at −100.
  void (*exponential)(double* x, Index size);
  void (*logarithm)(double* x, Index size);
  // Turns log odds into probabilities, and returns their weighted cross-entropy with the truth.
  double (*logistic)(double* x, const double* truth, const double* weights, Index size);
  // Across rows, and with the same bits on every instruction set. It also writes both new gates.
  void (*centred_rule)(const float* x, const float* gate, CentredRule rule, float* passed,
                       float* left, float* out, Index rows);
  // Solves L z = x for each column x, where L is unit bidiagonal, and adds Σ z² / pivot to `forms`.
  void (*bidiagonal_forms)(Block<const double> x, const double* below, const double* pivots,
                           double* forms);
  // Adds to each column's weighted sum and sum of squares, and to its product with y. `weights` and
  // `y` may be null.
  void (*add_column_sums)(Block<const double> x, const double* weights, const double* y,
                          double* sums, double* squares, double* products);
  // Turns each pair (x, y) through an angle.
  void (*rotate)(double* x, double* y, Index size, double cosine, double sine);

  // On a strip of a RunningFactor, which starts at its first row's diagonal. The first leaves what
  // is left of each row's weight. The others solve kFactorLanes unknowns of each of `rows`, so
  // that few steps wait for each other.
  void (*rotate_into)(Block<double> strip, double* pivots, Block<double> rows, double* weights);
  void (*substitute_forward)(const double* u, Index stride, Block<double> rows);
  void (*substitute_back)(const double* u, Index stride, Block<double> rows);

  // Returns the squared rounding error to be expected, which is NaN unless all is finite.
  double (*store_bytes)(Block<const float> values, std::int8_t* bytes, float* middles,
                        float* steps);
  void (*read_bytes)(ByteTiles tiles, Index row, float* out, Index size);
  // out = vectors tilesᵀ
  void (*bytes_times)(ByteTiles tiles, Block<const float> vectors, Block<float> out);
  void (*round_vectors)(Block<const float> vectors, RoundedVectors& rounded);
  // out += rounded tile. It fetches the tile `next` on the way.
  void (*add_times_bytes)(const RoundedVectors& rounded, ByteTiles tile, const std::int8_t* next,
                          Block<float> out);

  // Products of 16-bit integers. All are empty unless the processor gains by them.
  // This rounds up to kMostPackedLines columns in place, and writes them in pairs of rows.
  void (*round_band)(Block<float> band, std::int32_t* pairs, Index pair_stride, float* units);
  ProductKernel<std::int32_t, std::int32_t, float> of_pairs;
  ProductKernel<float, std::int32_t, float> of_rounded;  // which rounds as it packs
  // The same for bytes, in fours. It takes the units, and adds to each column's squared errors.
  void (*round_band_to_bytes)(Block<float> band, const float* units, std::int32_t* quads,
                              Index stride, float* errors);
  ProductKernel<std::int32_t, std::int32_t, float> of_quads;
};

bool has_vnni();  // of AVX-512

// Call one only if the processor has its set.
Kernels baseline_kernels();
Kernels avx2_kernels();
Kernels avx512_kernels();

}  // namespace simd
}  // namespace elmcore
