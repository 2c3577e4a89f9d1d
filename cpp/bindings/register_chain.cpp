#include <string>
#include <utility>

#include "common.hpp"
#include "model/decision.hpp"

namespace elmcore::bindings {
namespace {

using namespace py::literals;

template <class T>
py::dict stages_of(const Chain<T>& chain) {
  const auto copy = [](const auto& values) {
    return py::cast(values, py::return_value_policy::copy);
  };
  py::list layers;
  for (const Layer<T>& layer : chain.layers) layers.append(dict_of_layer(layer));
  return py::dict("dtype"_a = py::dtype::of<T>(), "offset"_a = copy(chain.input.offset),
                  "scale"_a = copy(chain.input.scale), "per_sample"_a = chain.input.per_sample,
                  "layers"_a = layers, "output_scale"_a = copy(chain.output_scale),
                  "output_offset"_a = copy(chain.output_offset),
                  "envelope"_a = py::make_tuple(copy(chain.envelope.low), copy(chain.envelope.high),
                                                copy(chain.envelope.reach)));
}

template <class T>
Layer<T> layer_of(const py::handle& given) {
  Layer<T> layer{given["weights"].cast<Matrix<T>>(), given["bias"].cast<RowVector<T>>()};
  if (given.contains("radial")) layer.radial = given["radial"].cast<RowVector<T>>();
  if (!given.contains("mixed")) {
    layer.activation = activation_named(given["activation"].cast<std::string>());
    return layer;
  }
  for (double code : given["mixed"].cast<std::vector<double>>())
    layer.mixed.push_back(activation_numbered(code));
  return layer;
}

template <class T>
Vector<double> leverages(Chain<T> chain, const py::dict& spread, const Table& x) {
  require(!chain.layers.empty() && chain.inputs() == x.cols, "the rows do not fit the model");
  chain.layers.back() = layer_of<T>(spread);
  chain.output_scale = chain.output_offset = RowVector<double>();
  chain.envelope = {};
  chain.check();
  return without_gil({}, [&] { return sketched_leverages(chain, x); });
}

template <class T>
Chain<T> chain_of(const py::dict& stages) {
  const auto vector = [&](const char* key) { return stages[key].cast<RowVector<double>>(); };
  Chain<T> chain(Scaling{vector("offset"), vector("scale"), stages["per_sample"].cast<bool>()});
  for (const py::handle layer : stages["layers"]) chain.layers.push_back(layer_of<T>(layer));
  chain.output_scale = vector("output_scale");
  chain.output_offset = vector("output_offset");
  if (stages.contains("envelope")) {
    const auto [low, high, reach] = stages["envelope"].cast<std::array<RowVector<double>, 3>>();
    chain.envelope = {low, high, reach};
  }
  chain.check();
  return chain;
}

template <class T>
py::object run(const Chain<T>& chain, const Table& x) {
  if (chain.output_scale.size() > 0)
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

void register_chain(py::module_& module) {
  py::class_<AnyChain>(module, "Chain", py::module_local())
      .def(py::init([](const py::dict& stages) {
             if (stages["dtype"].cast<py::dtype>().itemsize() == 4)
               return AnyChain{chain_of<float>(stages)};
             return AnyChain{chain_of<double>(stages)};
           }),
           "stages"_a)
      .def("stages",
           [](const AnyChain& any) {
             return std::visit([](const auto& chain) { return stages_of(chain); }, any.chain);
           })
      .def("centre",
           [](const AnyChain& any) {
             return std::visit([](const auto& chain) { return chain.input.offset; }, any.chain);
           })
      .def("bounds",
           [](const AnyChain& any) {
             return std::visit([](const auto& chain) { return chain.envelope.bounds(); },
                               any.chain);
           })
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
      .def("best_classes", &best_classes, "x"_a, "classes"_a)
      .def("probabilities", &probabilities, "x"_a, "classes"_a, "sharpness"_a);
}

}  // namespace elmcore::bindings
