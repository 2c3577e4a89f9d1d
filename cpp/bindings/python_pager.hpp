#pragma once

#include <utility>

#include "common.hpp"
#include "data/pager.hpp"

namespace elmcore::bindings {

// May be dropped by a thread that does not hold the GIL.
inline std::shared_ptr<py::object> shared(py::object object) {
  return {new py::object(std::move(object)),
          [](py::object* held) { with_gil([&] { delete held; }); }};
}

// Serves the pages of the package's Blocks.
template <class Base>
class PythonPager : public Base {
 public:
  PythonPager(const py::object& blocks, Index rows, Index cols)
      : blocks_(shared(blocks)), rows_(rows), cols_(cols) {}

  Pager::Page take(const std::vector<Index>& rows) const override {
    return with_gil([&] {
      const auto count = static_cast<Index>(rows.size());
      Pager::Page page = page_of(0, blocks_->attr("take")(py::array_t<Index>(count, rows.data())));
      require(page.rows.rows == count, kChanged);
      return page;
    });
  }

 protected:
  static constexpr const char* kChanged = "X or y changed its shape while it was being read";

  std::shared_ptr<py::object> blocks_;
  Index rows_, cols_;

 private:
  Pager::Page page_of(Index first, const py::array& array) const {
    require(array.ndim() == 2 && array.size() > 0 && array.shape(1) == cols_, kChanged);
    return {first, table_of(array), shared(array)};
  }

  Pager::Page load(Index row) const override {
    return with_gil([&] {
      const py::tuple answer = blocks_->attr("page")(row);
      Pager::Page page = page_of(answer[0].cast<Index>(), answer[1]);
      require(page.first <= row && row < page.first + page.rows.rows, kChanged);
      return page;
    });
  }
};

// The pager of the package's DeviceRows.
std::shared_ptr<const Pager> device_of(const py::object& rows, Index height, Index width);

}  // namespace elmcore::bindings
