#include <cmath>
#include <cstring>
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

using Texts = std::vector<std::string>;

// The core's reader, for Python's values.
struct ValueReader {
  CellReader cells;
  py::function text_of;  // for a value that is neither text nor a plain number

  // `exact` is cleared if a category was found in another spelling.
  std::optional<double> of_text(Index column, PyObject* text, bool& exact) const {
    Py_ssize_t size = 0;
    const char* bytes = PyUnicode_AsUTF8AndSize(text, &size);
    if (!bytes) PyErr_Clear();  // it has a lone surrogate
    if (!bytes || std::memchr(bytes, 0, size))
      return of_text(column, text_of(py::handle(text)).ptr(), exact);
    const std::string_view given(bytes, size);
    const ColumnReader& own = cells.columns[column];
    if (own.type() == CellType::kUnused) exact = is_gap(trimmed(given));
    if (own.type() != CellType::kCategory) return own.read(given, cells.folds);
    const std::optional<double> code = own.exact_code(given);
    exact = code.has_value();
    return code ? code : own.read(given, cells.folds);
  }

  // Nothing if it is not of the column's type.
  std::optional<double> of_value(Index column, PyObject* value, bool& exact) const {
    exact = true;
    if (PyUnicode_Check(value)) return of_text(column, value, exact);
    const bool real = PyFloat_Check(value);
    if (value == Py_None || (real && std::isnan(PyFloat_AS_DOUBLE(value))))
      return std::numeric_limits<double>::quiet_NaN();
    const bool number = cells.columns[column].type() == CellType::kNumber;
    if (number && real) return PyFloat_AS_DOUBLE(value);
    if (!PyLong_Check(value)) return of_text(column, text_of(py::handle(value)).ptr(), exact);
    int overflow = 0;
    const long long whole = PyLong_AsLongLongAndOverflow(value, &overflow);
    if (number && !overflow) return static_cast<double>(whole);
    return of_text(column, py::str(py::handle(value)).ptr(), exact);
  }

  // The cells, and the first row that cannot be read, or −1.
  py::tuple read_column(Index column, const py::list& values) const {
    require(column >= 0 && column < static_cast<Index>(cells.columns.size()), "no such column");
    Vector<double> found(values.size());
    bool exact = false;
    for (Index row = 0; row < found.size(); ++row) {
      if (row % 65536 == 65535 && PyErr_CheckSignals() != 0) throw py::error_already_set();
      const std::optional<double> cell = of_value(column, py::object(values[row]).ptr(), exact);
      if (!cell) return py::make_tuple(py::none(), row);
      found[row] = *cell;
    }
    return py::make_tuple(std::move(found), -1);
  }
};

std::shared_ptr<ValueReader> value_reader(
    const Texts& types, const std::vector<Texts>& formats,
    const std::vector<std::vector<std::string_view>>& categories,
    const std::map<std::string, std::string>& folds, py::function text_of) {
  CellReader cells{{}, {folds.begin(), folds.end()}};
  for (std::size_t j = 0; j < types.size(); ++j)
    cells.columns.emplace_back(cell_type_named(types[j]), formats.at(j), categories.at(j),
                               cells.folds);
  return std::make_shared<ValueReader>(ValueReader{std::move(cells), std::move(text_of)});
}

// Reads one row in well under a microsecond.
struct RowReader {
  // What a stream must see for itself in a column: nothing, an unknown category, or any text that
  // it has not had just so.
  enum Openness { kClosed, kOpen, kOpenToSpellings };

  std::shared_ptr<const ValueReader> values;
  std::vector<py::object> names;
  std::vector<int> openness;
  std::optional<ColumnPlan> plan;

