#include "shared_state.hpp"
#include "solvers/online_ridge.hpp"

namespace elmcore::bindings {
namespace {

using namespace py::literals;
using SharedRidge = Shared<OnlineRidge>;

py::dict state_of_ridge(SharedRidge& shared) {
  OnlineRidge ridge = shared.copy();
  return py::dict(
      "targets"_a = ridge.targets(), "alpha"_a = ridge.options().alpha,
      "forgetting"_a = ridge.options().forgetting, "held_penalty"_a = ridge.held_penalty(),
      "rows"_a = ridge.rows(), "pivots"_a = Vector<double>(ridge.factor().pivots()),
      "upper"_a = ridge.factor().joined(), "peaks"_a = RowVector<double>(ridge.downdates().peaks),
      "nonzeros"_a = RowVector<double>(ridge.downdates().nonzeros));
}

std::unique_ptr<SharedRidge> ridge_of_state(const py::dict& state) {
  const auto number = [&](const char* key) { return state[key].cast<double>(); };
  OnlineRidge ridge(RunningFactor::of_joined(state["pivots"].cast<Vector<double>>(),
                                             state["upper"].cast<Matrix<double>>(),
                                             state["targets"].cast<Index>()),
                    number("held_penalty"), number("rows"),
                    {number("alpha"), number("forgetting")});
  if (state.contains("peaks"))
    ridge.restore(
        {state["peaks"].cast<RowVector<double>>(), state["nonzeros"].cast<RowVector<double>>()});
  return std::make_unique<SharedRidge>(std::move(ridge));
}

// Rows of twice the width are complex, and double the solver. It returns false, and changes
// nothing, for real rows once that has happened.
template <bool adds>
bool change_rows(SharedRidge& shared, const py::object& a, const py::object& b,
                 const WeightArray& weights) {
  const Table left = table_of(a), right = table_of(b);
  const Weights given{weights_of(weights, left.rows)};
  return shared.locked([&](OnlineRidge& ridge) {
    if (ridge.features() == 2 * left.cols) return false;
    largest_finite_magnitude(left, "A");
    largest_finite_magnitude(right, "B");
    std::optional<OnlineRidge> twin;
    if (2 * ridge.features() == left.cols) twin = ridge.doubled();
    OnlineRidge& own = twin ? *twin : ridge;
    const TableSource<double> rows(left), targets(right);
    adds ? own.update(rows, targets, given) : own.remove(rows, targets, given);
    if (twin) ridge = std::move(*twin);
    return true;
  });
}

void merge_ridges(SharedRidge& shared, SharedRidge& other) {
  const OnlineRidge later = other.copy();  // so that no thread holds two locks
  shared.locked([&](OnlineRidge& ridge) {
    if (ridge.features() == 2 * later.features()) return ridge.merge(later.doubled());
    if (2 * ridge.features() != later.features()) return ridge.merge(later);
    OnlineRidge twin = ridge.doubled();
    twin.merge(later);
    ridge = std::move(twin);
  });
}

}  // namespace

void register_online_ridge(py::module_& module) {
  py::class_<SharedRidge>(module, "OnlineRidge", py::module_local())
      .def(py::init([](Index features, Index targets, double alpha, double forgetting) {
             require(features > 0 && targets > 0, "the core needs a feature and a target");
             return std::make_unique<SharedRidge>(
                 OnlineRidge(features, targets, {alpha, forgetting}));
           }),
           "features"_a, "targets"_a, "alpha"_a, "forgetting"_a)
      .def_static("of_state", &ridge_of_state, "state"_a)
      .def("state", &state_of_ridge)
      .def("update", &change_rows<true>, "a"_a, "b"_a, "weights"_a)
      .def("remove", &change_rows<false>, "a"_a, "b"_a, "weights"_a)
      .def("merge", &merge_ridges, "other"_a)
      .def("solution", [](SharedRidge& shared) {
        return shared.locked([](const OnlineRidge& ridge) { return ridge.solution(); });
      });
}

}  // namespace elmcore::bindings
