// The parts of which the package builds a network for images.
#include <algorithm>
#include <cstdint>
#include <utility>

#include "common.hpp"
#include "training/features/patch_filters.hpp"
#include "training/features/whitening.hpp"
#include "training/rows/distinct_rows.hpp"
#include "training/rows/scaling.hpp"

namespace elmcore::bindings {
namespace {

using namespace py::literals;

template <class Learn>
py::tuple layer_of_sample(const py::object& sample, const Learn& learn) {
  const Table table = table_of(sample);
  Layer<double> layer =
      without_gil({}, [&] { return learn(read_all(TableSource<float>(table), "a sample")); });
  return py::make_tuple(std::move(layer.weights), std::move(layer.bias));
}

// Each of the images is there in so many copies. The last product may round, as in any training.
template <class T>
Matrix<T> image_codes(const Chain<T>& chain, const Table& x, Index copies) {
  require(chain.inputs() == x.cols && copies > 0, "the images do not fit the model");
  Matrix<T> codes = allocate<T>(x.rows, chain.outputs(), "the images' features");
  const ChainSource<T> source(chain, x, Rounding::kAllowed);
  Stage stage("images", static_cast<double>(x.rows));
  constexpr Index kStep = 384;
  for (Index row = 0; row < x.rows; row += kStep) {
    const Index count = std::min(kStep, x.rows - row);
    source.read(row, 0, codes.middleRows(row, count));
    for (Index i = row; i < row + count; ++i) {
      if (!all_finite(&codes(i, 0), codes.cols())) refuse_overflow(i / copies, "X");
    }
    stage.advance(static_cast<double>(count));
  }
  stage.finish();
  return codes;
}

}  // namespace

void register_images(py::module_& module) {
  module.def(
      "draw_rows",
      [](const py::object& x, const WeightArray& weights, Index count) {
        const Table table = table_of(x);
        const double* given = weights_of(weights, table.rows);
        return without_gil({}, [&] {
          const UnitWeights unit(given, table.rows);
          const Scaling scaling =
              ColumnStatistics(table, unit.view(), "X").scaling(ScalingKind::kStandard);
          const auto distinct = distinct_rows(table, scaling, unit.view(), Index{1} << 17);
          return std::pair(evenly_drawn(distinct, count), distinct.size());
        });
      },
      "x"_a, "weights"_a, "count"_a);
  module.def(
      "patch_filters",
      [](const py::object& patches, Index count, double damping, bool both_signs, bool levels,
         std::uint64_t seed) {
        require(count > 0 && damping > 0, "count and damping must be positive");
        return layer_of_sample(patches, [&](Matrix<float> rows) {
          return patch_filters(std::move(rows), {count, damping, both_signs, levels}, Random(seed));
        });
      },
      "patches"_a, "count"_a, "damping"_a, "both_signs"_a, "levels"_a, "seed"_a);
  module.def(
      "principal_layer",
      [](const py::object& sample, Index count, std::uint64_t seed) {
        require(count > 0, "count must be positive");
        return layer_of_sample(sample, [&](Matrix<float> rows) {
          return principal_layer(std::move(rows), count, Random(seed));
        });
      },
      "sample"_a, "count"_a, "seed"_a);
  module.def(
      "image_codes",
      [](const AnyChain& any, const py::object& x, Index copies, const Progress& progress) {
        const Table table = table_of(x);
        return std::visit(
            [&](const auto& chain) {
              return py::cast(
                  without_gil(progress, [&] { return image_codes(chain, table, copies); }));
            },
            any.chain);
      },
      "chain"_a, "x"_a, "copies"_a, "progress"_a);
}

}  // namespace elmcore::bindings
