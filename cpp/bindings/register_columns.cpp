#include <cmath>
#include <limits>
#include <string>
#include <utility>

#include "common.hpp"
#include "model/cells.hpp"
#include "platform/threads.hpp"
#include "training/rows/column_plan.hpp"

namespace elmcore::bindings {
namespace {

using namespace py::literals;

Matrix<double> encode_columns(const py::iterable& step, const py::array& given) {
  const Chain<double> chain(steps_of(py::make_tuple(step)));
  const auto* columns = std::get_if<ColumnPlan>(chain.steps.data());
  const Table cells = table_of(given);
  require(columns && columns->inputs() == cells.cols, "the cells do not fit the columns");
  Matrix<double> encoded = allocate<double>(cells.rows, columns->outputs(), "the encoded table");
  without_gil({}, [&] {
    parallel_ranges(cells.rows, cells.cols + encoded.cols(), [&](Index first, Index count) {
      Matrix<double> block(count, cells.cols);
      cells.read<double>(first, 0, block);
      for (Index i = 0; i < count; ++i) columns->encode(&block(i, 0), &encoded(first + i, 0));
    });
  });
  return encoded;
}

// The rows of the plan.
Numbers planned_numbers(const std::vector<std::string>& types, const py::array& given) {
  const Matrix<double> cells = read_all(TableSource<double>(table_of(given)), "a sample of rows");
  require(static_cast<Index>(types.size()) == cells.cols(), "the cells do not fit the columns");
  return plan_numbers(cell_types_of(types), cells, false).record().arrays.at("plan");
}

// Reads a row of Python's values in well under a microsecond, where they are of the usual types.
struct RowReader {
  struct Column {
    py::object name;
    CellType type;
    py::object codes;
    bool open;  // to a new category, or to its first value
  };
  std::vector<Column> columns;
  std::optional<ColumnPlan> plan;

  static std::optional<double> cell_of(const Column& column, PyObject* value) {
    const bool real = PyFloat_Check(value), text = PyUnicode_CheckExact(value);
    if ((column.type == CellType::kUnused && !column.open) || value == Py_None ||
        (real && std::isnan(PyFloat_AS_DOUBLE(value))))
      return std::numeric_limits<double>::quiet_NaN();
    if (column.type == CellType::kNumber && real) return PyFloat_AS_DOUBLE(value);
    if (column.type == CellType::kNumber && PyLong_Check(value)) {
      int overflow = 0;
      const long long whole = PyLong_AsLongLongAndOverflow(value, &overflow);
      return overflow ? std::nullopt : std::optional(static_cast<double>(whole));
    }
    if (column.type == CellType::kCategory && (PyLong_CheckExact(value) || PyBool_Check(value)))
      return cell_of(column, py::str(py::handle(value)).ptr());
    if (!text && !PyLong_Check(value) && PyIndex_Check(value) &&
        !PySequence_Check(value))  // as NumPy's integers
      return cell_of(column, py::int_(py::reinterpret_borrow<py::object>(value)).ptr());
    if (column.type == CellType::kDate && !text && py::hasattr(value, "toordinal"))
      return cell_of(column, py::str(py::handle(value)).ptr());
    if (!text) return std::nullopt;
    if (column.type == CellType::kCategory) {
      if (PyObject* code = PyDict_GetItem(column.codes.ptr(), value)) return PyFloat_AsDouble(code);
    }
    py::detail::make_caster<std::string_view> utf8;
    if (!utf8.load(value, false)) return std::nullopt;
    const std::string_view given = py::detail::cast_op<std::string_view>(utf8),
                           bare = trimmed(given);
    if (is_gap(bare)) return std::numeric_limits<double>::quiet_NaN();
    if (column.type == CellType::kUnused) return std::nullopt;
    if (column.type == CellType::kDate) return date_in(bare);
    if (column.type == CellType::kNumber) return number_in(bare);
    return bare == given && given.find('\0') == given.npos ? std::optional(-1.0) : std::nullopt;
  }

  // None unless it is a dict, list or tuple that has a usual value for each column.
  py::object read(const py::handle& row) const {
    PyObject* given = row.ptr();
    const bool named = PyDict_CheckExact(given);
    const auto width = static_cast<Py_ssize_t>(columns.size());
    if (!named && !((PyList_CheckExact(given) || PyTuple_CheckExact(given)) &&
                    PySequence_Fast_GET_SIZE(given) == width))
      return py::none();
    py::array_t<double> cells(width);
    double* out = cells.mutable_data();
    for (Py_ssize_t j = 0; j < width; ++j) {
      PyObject* value =
          named ? PyDict_GetItem(given, columns[j].name.ptr()) : PySequence_Fast_GET_ITEM(given, j);
      const std::optional<double> cell = value ? cell_of(columns[j], value) : std::nullopt;
      if (!cell || std::isinf(*cell)) return py::none();
      out[j] = *cell;
    }
    return std::move(cells);
  }

  // The same as a matrix, under the plan if there is one. None also for a gap that is a fault, and
  // for an unknown category in an open column.
  py::object encode(const py::handle& row, bool takes_gaps) const {
    py::object given = read(row);
    if (given.is_none()) return given;
    const double* cells = py::reinterpret_borrow<py::array_t<double>>(given).data();
    const auto width = static_cast<Index>(columns.size());
    for (Index j = 0; j < width; ++j) {
      if (std::isnan(cells[j]) ? !takes_gaps : columns[j].open && cells[j] < 0) return py::none();
    }
    py::array_t<double> out({Index{1}, plan ? plan->outputs() : width});
    plan ? plan->encode(cells, out.mutable_data())
         : void(std::copy_n(cells, width, out.mutable_data()));
    return std::move(out);
  }
};

RowReader row_reader(const std::vector<py::object>& names, const std::vector<std::string>& types,
                     const std::vector<py::dict>& codes, const py::iterable& steps,
                     const std::vector<bool>& open) {
  RowReader reader;
  for (Record& step : steps_of(steps))
    reader.plan = ColumnPlan::read(step, static_cast<Index>(types.size()));
  const std::vector<CellType> known = cell_types_of(types);
  for (std::size_t j = 0; j < known.size(); ++j)
    reader.columns.push_back({names.at(j), known[j], codes.at(j), j < open.size() && open[j]});
  return reader;
}

}  // namespace

std::vector<CellType> cell_types_of(const std::vector<std::string>& names) {
  std::vector<CellType> types;
  for (const std::string& name : names) {
    const auto type = std::find(kCellTypeNames.begin(), kCellTypeNames.end(), name);
    require(type != kCellTypeNames.end(), "unknown type of column");
    types.push_back(static_cast<CellType>(type - kCellTypeNames.begin()));
  }
  return types;
}

void register_columns(py::module_& module) {
  module.def("encode_columns", &encode_columns, "step"_a, "cells"_a);
  module.def("plan_numbers", &planned_numbers, "types"_a, "cells"_a);
  module.attr("GAPS") = py::tuple(py::cast(kGaps));
  module.def("is_gap", &is_gap, "text"_a);
  module.def("number_in", &number_in, "text"_a);
  module.def("date_in", &date_in, "text"_a);
  py::class_<RowReader>(module, "RowReader", py::module_local())
      .def(py::init(&row_reader), "names"_a, "types"_a, "codes"_a, "steps"_a, "open"_a)
      .def("encode", &RowReader::encode, "row"_a, "takes_gaps"_a)
      .def("read", &RowReader::read, "row"_a);
}

}  // namespace elmcore::bindings
