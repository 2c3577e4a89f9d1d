// Tables that Python serves page by page: the classes Blocks and Partitions of the package.
// Its SparseRows are read in place, and its DerivedRows are made in the core.
#include <utility>

#include "common.hpp"
#include "model/derived_rows.hpp"
#include "python_pager.hpp"
#include "training/engine/host.hpp"
#include "training/rows/sums.hpp"

namespace elmcore::bindings {
namespace {

using namespace py::literals;

template <class T>
py::dict dict_of(const EquationRequest<T>& request, bool in_double) {
  py::dict dict("centre"_a = RowVector<double>(request.centre), "in_double"_a = in_double,
                "rounds"_a = request.rounding == Rounding::kAllowed, "known"_a = request.known,
                "targets"_a = py::none());
  if (!request.targets) return dict;
  const auto* detrended = dynamic_cast<const Detrended<T>*>(request.targets);
  const auto& targets =
      detrended ? detrended->targets : dynamic_cast<const ScaledTargets<T>&>(*request.targets);
  dict["targets"] = py::dict("classes"_a = targets.classes(),
                             "centre"_a = RowVector<double>(request.target_centre),
                             "offset"_a = RowVector<double>(targets.scaling().offset),
                             "scale"_a = RowVector<double>(targets.scaling().scale));
  if (detrended) {
    dict["targets"]["trend"] = steps_to_python(detrended->trend.records());
    dict["targets"]["rest"] = RowVector<double>(detrended->rest);
  }
  return dict;
}

class PythonPartitions final : public PythonPager<Partitions> {
 public:
  using PythonPager::PythonPager;

  Extent extent(Weights weights, const std::string&) const override {
    return with_gil([&] {
      auto [low, high] = blocks_->attr("extent")(array_of(weights)).cast<Pair>();
      return Extent{std::move(low), std::move(high)};
    });
  }

  Moments moments(Either<Chain> chain, Weights weights) const override {
    return with_gil([&] {
      AnyChain copy = std::visit([](const auto* given) { return AnyChain{*given}; }, chain);
      auto [mean, variance] =
          blocks_->attr("moments")(std::move(copy), array_of(weights)).cast<Pair>();
      return Moments{std::move(mean), std::move(variance)};
    });
  }

  Equations equations(Either<EquationRequest> request, Weights weights,
                      bool in_double) const override {
    return with_gil([&] {
      const py::tuple sums = std::visit(
          [&](const auto* given) {
            return blocks_->attr("equations")(AnyChain{given->features}, dict_of(*given, in_double),
                                              array_of(weights));
          },
          request);
      const auto as = [&](auto zero) -> Equations {
        using Sums = Matrix<decltype(zero)>;
        return NormalEquations<decltype(zero)>{sums[0].cast<Sums>(), sums[1].cast<Sums>()};
      };
      return in_double ? as(double()) : as(float());
    });
  }

  Table place_targets(const Matrix<double>& values) const override {
    return with_gil([&] { return paged_table_of(blocks_->attr("alongside")(values)); });
  }

 private:
  using Pair = std::pair<RowVector<double>, RowVector<double>>;

