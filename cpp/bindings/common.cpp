#include "common.hpp"

#include <cstdint>

namespace elmcore::bindings {
namespace {

Element element_of(const py::array& array) {
  if (py::isinstance<py::array_t<double>>(array)) return Element::kFloat64;
  if (py::isinstance<py::array_t<float>>(array)) return Element::kFloat32;
  if (py::isinstance<py::array_t<std::uint8_t>>(array)) return Element::kUint8;
  if (py::isinstance<py::array_t<std::int8_t>>(array)) return Element::kInt8;
  if (py::isinstance<py::array_t<std::uint16_t>>(array)) return Element::kUint16;
  if (py::isinstance<py::array_t<std::int16_t>>(array)) return Element::kInt16;
  if (py::isinstance<py::array_t<std::int32_t>>(array)) return Element::kInt32;
  if (py::isinstance<py::array_t<std::int64_t>>(array)) return Element::kInt64;
  throw py::type_error("the core cannot read this dtype");
}

}  // namespace

void require(bool condition, const char* message) {
  if (!condition) throw py::value_error(message);
}

Table table_of(const py::object& matrix) {
  if (!py::isinstance<py::array>(matrix)) return paged_table_of(matrix);
  const auto array = py::reinterpret_borrow<py::array>(matrix);
  require(array.ndim() == 2 && array.size() > 0, "the core needs a matrix that is not empty");
  return {static_cast<const std::byte*>(array.data()),
          element_of(array),
          array.shape(0),
          array.shape(1),
          array.strides(0),
          array.strides(1)};
}

Targets targets_of(const py::object& y, Index classes, Index rows) {
  const Table values = table_of(y);
  require(values.rows == rows, "X and y differ in rows");
  require(classes == 0 || values.cols == 1, "the core needs one column of labels");
  return {values, classes};
}

const double* weights_of(const WeightArray& weights, Index rows) {
  if (!weights) return nullptr;
  require(weights->size() == rows, "the core needs one weight for each row");
  return weights->data();
}

Monitor::Callback python_callback(const Progress& progress) {
  return [&progress, idle = false](const char* stage, double fraction) mutable {
    if (idle) return;
    const py::gil_scoped_acquire acquired;
    if (PyErr_CheckSignals() != 0) throw py::error_already_set();
    if (progress) {
      if (stage) (*progress)(stage, fraction);
      return;
    }
    // Only the main thread gets signals. The others need not queue for the GIL again.
    const py::module_ threading = py::module_::import("threading");
    idle = !threading.attr("current_thread")().is(threading.attr("main_thread")());
  };
}

}  // namespace elmcore::bindings
