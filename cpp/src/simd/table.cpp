// The one file that is compiled for each instruction set.
#include "simd/bytes.hpp"
#include "simd/denoising.hpp"
#include "simd/filters.hpp"
#include "simd/fista.hpp"
#include "simd/layers.hpp"
#include "simd/quad_products.hpp"
#include "simd/rules.hpp"
#include "simd/series.hpp"
#include "simd/triangles.hpp"

namespace elmcore::simd {
namespace ELMCORE_ISA {
namespace {

template <class T>
void fill(KernelsOf<T>& table) {
  table.lanes = kLanes<T>;
  table.product = plainly_packed(sweep_plainly<T>);
  table.transpose = [](Block<const T> from, T* to, Index to_stride) {
    transpose(from.data, from.rows, from.cols, from.stride, to, to_stride);
  };
  table.dot = dot<T>;
  table.add_scaled = add_scaled<T>;
  table.largest_magnitude = largest_magnitude<T>;
  table.centre = centre<T>;
  table.convert = convert<T>;
  table.affine = affine<T>;
  table.moments = moments<T>;
  table.widen = widen<T>;
  table.draw_bells = draw_bells<T>;
  table.activate = activate<T>;
  table.times_vector = times_vector<T>;
  table.vector_times = vector_times<T>;
  table.narrow_product = narrow_product<T>;
  table.add_slab_gram = add_slab_gram<T>;
  table.combine_rows = combine_rows<T>;
  table.factor_leaf = factor_leaf<T>;
  table.substitute = substitute<T>;
  table.substitute_few = substitute_few<T>;
  table.panels = panels<T>;
  table.dots = dots<T>;
  table.pool_filters = pool_filters<T>;
  table.pool_series = pool_series<T>;
  table.rules_across_rows = rules_across_rows<T>;
  table.sum_rules_across_rows = sum_rules_across_rows<T>;
  table.rules_of_row = rules_of_row<T>;
  table.measure_fista = measure_fista<T>;
  table.step_fista = step_fista<T>;
  table.corrupt = corrupt<T>;
  table.compare = compare<T>;
  table.through_sigmoid = through_sigmoid<T>;
  table.adam = adam<T>;
}

}  // namespace
}  // namespace ELMCORE_ISA

Kernels ELMCORE_KERNELS() {
  using namespace ELMCORE_ISA;
  Kernels table{};
  table.extensions = Eigen::SimdInstructionSetsInUse();
  fill<float>(table);
  fill<double>(table);
  table.standardize = standardize;
  table.fingerprint = fingerprint;
  table.exponential = exponential;
  table.logarithm = logarithm;
  table.logistic = logistic;
  table.centred_rule = centred_rule;
  table.bidiagonal_forms = bidiagonal_forms;
  table.add_column_sums = add_column_sums;
  table.rotate = rotate;
  table.rotate_into = rotate_into<>;
  table.substitute_forward = substitute_forward;
  table.substitute_back = substitute_back;
  table.store_bytes = store_bytes;
  table.read_bytes = read_bytes;
  table.bytes_times = bytes_times;
  table.round_vectors = round_vectors;
  table.add_times_bytes = add_times_bytes;
#if defined(ELMCORE_HAS_PAIR_TILE)
  if (PairTile::usable()) {
    table.round_band = round_band;
    table.of_pairs = plainly_packed(sweep_pairs);
    table.of_rounded = {kTileRows,
                        kTileCols<float>,
                        kBlockCols<float>,
                        kMostDepth,
                        RoundingKernel::packed_depth,
                        RoundingKernel::pack<kTileRows>,
                        RoundingKernel::pack<kTileCols<float>>,
                        RoundingKernel::sweep};
#if defined(ELMCORE_HAS_QUAD_TILE)
    table.round_band_to_bytes = Quads::round_band;
    table.of_quads = Quads::kernel();
#endif
  }
#endif
  return table;
}

}  // namespace elmcore::simd
