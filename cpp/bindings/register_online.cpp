#include <mutex>
#include <utility>

#include "common.hpp"
#include "platform/threads.hpp"
#include "training/readout/iterated_readout.hpp"
#include "training/readout/online_file.hpp"

namespace elmcore::bindings {
namespace {

using namespace py::literals;

py::capsule capsule_of(std::shared_ptr<const void> owner) {
  using Owner = decltype(owner);
  return {new Owner(std::move(owner)), [](void* held) { delete static_cast<Owner*>(held); }};
}

// Serves the solver and the estimators alike.
class Online {
 public:
  explicit Online(OnlineReadout readout) : readout_(std::move(readout)) {}

  // The lock is taken without the GIL, which its holder needs for Ctrl-C. It is recursive because
  // a signal handler may read the state.
  template <class Work>
  auto locked(const Work& work, const Progress& progress = {}) {
    // After a fork, a thread that the child does not have may hold it.
    if (std::exchange(forks_, fork_depth()) != fork_depth()) new (&mutex_) std::recursive_mutex;
    return without_gil(progress, [&] {
      const std::lock_guard<std::recursive_mutex> lock(mutex_);
      return work(readout_);
    });
  }

  OnlineReadout copy() {
    return locked([](const OnlineReadout& readout) { return readout; });
  }

