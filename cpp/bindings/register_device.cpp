// The trainers' calls to the objects of the package's back end, and what those ask in return.
#include <string>
#include <utility>

#include "python_pager.hpp"
#include "solvers/orthogonal_ridge.hpp"
#include "training/engine/device.hpp"

namespace elmcore::bindings {
namespace {

using namespace py::literals;

// A view, which the back end must not keep.
py::object to_python(const Table& table) {
  if (table.rows == 0) return py::none();
  py::object array;
  with_type_of(table.element, [&](auto zero) {
    array = py::array(py::dtype::of<decltype(zero)>(), {table.rows, table.cols},
                      {table.row_bytes, table.col_bytes}, table.data, py::none());
  });
  return array;
}

py::object to_python(const Side* side) {
  if (!side) return py::none();
  return py::dict(
      "steps"_a = steps_to_python(side->steps), "single"_a = side->single,
      "centre"_a = side->centre.size() > 0 ? to_python(Table::of(side->centre)) : py::none(),
      "values"_a = to_python(side->values.rows));
}

template <class Plain>
py::object to_python(const Plain& value) {
  return py::cast(value);
}

template <class Base>
class PythonBackend : public Base {
 public:
  template <class... Rest>
  explicit PythonBackend(const py::object& object, const Rest&... rest)
      : Base(rest...), object_(shared(object)) {}

  std::vector<Pager::Page> call(const char* method,
                                const Backend::Arguments& arguments) const override {
    return with_gil([&] {
      std::vector<Pager::Page> pages;
      for (const py::handle found : invoke(method, arguments)) {
        const auto array = found.cast<py::object>();
        pages.push_back({0, bindings::table_of(array), shared(array)});
      }
      return pages;
    });
  }

  std::shared_ptr<const Backend> make(const char* method,
                                      const Backend::Arguments& arguments) const override {
    return with_gil(
        [&] { return std::make_shared<PythonBackend<Backend>>(invoke(method, arguments)); });
  }

 private:
  py::object invoke(const char* method, const Backend::Arguments& arguments) const {
    py::list all;
    for (const Backend::Argument& each : arguments)
      all.append(std::visit([](const auto& value) { return to_python(value); }, each));
    return object_->attr("invoke")(method, *all);
  }

  std::shared_ptr<py::object> object_;
};

class PythonDevice final : public PythonBackend<PythonPager<Device>> {
 public:
  PythonDevice(const py::object& rows, Index height, Index width)
      : PythonBackend(rows, rows, height, width) {}

  Index rows() const override { return rows_; }
  Table subset(const std::vector<Index>& rows) const override {
    return with_gil([&] {
      return paged_table_of(blocks_->attr("subset")(
          py::array_t<Index>(static_cast<Index>(rows.size()), rows.data())));
    });
  }
};

py::tuple py_fista_elsewhere(const py::object& backend, const Matrix<double>& gram,
                             const Matrix<double>& cross, Index rows, const py::array& sample,
                             const std::optional<Matrix<double>>& start, double l1, double l2,
                             Index max_iter, std::optional<double> tol) {
  const PythonBackend<Backend> remote(backend);
  const Table some = table_of(sample);
  auto summary = without_gil({}, [&] {
    return fista_elsewhere(gram, cross, rows, some, start.value_or(Matrix<double>()),
                           {l1, l2, max_iter, tol.value_or(kUsualTolerance)}, iteration_of(remote));
  });
  return py::make_tuple(std::move(summary.x), summary.iterations, summary.converged,
                        summary.residual, summary.tolerance);
}

}  // namespace

std::shared_ptr<const Pager> device_of(const py::object& rows, Index height, Index width) {
  return std::make_shared<PythonDevice>(rows, height, width);
}

void register_device(py::module_& module) {
  module.attr("ADAM_DECAYS") = std::pair(simd::kMeanDecay, simd::kSquareDecay);
  module.def("fista_elsewhere", &py_fista_elsewhere, "backend"_a, "gram"_a, "cross"_a, "rows"_a,
             "sample"_a, "x0"_a, "l1"_a, "l2"_a, "max_iter"_a, "tol"_a);
  module.def("rank_cutoff", &detail::rank_cutoff, "rows"_a, "cols"_a, "precision"_a);
  module.def("require_memory", &require_memory, "size"_a, "what"_a);
  module.def(
      "in_stage",
      [](const std::string& name, Index count, const py::function& step) {
        Stage stage(name.c_str(), static_cast<double>(count));
        for (Index i = 0; i < count; ++i) {
          step(i);
          stage.advance(1);
        }
        stage.finish();
      },
      "name"_a, "count"_a, "step"_a);
}

}  // namespace elmcore::bindings
