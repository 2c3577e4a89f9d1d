#include <string>
#include <utility>

#include "common.hpp"
#include "training/dpelm.hpp"

namespace elmcore::bindings {
namespace {

using namespace py::literals;

py::object py_dpelm(const py::object& x, const py::object& y, Index classes,
                    const WeightArray& weights, const SubjectArray& groups, const AnyChain* encoder,
                    Index nodes, const std::string& activation,
                    const std::optional<std::string>& scaling, std::optional<double> input_alpha,
                    std::optional<double> alpha, std::uint64_t seed, bool resumable, bool linear,
                    const py::dtype& dtype, const Progress& progress) {
  const Table table = table_of(x);
  const Targets targets = targets_of(y, classes, table.rows, groups);
  const double* row_weights = weights_of(weights, table.rows);
  DpelmOptions options{
      nodes, activation_named(activation), std::nullopt, input_alpha, alpha, seed, resumable,
      linear};
  if (scaling) options.scaling = scaling_named(*scaling);
  return in_precision(dtype, [&](auto zero) {
    using T = decltype(zero);
    const Chain<T>* front = encoder ? std::get_if<Chain<T>>(&encoder->chain) : nullptr;
    require(!encoder || (front && front->inputs() == table.cols), "the encoder does not suit X");
    Dpelm<T> model = without_gil(
        progress, [&] { return train_dpelm(table, targets, row_weights, front, options); });
    return py::dict(**dict_of_network(model), "drawn"_a = std::move(model.drawn),
                    "scaling"_a = name_of(model.scaling), "input_alpha"_a = model.input_alpha,
                    "alpha"_a = model.alpha);
  });
}

}  // namespace

void register_dpelm(py::module_& module) {
  py::list names;
  for (Activation activation : kInvertibleActivations) names.append(name_of(activation));
  module.attr("INVERTIBLE_ACTIVATIONS") = py::tuple(names);
  module.def("train_dpelm", &py_dpelm, "x"_a, "y"_a, "classes"_a, "weights"_a, "groups"_a,
             py::kw_only(), "encoder"_a, "nodes"_a, "activation"_a, "scaling"_a, "input_alpha"_a,
             "alpha"_a, "seed"_a, "resumable"_a, "linear"_a, "dtype"_a, "progress"_a);
}

}  // namespace elmcore::bindings