  py::object array_of(Weights weights) const {
    if (!weights.values) return py::none();
    return py::array_t<double>(rows_, weights.values);
  }
};

// One partition's share of what dict_of asks for.
template <class Sum, class T>
py::object equations_here(const Chain<T>& features, const py::dict& asked, const Table& x,
                          const py::object& y, Weights weights) {
  const auto vector = [](const py::handle& values) { return values.cast<RowVector<double>>(); };
  EquationRequest<T> request{features, vector(asked["centre"])};
  request.known = asked["known"].cast<Index>();
  if (asked["rounds"].cast<bool>()) request.rounding = Rounding::kAllowed;
  std::optional<ScaledTargets<T>> targets;
  std::optional<Detrended<T>> detrended;
  if (const py::object coding = asked["targets"]; !coding.is_none()) {
    request.targets = &targets.emplace(targets_of(y, coding["classes"].cast<Index>(), x.rows),
                                       Scaling{vector(coding["offset"]), vector(coding["scale"])});
    request.target_centre = vector(coding["centre"]);
    require(targets->cols() == request.target_centre.size(), "the partitions of y differ in width");
    if (coding.contains("trend"))
      request.targets = &detrended.emplace(*targets, x, Chain<double>(steps_of(coding["trend"])),
                                           vector(coding["rest"]));
  }
  auto sums = without_gil({}, [&] { return centred_equations<Sum>(request, x, weights); });
  return py::make_tuple(std::move(sums.gram), std::move(sums.cross));
}

// The package has checked that the indices are in range and ascend.
Nonzeros nonzeros_of(const py::tuple& arrays, Index rows) {
  using Indices = py::array_t<std::int64_t, py::array::c_style>;
  using Values = py::array_t<double, py::array::c_style>;
  require(Indices::check_(arrays[0]) && Indices::check_(arrays[1]) && Values::check_(arrays[2]) &&
              Indices(arrays[0]).size() == rows + 1,
          "the core cannot read this sparse matrix");
  return {Indices(arrays[0]).data(), Indices(arrays[1]).data(), Values(arrays[2]).data()};
}

Table table_for(const AnyChain& any, const py::object& x) {
  const Table table = table_of(x);
  require(std::visit([](const auto& chain) { return chain.inputs(); }, any.chain) == table.cols,
          "the partitions differ in width");
  return table;
}

}  // namespace

Table paged_table_of(const py::object& blocks) {
  if (py::hasattr(blocks, "moves")) {
    const auto [height, width, channels] = blocks.attr("image_shape").cast<std::array<Index, 3>>();
    return derived_rows(
        table_of(blocks.attr("source")),
        {height, width, channels, blocks.attr("moves").cast<decltype(Shifts::moves)>()},
        blocks.attr("model").cast<std::shared_ptr<FrozenModel>>());
  }
  const auto [rows, cols] = blocks.attr("shape").cast<std::pair<Index, Index>>();
  require(rows > 0 && cols > 0, "the core needs a matrix that is not empty");
  Table table{nullptr, Element::kFloat64, rows, cols, 0, 0};
  if (py::hasattr(blocks, "nonzeros")) {
    table.nonzeros = nonzeros_of(blocks.attr("nonzeros"), rows);
  } else if (py::hasattr(blocks, "invoke")) {
    table.pager = device_of(blocks, rows, cols);
  } else if (py::hasattr(blocks, "equations")) {
    table.pager = std::make_shared<PythonPartitions>(blocks, rows, cols);
  } else {
    table.pager = std::make_shared<PythonPager<Pager>>(blocks, rows, cols);
  }
  return table;
}

void register_blocks(py::module_& module) {
  module.def(
      "check_finite",
      [](const py::object& x, const std::string& name) {
        const Table table = table_of(x);
        without_gil({}, [&] { return largest_finite_magnitude(table, name); });
      },
      "x"_a, "name"_a);
  module.def(
      "pick_rows",
      [](const py::object& x, const std::optional<std::vector<Index>>& rows,
         const py::dtype& dtype) {
        const Table table = table_of(x);
        return in_precision(dtype, [&](auto zero) {
          using T = decltype(zero);
          return py::cast(without_gil({}, [&]() -> Matrix<T> {
            if (rows) return pick_rows(table, *rows).cast<T>();
            return read_all(TableSource<T>(table), "the output");
          }));
        });
      },
      "x"_a, "rows"_a, "dtype"_a);
  module.def(
      "column_extent",
      [](const py::object& x, const WeightArray& weights, const std::string& name) {
        const Table table = table_of(x);
        const Weights given{weights_of(weights, table.rows)};
        Extent extent = without_gil({}, [&] { return column_extent(table, given, name); });
        return py::make_tuple(std::move(extent.low), std::move(extent.high));
      },
      "x"_a, "weights"_a, "name"_a);
  module.def(
      "output_moments",
      [](const AnyChain& any, const py::object& x, const WeightArray& weights) {
        const Table table = table_for(any, x);
        const Weights given{weights_of(weights, table.rows)};
        Moments moments = without_gil({}, [&] {
          return std::visit([&](const auto& chain) { return output_moments(chain, table, given); },
                            any.chain);
        });
        return py::make_tuple(std::move(moments.mean), std::move(moments.variance));
      },
      "chain"_a, "x"_a, "weights"_a);
  module.def(
      "centred_equations",
      [](const AnyChain& any, const py::dict& request, const py::object& x, const py::object& y,
         const WeightArray& weights) {
        const Table table = table_for(any, x);
        const Weights given{weights_of(weights, table.rows)};
        if (!request["in_double"].cast<bool>())
          return equations_here<float>(std::get<Chain<float>>(any.chain), request, table, y, given);
        return std::visit(
            [&](const auto& chain) {
              return equations_here<double>(chain, request, table, y, given);
            },
            any.chain);
      },
      "chain"_a, "request"_a, "x"_a, "y"_a, "weights"_a);
}

}  // namespace elmcore::bindings