  // None unless it is a dict, list or tuple that has a sound value, and no news, for each column.
  py::object read(const py::handle& row) const {
    PyObject* given = row.ptr();
    const bool named = PyDict_CheckExact(given);
    const auto width = static_cast<Py_ssize_t>(names.size());
    if (!named && !PyList_CheckExact(given) && !PyTuple_CheckExact(given)) return py::none();
    py::array_t<double> cells(width);
    double* out = cells.mutable_data();
    for (Py_ssize_t j = 0; j < width; ++j) {
      if (!named && PySequence_Fast_GET_SIZE(given) != width) return py::none();
      const auto value = py::reinterpret_borrow<py::object>(
          named ? PyDict_GetItem(given, names[j].ptr()) : PySequence_Fast_GET_ITEM(given, j));
      if (!value || PyDict_Check(value.ptr()) ||
          (PySequence_Check(value.ptr()) && !PyUnicode_Check(value.ptr())))
        return py::none();
      bool exact = false;
      const std::optional<double> cell = values->of_value(j, value.ptr(), exact);
      if (!cell || std::isinf(*cell) || (openness[j] == kOpen && *cell < 0) ||
          (openness[j] == kOpenToSpellings && !exact))
        return py::none();
      out[j] = *cell;
    }
    return std::move(cells);
  }

  // The same as a matrix, under the plan if there is one. None also for a gap that is a fault.
  py::object encode(const py::handle& row, bool takes_gaps) const {
    py::object given = read(row);
    if (given.is_none()) return given;
    const double* cells = py::reinterpret_borrow<py::array_t<double>>(given).data();
    const auto width = static_cast<Index>(names.size());
    if (!takes_gaps && !all_finite(cells, width)) return py::none();
    py::array_t<double> out({Index{1}, plan ? plan->outputs() : width});
    plan ? plan->encode(cells, out.mutable_data())
         : void(std::copy_n(cells, width, out.mutable_data()));
    return std::move(out);
  }
};

RowReader row_reader(std::shared_ptr<ValueReader> values, std::vector<py::object> names,
                     const py::iterable& steps, std::vector<int> openness) {
  require(names.size() == values->cells.columns.size(), "the names do not fit the columns");
  openness.resize(names.size());
  RowReader reader{std::move(values), std::move(names), std::move(openness), {}};
  for (Record& step : steps_of(steps))
    reader.plan = ColumnPlan::read(step, static_cast<Index>(reader.names.size()));
  return reader;
}

// Its prefix, body and suffix, and whether it can be read with a decimal point and with a comma.
std::optional<std::tuple<std::string, std::string, std::string, bool, bool>> parts_of_number(
    std::string_view text) {
  std::array<char, 256> room;
  const std::optional<NumberParts> parts = number_parts(narrowed(text, room));
  if (!parts) return std::nullopt;
  return std::tuple(std::string(parts->prefix), std::string(parts->body),
                    std::string(parts->suffix), value_of(parts->body, '.').has_value(),
                    value_of(parts->body, ',').has_value());
}

}  // namespace

std::vector<CellType> cell_types_of(const std::vector<std::string>& names) {
  std::vector<CellType> types;
  for (const std::string& name : names) types.push_back(cell_type_named(name));
  return types;
}

void register_columns(py::module_& module) {
  module.def("encode_columns", &encode_columns, "step"_a, "cells"_a);
  module.def("plan_numbers", &planned_numbers, "types"_a, "cells"_a);
  module.attr("GAPS") = py::tuple(py::cast(kGaps));
  module.def("number_parts", &parts_of_number, "text"_a);
  py::class_<ValueReader, std::shared_ptr<ValueReader>>(module, "CellReader", py::module_local())
      .def(py::init(&value_reader), "types"_a, "formats"_a, "categories"_a, "folds"_a, "text_of"_a)
      .def("read_column", &ValueReader::read_column, "column"_a, "values"_a)
      .def(
          "read_each",
          [](const ValueReader& reader, Index column, const std::vector<std::string_view>& texts) {
            const ColumnReader& own = reader.cells.columns.at(column);
            std::vector<std::optional<double>> cells;
            for (const std::string_view text : texts)
              cells.push_back(own.read(text, reader.cells.folds));
            return cells;
          },
          "column"_a, "texts"_a)
      .def(
          "keys",
          [](const ValueReader& reader, Index column) {
            return reader.cells.columns.at(column).keys();
          },
          "column"_a)
      .def("row_reader", &row_reader, "names"_a, "steps"_a, "openness"_a);
  py::class_<RowReader>(module, "RowReader", py::module_local())
      .def("encode", &RowReader::encode, "row"_a, "takes_gaps"_a)
      .def("read", &RowReader::read, "row"_a);
}

}  // namespace elmcore::bindings
