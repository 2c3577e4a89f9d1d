#include <string>
#include <utility>

#include "common.hpp"
#include "model/column_effects.hpp"
#include "model/decision.hpp"

namespace elmcore::bindings {
namespace {

using namespace py::literals;

template <class T>
Numbers numbers_of(const py::handle& given) {
  const auto array = py::array_t<T, py::array::c_style | py::array::forcecast>::ensure(given);
  require(array && (array.ndim() == 1 || array.ndim() == 2), "a step holds vectors and matrices");
  const Index cols = array.shape(array.ndim() - 1);
  Matrix<T> values = allocate<T>(array.ndim() == 2 ? array.shape(0) : 1, cols, "the model");
  std::copy_n(array.data(), values.size(), values.data());
  return values;
}

Record record_of(std::string kind, const py::dict& arrays) {
  Record record{std::move(kind)};
  for (const auto& [name, values] : arrays) {
    const bool single = py::isinstance<py::array_t<float>>(values);
    record.arrays[name.cast<std::string>()] =
        single ? numbers_of<float>(values) : numbers_of<double>(values);
  }
  return record;
}

template <class T>
Vector<double> leverages(const Chain<T>& model, const py::dict& spread, const Table& x) {
  require(model.inputs() == x.cols, "the rows do not fit the model");
  Chain<T> chain = model.without_last_layer();
  // Unless they were pruned together, it leaves out the rules.
  if (py::len(spread["weights"]) != static_cast<std::size_t>(chain.outputs()))
    chain.steps.back() = Layer<T>(chain.last_nodes());
  Record sketch = record_of("dense identity",
                            py::dict("weights"_a = spread["weights"], "bias"_a = spread["bias"]));
  chain.add(*Layer<T>::read(sketch, chain.outputs()));
  return without_gil({}, [&] { return sketched_leverages(chain, x); });
}

template <class T>
py::object run(const Chain<T>& chain, const Table& x) {
  if (!is_layer(chain.steps.back()))
    return py::cast(without_gil({}, [&] { return forward<double>(chain, x); }));
  return py::cast(without_gil({}, [&] { return forward<T>(chain, x); }));
}

Matrix<double> class_scores(const AnyChain& any, const Table& x, Index classes) {
  return std::visit(
      [&](const auto& chain) {
        require(classes == 0 || label_columns(classes) == chain.outputs(),
                "the classes do not fit the model");
        return forward<double>(chain, x);
      },
      any.chain);
}

Vector<Index> best_classes(const AnyChain& any, const py::object& x, Index classes) {
  const Table table = table_of(x);
  return without_gil({}, [&] { return decide(class_scores(any, table, classes), classes); });
}

Matrix<double> probabilities(const AnyChain& any, const py::object& x, Index classes,
                             double sharpness) {
  const Table table = table_of(x);
  return without_gil({},
                     [&] { return weigh(class_scores(any, table, classes), classes, sharpness); });
}

}  // namespace

py::list steps_to_python(std::vector<Record> steps) {
  py::list list;
  for (Record& step : steps) list.append(py::make_tuple(step.kind, std::move(step.arrays)));
  return list;
}

std::vector<Record> steps_of(const py::iterable& steps) {
  std::vector<Record> records;
  for (const py::handle step : steps) {
    auto [kind, arrays] = step.cast<std::pair<std::string, py::dict>>();
    records.push_back(record_of(std::move(kind), arrays));
  }
  return records;
}

py::object intervals_to_python(const std::optional<Intervals>& intervals) {
  return intervals ? py::cast(intervals->record().arrays) : py::none();
}

Intervals intervals_of(const py::dict& arrays, Index nodes, Index targets) {
  return Intervals::read(record_of("intervals", arrays), nodes, targets);
}

void register_chain(py::module_& module) {
  const auto of_chain = [](auto ask) {
    return [ask](const AnyChain& any) { return std::visit(ask, any.chain); };
  };
  py::class_<AnyChain>(module, "Chain", py::module_local())
      .def(py::init([](const py::iterable& steps, const py::dtype& dtype) {
             std::vector<Record> records = steps_of(steps);
             for (const Record& record : records)
               require(record.kind != "columns", "a chain takes encoded columns");
             if (dtype.itemsize() == 4) return AnyChain{Chain<float>(std::move(records))};
             return AnyChain{Chain<double>(std::move(records))};
           }),
           "steps"_a, "dtype"_a)
      .def("steps", of_chain([](const auto& chain) { return steps_to_python(chain.records()); }))
      .def("without_last_layer",
           of_chain([](const auto& chain) { return AnyChain{chain.without_last_layer()}; }))
      .def("scaling", of_chain([](const auto& chain) {
             Scaling scaling = chain.scaling();
             return std::pair(std::move(scaling.offset), std::move(scaling.scale));
           }))
      .def_property_readonly("outputs", of_chain([](const auto& chain) { return chain.outputs(); }))
      .def_property_readonly(
          "dtype", [](const AnyChain& any) { return float_dtype(any.chain.index() == 0); })
      .def(
          "forward",
          [](const AnyChain& any, const py::object& x) {
            return std::visit([&](const auto& chain) { return run(chain, table_of(x)); },
                              any.chain);
          },
          "x"_a)
      .def(
          "leverages",
          [](const AnyChain& any, const py::dict& spread, const py::object& x) {
            return std::visit(
                [&](const auto& chain) { return leverages(chain, spread, table_of(x)); },
                any.chain);
          },
          "spread"_a, "x"_a)
      .def("limits",
           [](const AnyChain& any) {
             const Units units =
                 std::visit([](const auto& chain) { return chain.units(); }, any.chain);
             Matrix<double> limits(2, units.scale.size());
             for (Index j = 0; j < limits.cols(); ++j)
               std::tie(limits(0, j), limits(1, j)) = units.envelope.limits(j);
             return limits;
           })
      .def(
          "half_widths",
          [](const AnyChain& any, const py::dict& given, const py::object& x, double coverage) {
            const Table table = table_of(x);
            const auto of = [&](const auto& chain) {
              const Intervals intervals =
                  intervals_of(given, chain.layer(-1).inputs(), chain.outputs());
              return without_gil({},
                                 [&] { return half_widths(chain, intervals, table, coverage); });
            };
            return std::visit(of, any.chain);
          },
          "intervals"_a, "x"_a, "coverage"_a)
      .def(
          "column_effects",
          [](const AnyChain& any, const Matrix<double>& base, const Matrix<double>& other,
             const std::vector<Index>& groups, Index count) {
            const auto of = [&](const auto& chain) {
              require(base.cols() == chain.inputs() && other.cols() == base.cols() &&
                          other.rows() == base.rows(),
                      "the rows do not fit the model");
              return without_gil({},
                                 [&] { return column_effects(chain, base, other, groups, count); });
            };
            return std::visit(of, any.chain);
          },
          "base"_a, "other"_a, "groups"_a, "count"_a)
      .def("best_classes", &best_classes, "x"_a, "classes"_a)
      .def("probabilities", &probabilities, "x"_a, "classes"_a, "sharpness"_a);
}

}  // namespace elmcore::bindings
