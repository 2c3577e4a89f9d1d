#include <cstdint>
#include <string>

#include "common.hpp"
#include "model/decision.hpp"
#include "model/frozen_model.hpp"

namespace elmcore::bindings {
namespace {

using namespace py::literals;

// Multiply-adds up to which giving up the GIL would cost more than it frees.
constexpr double kBriefWork = 200'000;

// How one method of a Predictor wants its answers.
struct Caller {
  std::shared_ptr<const FrozenModel> model;
  Sink::Kind kind;
  py::dtype dtype;
  Index width;
  bool flat;  // the one answer of a row has no axis
};

std::string shape_text(const py::handle& array) { return py::str(array.attr("shape")); }

bool overlap(const Table& x, const py::array& out) {
  auto low = reinterpret_cast<std::intptr_t>(x.data), high = low + 1;
  for (const Index span : {(x.rows - 1) * x.row_bytes, (x.cols - 1) * x.col_bytes})
    (span < 0 ? low : high) += span;
  const auto first = reinterpret_cast<std::intptr_t>(out.data());
  return first < high && low < first + out.nbytes();
}

Sink sink_in(const py::handle& given, const Caller& caller, const Table& x, bool many) {
  using Api = py::detail::npy_api;
  constexpr int kFlags =
      Api::NPY_ARRAY_C_CONTIGUOUS_ | Api::NPY_ARRAY_ALIGNED_ | Api::NPY_ARRAY_WRITEABLE_;
  if (!py::isinstance<py::array>(given)) throw py::type_error("out must be a NumPy array");
  auto out = py::reinterpret_borrow<py::array>(given);
  const std::optional<Element> element = element_of(out);
  if (element != Element::kFloat32 && element != Element::kFloat64)
    throw py::type_error("out must be float32 or float64; got " +
                         std::string(py::str(out.dtype())));
  require((out.flags() & kFlags) == kFlags, "out must be writeable, aligned and C-contiguous");
  const Index axes = out.ndim() - many;
  if ((axes != 1 && (axes != 0 || !caller.flat)) || (many && out.shape(0) != x.rows) ||
      out.size() != x.rows * caller.width) {
    const py::tuple shape = many ? py::tuple(py::make_tuple(x.rows, caller.width))
                                 : py::tuple(py::make_tuple(caller.width));
    throw py::value_error("out must have shape " + std::string(py::str(shape)) + "; got " +
                          shape_text(out));
  }
  require(x.rows == 0 || !overlap(x, out), "out must not overlap x");
  return {element == Element::kFloat32 ? Sink::kFloat : Sink::kDouble, out.mutable_data()};
}

void run(const FrozenModel& model, const Table& x, Sink sink) {
  if (static_cast<double>(x.rows) * static_cast<double>(model.work()) <= kBriefWork)
    return model.run_or_throw(x, sink);
  without_gil({}, [&] { model.run_or_throw(x, sink); });
}

// None unless `given` is an array that the core can read as it is.
py::object answer(const Caller& caller, const py::handle& given, const py::handle& out) {
  if (Py_TYPE(given.ptr()) != py::detail::npy_api::get().PyArray_Type_) return py::none();
  const auto array = py::reinterpret_borrow<py::array>(given);
  const std::optional<Element> element = element_of(array);
  if (!element) return py::none();
  const FrozenModel& model = *caller.model;
  const bool many = array.ndim() == 2;
  if ((!many && array.ndim() != 1) || array.shape(many) != model.inputs()) {
    const std::string width = std::to_string(model.inputs());
    throw py::value_error("x has shape " + shape_text(array) + ", but the model expects " + width +
                          " features: shape (" + width + ",) or (n, " + width + ")");
  }
  const Table x{static_cast<const std::byte*>(array.data()),
                *element,
                many ? array.shape(0) : 1,
                model.inputs(),
                many ? array.strides(0) : 0,
                array.strides(many)};
  if (!out.is_none()) {
    run(model, x, sink_in(out, caller, x, many));
    return py::reinterpret_borrow<py::object>(out);
  }
  if (caller.kind == Sink::kClass && !many) {
    std::int64_t best = 0;
    run(model, x, {caller.kind, &best});
    return py::int_(best);
  }
  // NumPy's own call, since pybind11's constructor would allocate two vectors.
  const Py_intptr_t shape[] = {x.rows, caller.width};
  const auto& api = py::detail::npy_api::get();
  require_memory(8.0 * static_cast<double>(x.rows) * static_cast<double>(caller.width),
                 "the output");
  auto result = py::reinterpret_steal<py::array>(
      api.PyArray_NewFromDescr_(api.PyArray_Type_, caller.dtype.inc_ref().ptr(),
                                many + !caller.flat, shape + !many, nullptr, nullptr, 0, nullptr));
  if (!result) throw py::error_already_set();
  run(model, x, {caller.kind, result.mutable_data()});
  return result.ndim() == 0 ? py::object(result[py::tuple()]) : py::object(std::move(result));
}

// A bare C function of (x, out), because pybind11's dispatch takes a good part of a microsecond.
py::object function_of(Caller caller) {
  const auto call = +[](PyObject* self, PyObject* const* arguments, Py_ssize_t count) -> PyObject* {
    try {
      if (count != 2) throw py::type_error("the core takes x and out");
      const auto* held = static_cast<const Caller*>(PyCapsule_GetPointer(self, nullptr));
      return answer(*held, arguments[0], arguments[1]).release().ptr();
    } catch (const std::exception&) {
      py::detail::try_translate_exceptions();
      return nullptr;
    }
  };
  static PyMethodDef definition{"answer",
                                reinterpret_cast<PyCFunction>(reinterpret_cast<void (*)()>(call)),
                                METH_FASTCALL, ""};
  const py::capsule self(new Caller(std::move(caller)),
                         [](void* held) { delete static_cast<Caller*>(held); });
  return py::reinterpret_steal<py::object>(PyCFunction_New(&definition, self.ptr()));
}

}  // namespace

void register_frozen(py::module_& module) {
  using Frozen = std::shared_ptr<FrozenModel>;
  module.attr("LEAST_NORMS") = std::pair(kLeastNorm<float>, kLeastNorm<double>);
  module.attr("COVERAGES") = py::tuple(py::cast(Intervals::kCoverages));
  module.attr("VARIANCE_FLOOR") = kVarianceFloor;
  module.attr("MOST_STEPS") = kMostSteps;
  module.attr("MOST_IMAGE_NUMBERS") = PooledFilters::kMostNumbers;
  py::class_<FrozenModel, Frozen>(module, "FrozenModel", py::module_local())
      .def(py::init([](const py::iterable& steps, const py::dtype& dtype, Index classes,
                       double sharpness) {
             std::vector<Record> records = steps_of(steps);
             const ModelSettings settings{dtype.itemsize() == 4, classes, sharpness};
             return without_gil({}, [&] {
               return std::make_shared<FrozenModel>(Model::of(std::move(records), settings));
             });
           }),
           "steps"_a, "dtype"_a, "classes"_a = 0, "sharpness"_a = 0.0)
      .def_property_readonly("inputs", &FrozenModel::inputs)
      .def_property_readonly("outputs", &FrozenModel::outputs)
      .def_property_readonly("classes", &FrozenModel::classes)
      .def_property_readonly("sharpness", &FrozenModel::sharpness)
      .def_property_readonly("dtype",
                             [](const FrozenModel& model) { return float_dtype(model.single()); })
      .def(
          "intervals",
          [](const FrozenModel& model, const py::array& x, double coverage) {
            const Table table = table_of(x);
            require(model.has_intervals(),
                    "predict_interval needs a new fit: this model is from an early release");
            require(table.cols == model.inputs(), "the rows do not fit the model");
            Matrix<double> ends = allocate<double>(table.rows, 2 * model.outputs(), "the output");
            run(model, table, {Sink::kIntervals, ends.data(), coverage});
            return ends;
          },
          "x"_a, "coverage"_a)
      .def("steps", [](const FrozenModel& model) { return steps_to_python(model.records()); })
      .def(
          "scorer",
          [](const Frozen& model, const py::dtype& dtype, bool flat) {
            const bool single = dtype.itemsize() == 4;
            return function_of({model, single ? Sink::kFloat : Sink::kDouble, float_dtype(single),
                                model->outputs(), flat && model->outputs() == 1});
          },
          "dtype"_a, "flat"_a)
      .def(
          "classifier",
          [](const Frozen& model, bool probabilities) {
            const Index width = probability_columns(model->outputs(), model->classes());
            if (probabilities)
              return function_of({model, Sink::kProbabilities, float_dtype(false), width, false});
            require(model->classes() > 0, "the model has no classes");
            return function_of({model, Sink::kClass, py::dtype::of<std::int64_t>(), 1, true});
          },
          "probabilities"_a);
}

}  // namespace elmcore::bindings
