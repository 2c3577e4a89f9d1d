#include <string>
#include <utility>

#include "common.hpp"

namespace elmcore::bindings {
namespace {

using namespace py::literals;

template <class T>
py::dict stages_of(const Chain<T>& chain) {
  const auto copy = [](const auto& values) {
    return py::cast(values, py::return_value_policy::copy);
  };
  py::list layers;
  for (const Layer<T>& layer : chain.layers) {
    layers.append(py::dict("weights"_a = copy(layer.weights), "bias"_a = copy(layer.bias),
                           "activation"_a = name_of(layer.activation)));
  }
  return py::dict("dtype"_a = py::dtype::of<T>(), "offset"_a = copy(chain.input.offset),
                  "scale"_a = copy(chain.input.scale), "per_sample"_a = chain.input.per_sample,
                  "layers"_a = layers, "output_scale"_a = copy(chain.output_scale),
                  "output_offset"_a = copy(chain.output_offset));
}

template <class T>
Chain<T> chain_of(const py::dict& stages) {
  const auto vector = [&](const char* key) { return stages[key].cast<RowVector<double>>(); };
  Chain<T> chain(Scaling{vector("offset"), vector("scale"), stages["per_sample"].cast<bool>()});
  for (const py::handle layer : stages["layers"]) {
    chain.layers.push_back({layer["weights"].cast<Matrix<T>>(), layer["bias"].cast<RowVector<T>>(),
                            activation_named(layer["activation"].cast<std::string>())});
  }
  chain.output_scale = vector("output_scale");
  chain.output_offset = vector("output_offset");
  chain.check();
  return chain;
}

template <class T>
py::object run(const Chain<T>& chain, const Table& x) {
  if (chain.output_scale.size() > 0)
    return py::cast(without_gil({}, [&] { return forward<double>(chain, x); }));
  return py::cast(without_gil({}, [&] { return forward<T>(chain, x); }));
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
      .def(
          "forward",
          [](const AnyChain& any, const py::object& x) {
            return std::visit([&](const auto& chain) { return run(chain, table_of(x)); },
                              any.chain);
          },
          "x"_a)
      .def(
          "best_classes",
          [](const AnyChain& any, const py::object& x) {
            const Table table = table_of(x);
            py::array_t<Index> best(table.rows);
            Index* places = best.mutable_data();
            without_gil({}, [&] {
              std::visit([&](const auto& chain) { best_classes(chain, table, places); }, any.chain);
            });
            return best;
          },
          "x"_a);
}

}  // namespace elmcore::bindings
