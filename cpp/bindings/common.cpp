#include "common.hpp"

#include <cstdint>

namespace elmcore::bindings {

std::optional<Element> element_of(const py::array& array) {
  const py::dtype dtype = array.dtype();
  if (dtype.byteorder() == '>') return std::nullopt;
  switch (dtype.normalized_num()) {
    case py::dtype::num_of<double>():
      return Element::kFloat64;
    case py::dtype::num_of<float>():
      return Element::kFloat32;
    case py::dtype::num_of<std::uint8_t>():
      return Element::kUint8;
    case py::dtype::num_of<std::int8_t>():
      return Element::kInt8;
    case py::dtype::num_of<std::uint16_t>():
      return Element::kUint16;
    case py::dtype::num_of<std::int16_t>():
      return Element::kInt16;
    case py::dtype::num_of<std::int32_t>():
      return Element::kInt32;
    case py::dtype::num_of<std::int64_t>():
      return Element::kInt64;
    default:
      return std::nullopt;
  }
}

void require(bool condition, const char* message) {
  if (!condition) throw py::value_error(message);
}

Table table_of(const py::object& matrix) {
  if (!py::isinstance<py::array>(matrix)) return paged_table_of(matrix);
  const auto array = py::reinterpret_borrow<py::array>(matrix);
  require(array.ndim() == 2 && array.size() > 0, "the core needs a matrix that is not empty");
  const std::optional<Element> element = element_of(array);
  if (!element) throw py::type_error("the core cannot read this dtype");
  return {static_cast<const std::byte*>(array.data()),
          *element,
          array.shape(0),
          array.shape(1),
          array.strides(0),
          array.strides(1)};
}

Targets targets_of(const py::object& y, Index classes, Index rows, const SubjectArray& subjects) {
  const Table values = table_of(y);
  require(values.rows == rows, "X and y differ in rows");
  require(classes <= 0 || values.cols == 1, "the core needs one column of labels");
  require(!subjects || subjects->size() == rows, "the core needs one group for each row");
  return {values, std::max<Index>(classes, 0), classes == kSigns,
          subjects ? subjects->data() : nullptr};
}

const double* weights_of(const WeightArray& weights, Index rows) {
  if (!weights) return nullptr;
  require(weights->size() == rows, "the core needs one weight for each row");
  return weights->data();
}

Monitor::Callback python_callback(const Progress& progress) {
  return [&progress, idle = false](const char* stage, double fraction) mutable {
    if (idle) return;
    with_gil([&] {
      if (PyErr_CheckSignals() != 0) throw py::error_already_set();
      if (progress) {
        if (stage) (*progress)(stage, fraction);
        return;
      }
      // Only the main thread gets signals. The others need not queue for the GIL again.
      const py::module_ threading = py::module_::import("threading");
      idle = !threading.attr("current_thread")().is(threading.attr("main_thread")());
    });
  };
}

}  // namespace elmcore::bindings
