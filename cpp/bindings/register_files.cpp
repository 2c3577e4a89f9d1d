#include <pybind11/stl/filesystem.h>

#include <cerrno>
#include <string>
#include <system_error>

#include "common.hpp"
#include "model/atomic_write.hpp"
#include "model/frozen_model.hpp"

namespace elmcore::bindings {
namespace {

using namespace py::literals;

// Calls work(path), and raises its system errors as Python does.
template <class Work>
auto at_path(const py::object& path, const Work& work) {
  const auto native = path.cast<std::filesystem::path>();
  try {
    return without_gil({}, [&] { return work(native); });
  } catch (const std::system_error& error) {
    errno = error.code().default_error_condition().value();
    PyErr_SetFromErrnoWithFilenameObject(PyExc_OSError,
                                         py::module_::import("os").attr("fspath")(path).ptr());
    throw py::error_already_set();
  }
}

ModelFile open_file(const py::object& path) {
  return at_path(path, [](const auto& native) { return ModelFile(native); });
}

}  // namespace

void register_files(py::module_& module) {
  module.attr("FORMAT_VERSION") = kFormatVersion;
  py::class_<ModelFile>(module, "ModelFile", py::module_local())
      .def_static("open", &open_file, "path"_a)
      .def_static(
          "of_bytes", [](const py::bytes& file) { return ModelFile(std::string_view(file)); },
          "file"_a, py::keep_alive<0, 1>())
      .def("has", &ModelFile::has, "name"_a)
      .def(
          "read",
          [](ModelFile& file, const std::string& name) {
            py::array_t<std::uint8_t> bytes(static_cast<Index>(file.size(name)));
            file.read(name, reinterpret_cast<char*>(bytes.mutable_data()));
            return bytes;
          },
          "name"_a)
      .def("count_steps",
           [](ModelFile& file) {
             const Model model = without_gil({}, [&] { return Model::read(file); });
             return model.chain.steps.size() + model.intervals.has_value();
           })
      .def("freeze", [](ModelFile& file) {
        return without_gil({}, [&] { return std::make_shared<FrozenModel>(Model::read(file)); });
      });

  py::class_<ModelWriter>(module, "ModelWriter", py::module_local())
      .def(py::init([](const py::iterable& steps, const py::dtype& dtype, Index classes,
                       double sharpness) {
             ModelWriter file;
             write_model(file, steps_of(steps), {dtype.itemsize() == 4, classes, sharpness});
             return file;
           }),
           "steps"_a, "dtype"_a, "classes"_a, "sharpness"_a)
      .def(
          "add_bytes",
          [](ModelWriter& file, const std::string& name,
             const py::array_t<std::uint8_t, py::array::c_style>& bytes) {
            file.add(name, 1, 1, bytes.size(), bytes.data(), std::make_shared<py::object>(bytes));
          },
          "name"_a, "data"_a)
      .def("add_strings", &ModelWriter::add_strings, "name"_a, "strings"_a)
      .def(
          "save",
          [](const ModelWriter& file, const py::object& path) {
            at_path(path, [&](const auto& native) { write_atomically(file, native); });
          },
          "path"_a)
      .def("as_bytes", [](const ModelWriter& file) {
        std::string bytes;
        without_gil({}, [&] { file.write([&](std::string_view piece) { bytes += piece; }); });
        return py::bytes(bytes);
      });
}

}  // namespace elmcore::bindings
