// What the files of the extension share: arrays in, arrays out, and running without the GIL.
#pragma once

#include <pybind11/eigen/matrix.h>
#include <pybind11/numpy.h>
#include <pybind11/pybind11.h>
#include <pybind11/stl.h>

#include <optional>
#include <variant>

#include "gil.hpp"
#include "model/cells.hpp"
#include "platform/monitor.hpp"
#include "training/readout/calibration.hpp"
#include "training/readout/readout.hpp"

namespace elmcore::bindings {

namespace py = pybind11;

using WeightArray = std::optional<py::array_t<double, py::array::c_style>>;
using SubjectArray = std::optional<py::array_t<std::int64_t, py::array::c_style>>;
using Progress = std::optional<py::function>;

struct AnyChain {
  std::variant<Chain<float>, Chain<double>> chain;
};

// A chain that ends with a readout, in the precision that it needs.
inline AnyChain with_readout(Chain<double> model) { return {std::move(model)}; }
inline AnyChain with_readout(Chain<float> model) {
  return drowns_in_rounding(model) ? AnyChain{Chain<double>(model.records())}
                                   : AnyChain{std::move(model)};
}

inline py::dtype float_dtype(bool single) {
  return single ? py::dtype::of<float>() : py::dtype::of<double>();
}

// Nothing if the core cannot read the array in place.
std::optional<Element> element_of(const py::array& array);

// These refer to an array's own memory; a matrix may also be the package's Blocks. With no
// classes, `y` holds real targets, and with kSigns, ±1 for each of several labels.
inline constexpr Index kSigns = -1;
Table table_of(const py::object& matrix);
Table paged_table_of(const py::object& blocks);
Targets targets_of(const py::object& y, Index classes, Index rows,
                   const SubjectArray& subjects = {});
const double* weights_of(const WeightArray& weights, Index rows);

std::vector<CellType> cell_types_of(const std::vector<std::string>& names);

// None, or a dict of plain arrays.
py::object warm_start_to_python(const WarmStart& start);

// Steps are a list of kinds, each with a dict of arrays. A vector stands for a row.
py::list steps_to_python(std::vector<Record> steps);
std::vector<Record> steps_of(const py::iterable& steps);

// None, or a dict of arrays; and the way back, for a readout of this shape.
py::object intervals_to_python(const std::optional<Intervals>& intervals);
Intervals intervals_of(const py::dict& arrays, Index nodes, Index targets);

// What every trained network has.
template <class Model>
py::dict dict_of_network(Model& model) {
  using namespace py::literals;
  return py::dict(
      "chain"_a = with_readout(std::move(model.chain)), "sharpness"_a = model.calibration.sharpness,
      "noise"_a = std::move(model.calibration.noise),
      "spread"_a = model.spread.bias.size() > 0
                       ? py::object(steps_to_python({model.spread.record()})[0][py::int_(1)])
                       : py::none(),
      "intervals"_a = intervals_to_python(model.calibration.intervals),
      "linear_nodes"_a = model.linear_nodes, "profile"_a = std::move(model.profile),
      "warm_start"_a = warm_start_to_python(model.warm_start));
}

void require(bool condition, const char* message);

// Passes reports on to `progress`, and lets Python handle signals.
Monitor::Callback python_callback(const Progress& progress);

template <class Work>
auto without_gil(const Progress& progress, const Work& work) {
  const Monitor monitor(python_callback(progress));
  const ReleasedGil released;
  return work();
}

// Calls work(T()) with T as float or double.
template <class Work>
py::object in_precision(const py::dtype& dtype, const Work& work) {
  if (dtype.itemsize() == 4) return work(0.f);
  return work(0.0);
}

void register_blocks(py::module_& module);
void register_chain(py::module_& module);
void register_columns(py::module_& module);
void register_config(py::module_& module);
void register_device(py::module_& module);
void register_dpelm(py::module_& module);
void register_files(py::module_& module);
void register_frozen(py::module_& module);
void register_images(py::module_& module);
void register_online_ridge(py::module_& module);
void register_sdae(py::module_& module);
void register_solvers(py::module_& module);
void register_stream(py::module_& module);
void register_training(py::module_& module);

}  // namespace elmcore::bindings