 private:
  std::recursive_mutex mutex_;
  int forks_ = fork_depth();
  OnlineReadout readout_;
};

// If there is a `file`, the same state goes into it for the library.
py::dict online_state(Online& online, ModelWriter* file, Index first_step, bool keep_rows) {
  const OnlineReadout readout = online.copy();
  const OnlineRidge& ridge = readout.ridge;
  const RunningFactor& factor = ridge.factor();
  const auto upper = file ? write_online_state(*file, readout, first_step, keep_rows)
                          : std::make_shared<const Vector<double>>(factor.joined());
  return py::dict(
      "targets"_a = ridge.targets(), "alpha"_a = ridge.options().alpha,
      "forgetting"_a = ridge.options().forgetting, "intercept"_a = ridge.options().intercept,
      "held_penalty"_a = ridge.held_penalty(), "rows"_a = ridge.rows(),
      "weight_divisor"_a = readout.weight_divisor, "pivots"_a = Vector<double>(factor.pivots()),
      "upper"_a = py::array_t<double>(upper->size(), upper->data(), capsule_of(upper)),
      "peaks"_a = RowVector<double>(ridge.wear().peaks),
      "nonzeros"_a = RowVector<double>(ridge.wear().nonzeros),
      "sample"_a = keep_rows ? readout.sample.entries() : Matrix<double>(),
      "count"_a = readout.sample.count(), "tilt"_a = Matrix<double>(readout.tilt.lines),
      "intervals"_a = readout.intervals ? intervals_to_python(readout.intervals->base) : py::none(),
      "drift"_a = readout.intervals ? readout.intervals->drift : Matrix<double>());
}

// Early releases saved no such key.
Matrix<double> matrix_or_none(const py::dict& state, const char* key) {
  return state.contains(key) ? state[key].cast<Matrix<double>>() : Matrix<double>();
}

std::unique_ptr<Online> online_of_state(const py::dict& state) {
  const auto number = [&](const char* key) { return state[key].cast<double>(); };
  const auto pivots = state["pivots"].cast<Vector<double>>();
  const auto upper = state["upper"].cast<Vector<double>>();
  const auto targets = state["targets"].cast<Index>();
  const OnlineOptions options{number("alpha"), number("forgetting"),
                              state["intercept"].cast<bool>()};
  require(pivots.size() > options.intercept, "the online state is damaged");
  RunningFactor factor = RunningFactor::of_joined(pivots, upper, targets);
  OnlineRidge ridge(std::move(factor), number("held_penalty"), number("rows"), options);
  if (state.contains("peaks"))
    ridge.restore(
        {state["peaks"].cast<RowVector<double>>(), state["nonzeros"].cast<RowVector<double>>()});
  OnlineReadout readout(std::move(ridge), number("weight_divisor"), matrix_or_none(state, "sample"),
                        state.contains("count") ? number("count") : 0,
                        {matrix_or_none(state, "tilt")});
  if (state.contains("intervals") && !state["intervals"].is_none())
    readout.adopt(intervals_of(state["intervals"], readout.ridge.features(), targets),
                  matrix_or_none(state, "drift"));
  return std::make_unique<Online>(std::move(readout));
}

// What the library has left in a file: the learner, the steps from its first one on, and the noise.
py::tuple online_of_file(ModelFile& file) {
  Model model = Model::read(file);
  OnlineState state = read_online_state(file, model);
  model.chain.steps.erase(model.chain.steps.begin(), model.chain.steps.begin() + state.first_step);
  return py::make_tuple(std::make_unique<Online>(std::move(state.readout)),
                        steps_to_python(model.chain.records()), model.settings.sharpness,
                        std::move(state.noise));
}

ReadoutSeed seed_of(const py::dict& given) {
  ReadoutSeed seed;
  seed.alpha = given["alpha"].cast<double>();
  seed.weight_divisor = given["weight_divisor"].cast<double>();
  seed.tilt.lines = matrix_or_none(given, "tilt");
  if (given.contains("lower")) {
    seed.lower = table_of(given["lower"]);
    seed.mean = given["mean"].cast<RowVector<double>>();
    seed.total_weight = given["total_weight"].cast<double>();
  } else {
    seed.deferred = given.contains("codes");
    seed.x = table_of(given[seed.deferred ? "codes" : "x"]);
    seed.weights = given["weights"].cast<Vector<double>>();
  }
  return seed;
}

py::object py_summed_seed(const AnyChain& model, const py::dict& given) {
  const ReadoutSeed seed = seed_of(given);
  return seed_to_python(without_gil({}, [&] {
    if (seed.deferred) return completed_seed(std::get<Chain<float>>(model.chain), seed);
    return std::visit([&](const auto& chain) { return summed_seed(chain, seed); }, model.chain);
  }));
}

std::unique_ptr<Online> resume(const AnyChain& model, const py::dict& given) {
  const ReadoutSeed seed = seed_of(given);
  return std::make_unique<Online>(without_gil({}, [&] {
    return std::visit([&](const auto& chain) { return OnlineReadout::resume(chain, seed); },
                      model.chain);
  }));
}

template <void (OnlineRidge::*change)(const Source<double>&, const Source<double>&, Weights)>
void change_rows(Online& online, const py::object& a, const py::object& b,
                 const WeightArray& weights) {
  const Table left = table_of(a), right = table_of(b);
  const Weights given{weights_of(weights, left.rows)};
  online.locked([&](OnlineReadout& readout) {
    largest_finite_magnitude(left, "A");
    largest_finite_magnitude(right, "B");
    (readout.ridge.*change)(TableSource<double>(left), TableSource<double>(right), given);
  });
}

// The model, the end of the rows that were learned, whether that is a milestone, and None or the
// new sharpness and noise.
using Learned =
    std::tuple<AnyChain, Index, bool, std::optional<std::pair<double, RowVector<double>>>>;

Learned learn(Online& online, const AnyChain& model, const py::object& x, const py::object& y,
              Index classes, const WeightArray& weights, const Progress& progress, Index first,
              bool pause) {
  const Table table = table_of(x);
  const Targets targets = targets_of(y, classes, table.rows);
  const double* given = weights_of(weights, table.rows);
  require(first >= 0 && first < table.rows, "the core needs a row to learn");
  return online.locked(
      [&](OnlineReadout& readout) {
        return std::visit(
            [&](const auto& chain) {
              auto lesson = readout.learn(chain, table, targets, given, first, pause);
              Learned found{with_readout(std::move(lesson.model)), lesson.end, lesson.at_milestone,
                            std::nullopt};
              if (const auto& fresh = lesson.calibration)
                std::get<3>(found).emplace(fresh->sharpness, fresh->noise);
              return found;
            },
            model.chain);
      },
      progress);
}

py::tuple recall(Online& online, Index columns) {
  Recalled rows = online.locked([&](OnlineReadout& readout) {
    Recalled found = readout.recall(columns);
    found.stand_for *= readout.weight_divisor;
    found.replay *= readout.weight_divisor;
    return found;
  });
  return py::make_tuple(std::move(rows.x), std::move(rows.y), std::move(rows.stand_for),
                        std::move(rows.replay));
}

// For the recalled rows: their errors in the targets' own units, what each counts for, and their
// leverages.
std::tuple<Matrix<double>, Vector<double>, Vector<double>> left_out(Online& online,
                                                                    const AnyChain& model,
                                                                    Index columns, Index classes) {
  const auto errors_of = [&](const OnlineReadout& readout, const auto& chain) {
    const Targets kind{{}, std::max<Index>(classes, 0), classes == kSigns};
    const Units units = chain.units();
    const HeldOut held =
        readout.leave_out(chain.without_last_layer(), units, readout.recall(columns), kind);
    Matrix<double> errors = held.scores - held.targets;
    if (units.scale.size() == errors.cols()) errors *= units.scale.asDiagonal();
    return std::tuple(errors, held.weights, held.leverages);
  };
  return online.locked([&](OnlineReadout& readout) {
    return std::visit([&](const auto& chain) { return errors_of(readout, chain); }, model.chain);
  });
}

}  // namespace

py::object seed_to_python(const ReadoutSeed& seed) {
  if (seed.empty()) return py::none();
  const auto array = [&](const Table& table) {
    const bool narrow = table.element == Element::kFloat32;
    return py::array(narrow ? py::dtype::of<float>() : py::dtype::of<double>(),
                     {table.rows, table.cols}, table.data, capsule_of(seed.owner));
  };
  py::dict dict("alpha"_a = seed.alpha, "weight_divisor"_a = seed.weight_divisor,
                "tilt"_a = Matrix<double>(seed.tilt.lines));
  if (seed.x.rows > 0) {
    dict[seed.deferred ? "codes" : "x"] = array(seed.x);
    return py::dict(**dict, "weights"_a = Vector<double>(seed.weights));
  }
  return py::dict(**dict, "lower"_a = array(seed.lower), "mean"_a = RowVector<double>(seed.mean),
                  "total_weight"_a = seed.total_weight);
}

void register_online(py::module_& module) {
  module.def("least_fading_alpha", &least_fading_alpha, "forgetting"_a);
  py::class_<Online>(module, "Online", py::module_local())
      .def(py::init([](Index features, Index targets, double alpha, double forgetting,
                       bool intercept, double weight_divisor) {
             require(features > 0 && targets > 0, "the core needs a feature and a target");
             return std::make_unique<Online>(OnlineReadout{
                 OnlineRidge(features, targets, {alpha, forgetting, intercept}), weight_divisor});
           }),
           "features"_a, "targets"_a, "alpha"_a, "forgetting"_a, "intercept"_a = false,
           "weight_divisor"_a = 1.0)
      .def_static("of_state", &online_of_state, "state"_a)
      .def_static("of_file", &online_of_file, "file"_a)
      .def_static("resume", &resume, "model"_a, "seed"_a)
      .def_static("summed_seed", &py_summed_seed, "model"_a, "seed"_a)
      .def("state", &online_state, "file"_a = py::none(), "first_step"_a = 0, "keep_rows"_a = true)
      .def("update", &change_rows<&OnlineRidge::update>, "a"_a, "b"_a, "weights"_a)
      .def("remove", &change_rows<&OnlineRidge::remove>, "a"_a, "b"_a, "weights"_a)
      .def(
          "merge",
          [](Online& online, Online& other) {
            const OnlineReadout later = other.copy();  // so that no thread holds two locks
            online.locked([&](OnlineReadout& readout) { readout.ridge.merge(later.ridge); });
          },
          "other"_a)
      .def("solution",
           [](Online& online) {
             return online.locked([](OnlineReadout& readout) { return readout.ridge.solution(); });
           })
      .def(
          "leverages",
          [](Online& online, const AnyChain& model, const py::object& x) {
            const Table table = table_of(x);
            return online.locked([&](OnlineReadout& readout) {
              return std::visit([&](const auto& chain) { return readout.leverages(chain, table); },
                                model.chain);
            });
          },
          "model"_a, "x"_a)
      .def("learn", &learn, "model"_a, "x"_a, "y"_a, "classes"_a, "weights"_a, "progress"_a,
           "first"_a, "pause"_a)
      .def("room",
           [](Online& online) {
             return online.locked([](OnlineReadout& readout) { return readout.room(); });
           })
      .def("copy", [](Online& online) { return std::make_unique<Online>(online.copy()); })
      .def("recall", &recall, "columns"_a)
      .def("left_out", &left_out, "model"_a, "columns"_a, "classes"_a)
      .def(
          "adopt",
          [](Online& online, const py::dict& given) {
            Intervals intervals = intervals_of(given, kAnyWidth, kAnyWidth);
            online.locked([&](OnlineReadout& readout) { readout.adopt(std::move(intervals)); });
          },
          "intervals"_a)
      .def("intervals",
           [](Online& online) {
             return intervals_to_python(online.locked([](OnlineReadout& readout) {
               return readout.intervals ? std::optional(readout.intervals->now()) : std::nullopt;
             }));
           })
      .def(
          "with_classes",
          [](Online& online, const std::vector<Index>& places, Index classes) {
            return std::make_unique<Online>(online.locked(
                [&](OnlineReadout& readout) { return readout.with_classes(places, classes); }));
          },
          "places"_a, "classes"_a);
}

}  // namespace elmcore::bindings
