#include <atomic>

#include "shared_state.hpp"
#include "training/stream/stream.hpp"
#include "training/stream/warm_start.hpp"

namespace elmcore::bindings {
namespace {

using namespace py::literals;

// A step holds the GIL, so it must be short.
constexpr Index kMostStepWork = Index{1} << 21;

struct SharedStream : Shared<Stream> {
  using Shared::Shared;
  std::atomic<std::uint64_t> changes{0};
};
using StreamPointer = std::unique_ptr<SharedStream>;

py::capsule capsule_of(std::shared_ptr<const void> owner) {
  using Owner = decltype(owner);
  return {new Owner(std::move(owner)), [](void* held) { delete static_cast<Owner*>(held); }};
}

WarmStart warm_start_of(const py::dict& given) {
  WarmStart start;
  start.alpha = given["alpha"].cast<double>();
  start.weight_divisor = given["weight_divisor"].cast<double>();
  if (given.contains("tilt")) start.platt.lines = given["tilt"].cast<Matrix<double>>();
  if (given.contains("lower")) {
    start.lower = table_of(given["lower"]);
    start.mean = given["mean"].cast<RowVector<double>>();
    start.total_weight = given["total_weight"].cast<double>();
  } else {
    start.deferred = given.contains("codes");
    start.x = table_of(given[start.deferred ? "codes" : "x"]);
    start.weights = given["weights"].cast<Vector<double>>();
  }
  return start;
}

TargetKind kind_of(Index columns, Index classes) {
  require(columns > 0 && (classes <= 0 || columns == 1), "the core needs one column of labels");
  return {columns, std::max<Index>(classes, 0), classes == kSigns};
}

OnlineNetwork& network_in(Stream& stream) {
  if (!stream.network()) throw std::invalid_argument("the stream has not had a row yet");
  return *stream.network();
}

StreamPointer new_stream(Index inputs, Index columns, Index classes, double forgetting,
                         NetworkOptions options, const py::dtype& dtype,
                         const std::vector<std::string>& types, bool takes_gaps, Index warm_up) {
  require(inputs > 0 && warm_up > 0, "the core needs a column and a row");
  FeatureSearch search{std::move(options), dtype.itemsize() == 4, cell_types_of(types), takes_gaps};
  return std::make_unique<SharedStream>(
      Stream(inputs, kind_of(columns, classes), forgetting, std::move(search), warm_up));
}

StreamPointer stream_after_fit(const AnyChain& model, const py::dict& given, Index columns,
                               Index classes, double sharpness,
                               const std::optional<RowVector<double>>& noise,
                               const std::optional<py::dict>& intervals, bool exact) {
  const WarmStart start = warm_start_of(given);
  const TargetKind kind = kind_of(columns, classes);
  OnlineNetwork network = without_gil({}, [&] { return resumed(model.chain, start, kind); });
  network.sharpness = sharpness;
  if (given.contains("weight_squares")) {  // A fit's targets are ±1 or standardised.
    network.ladder = {start.alpha, given["weight_squares"].cast<double>(),
                      network.ridge.factor().pivots()[0] * static_cast<double>(kind.scores())};
  }
  if (noise) network.noise = *noise;
  if (intervals)
    network.intervals.emplace(intervals_of(*intervals, network.ridge.features(), kind.scores()));
  Stream stream(std::move(network));
  if (!exact) stream.exact_from = 0;
  return std::make_unique<SharedStream>(std::move(stream));
}

py::dict stored_to_python(const Model& model, Record state) {
  return py::dict("steps"_a = steps_to_python(model.records()),
                  "dtype"_a = float_dtype(model.settings.single),
                  "classes"_a = model.settings.classes, "sharpness"_a = model.settings.sharpness,
                  "arrays"_a = std::move(state.arrays));
}

StreamPointer restored_stream(const py::iterable& steps, const py::dtype& dtype, Index classes,
                              double sharpness, const py::dict& arrays) {
  Model model = Model::of(steps_of(steps), {dtype.itemsize() == 4, classes, sharpness});
  Record state = std::move(steps_of(py::make_tuple(py::make_tuple("online", arrays)))[0]);
  return std::make_unique<SharedStream>(Stream::restored(std::move(model), std::move(state)));
}

Table targets_or_zeros(const py::object& y, Index rows) {
  return y.is_none() ? no_targets(rows) : table_of(y);
}

// The quickest way for a few rows, if they allow it.
bool stepped(SharedStream& shared, const Table& x, const Table& y, const double* weights) {
  if (x.rows > OnlineNetwork::kMostSteps || x.pager || x.sparse() || y.pager) return false;
  return shared.briefly([&](Stream& stream) {
    // With forgetting, steps would leave the penalties uneven.
    if (y.rows != x.rows || stream.forgetting() < 1 || stream.calls_for_work(y, weights))
      return false;
    const Index nodes = network_in(stream).ridge.features();
    if (x.rows * nodes * (nodes + x.cols) > kMostStepWork) return false;
    const auto changing = hold_off_fork();
    stream.reserve(x.rows);
    const bool learned = stream.step(x, y, weights);
    shared.changes += learned;
    return learned;
  });
}

StreamPointer learn_chunk(SharedStream& shared, const py::object& x, const py::object& y,
                          const WeightArray& weights, const SubjectArray& groups,
                          const Progress& progress) {
  const Table rows = table_of(x), targets = targets_or_zeros(y, rows.rows);
  const double* given = weights_of(weights, rows.rows);
  require(!groups || groups->size() == rows.rows, "the core needs one group for each row");
  if (!groups && !y.is_none() && stepped(shared, rows, targets, given)) return nullptr;
  std::optional<Stream> next = shared.locked(
      [&](Stream& stream) {
        auto found = stream.learn(rows, targets, given, groups ? groups->data() : nullptr);
        shared.changes += !found;
        return found;
      },
      progress);
  return next ? std::make_unique<SharedStream>(std::move(*next)) : nullptr;
}

void learn_on_copy(SharedStream& shared, const py::object& x, const py::object& y,
                   const WeightArray& weights, const Progress& progress) {
  const Table rows = table_of(x), targets = table_of(y);
  const double* given = weights_of(weights, rows.rows);
  shared.locked([&](Stream& stream) { stream.learn_on_copy(rows, targets, given); }, progress);
  ++shared.changes;
}

// False for a first chunk, or if slow work would fall due.
bool learn_in_place(SharedStream& shared, const py::array& x, const py::array& y) {
  if (shared.briefly([](Stream& stream) { return stream.is_empty(); })) return false;
  const Table rows = table_of(x), targets = table_of(y);
  return stepped(shared, rows, targets, nullptr) || shared.locked([&](Stream& stream) {
    const bool learned =
        !stream.calls_for_work(targets, nullptr) && !stream.learn(rows, targets, nullptr);
    shared.changes += learned;
    return learned;
  });
}

py::object chosen_settings(SharedStream& shared) {
  const auto [features, plan] = shared.briefly(
      [](Stream& stream) { return std::tuple(network_in(stream).features, stream.plan(false)); });
  const auto& chosen = features->settings;
  if (!chosen) return py::none();
  return py::dict("nodes"_a = features->outputs() - chosen->linear_nodes,
                  "linear_nodes"_a = chosen->linear_nodes,
                  "activation"_a = name_of(chosen->activation),
                  "scaling"_a = name_of(chosen->scaling), "gain"_a = chosen->gain,
                  "profile"_a = Matrix<double>(chosen->profile),
                  "columns"_a = plan ? py::cast(plan->record().arrays) : py::none());
}

}  // namespace

py::object warm_start_to_python(const WarmStart& start) {
  if (start.empty()) return py::none();
  const auto array = [&](const Table& table) {
    const bool narrow = table.element == Element::kFloat32;
    return py::array(narrow ? py::dtype::of<float>() : py::dtype::of<double>(),
                     {table.rows, table.cols}, table.data, capsule_of(start.owner));
  };
  py::dict dict("alpha"_a = start.alpha, "weight_divisor"_a = start.weight_divisor,
                "tilt"_a = Matrix<double>(start.platt.lines));
  if (start.x.rows > 0) {
    dict[start.deferred ? "codes" : "x"] = array(start.x);
    return py::dict(**dict, "weights"_a = Vector<double>(start.weights));
  }
  return py::dict(**dict, "lower"_a = array(start.lower), "mean"_a = RowVector<double>(start.mean),
                  "total_weight"_a = start.total_weight);
}

void register_stream(py::module_& module) {
  module.def(
      "summed",
      [](const AnyChain& model, const py::dict& given) {
        const WarmStart start = warm_start_of(given);
        py::object sums =
            warm_start_to_python(without_gil({}, [&] { return summed(model.chain, start); }));
        if (!sums.is_none() && given.contains("weight_squares"))
          sums["weight_squares"] = given["weight_squares"];
        return sums;
      },
      "model"_a, "start"_a);
  const auto ask = [](auto question) {
    return [question](SharedStream& shared) { return shared.briefly(question); };
  };
  py::class_<SharedStream>(module, "Stream", py::module_local())
      .def(py::init(&new_stream), "inputs"_a, "columns"_a, "classes"_a, "forgetting"_a, "options"_a,
           "dtype"_a, "types"_a, "takes_gaps"_a, "warm_up"_a)
      .def_static("after_fit", &stream_after_fit, "model"_a, "start"_a, "columns"_a, "classes"_a,
                  "sharpness"_a, "noise"_a, "intervals"_a, "exact"_a)
      .def_static("restored", &restored_stream, "steps"_a, "dtype"_a, "classes"_a, "sharpness"_a,
                  "arrays"_a)
      .def_static(
          "state_in",
          [](ModelFile& file) {
            StoredStream stored = read_stream(file);
            return stored_to_python(stored.model, std::move(stored.state));
          },
          "file"_a)
      .def(
          "state",
          [](SharedStream& shared, bool keep_rows) {
            auto [model, state] = shared.locked([&](Stream& stream) {
              network_in(stream);
              Model now = stream.model();
              return std::pair(std::move(now), stream.state(keep_rows));
            });
            return stored_to_python(model, std::move(state));
          },
          "keep_rows"_a)
      .def(
          "write",
          [](SharedStream& shared, ModelWriter& file, Index steps, bool keep_rows) {
            shared.locked([&](Stream& stream) {
              Chain<double> chain = network_in(stream).model().chain;
              const auto own =
                  static_cast<Index>(stream.threshold ? chain.without_last_layer().steps.size() + 2
                                                      : chain.steps.size());
              write_stream(file, stream, steps - own, keep_rows);
            });
          },
          "file"_a, "steps"_a, "keep_rows"_a)
      .def("copy",
           [](SharedStream& shared) { return std::make_unique<SharedStream>(shared.copy()); })
      .def("empty_copy",
           [](SharedStream& shared) {
             return std::make_unique<SharedStream>(
                 shared.locked([](Stream& stream) { return stream.empty_copy(); }));
           })
      .def(
          "merged",
          [](SharedStream& shared, SharedStream& later) {
            Stream other = later.copy();  // so that no thread holds two locks
            return std::make_unique<SharedStream>(
                shared.locked([&](Stream& stream) { return stream.merged(std::move(other)); }));
          },
          "later"_a)
      .def(
          "without",
          [](SharedStream& shared, const py::object& x, const py::object& y,
             const WeightArray& weights) {
            const Table rows = table_of(x), targets = targets_or_zeros(y, rows.rows);
            const double* given = weights_of(weights, rows.rows);
            return std::make_unique<SharedStream>(shared.locked(
                [&](Stream& stream) { return stream.without(rows, targets, given); }));
          },
          "x"_a, "y"_a, "weights"_a)
      .def("is_empty", ask([](Stream& stream) { return stream.is_empty(); }))
      .def("chooses_features", ask([](Stream& stream) { return stream.search().has_value(); }))
      .def("class_shares", ask([](Stream& stream) { return network_in(stream).class_shares(); }))
      .def("learn", &learn_chunk, "x"_a, "y"_a, "weights"_a, "groups"_a, "progress"_a)
      .def("learn_on_copy", &learn_on_copy, "x"_a, "y"_a, "weights"_a, "progress"_a)
      .def("learn_in_place", &learn_in_place, "x"_a, "y"_a)
      .def(
          "renumber_classes",
          [](SharedStream& shared, const std::vector<Index>& places, Index classes) {
            shared.locked([&](Stream& stream) { stream.renumber_classes(places, classes); });
          },
          "places"_a, "classes"_a)
      .def(
          "set_types",
          [](SharedStream& shared, const std::vector<std::string>& names) {
            const std::vector<CellType> types = cell_types_of(names);
            shared.briefly([&](Stream& stream) { stream.set_types(types); });
          },
          "types"_a)
      .def(
          "set_contamination",
          [](SharedStream& shared, double share, bool novelty) {
            shared.briefly([&](Stream& stream) {
              stream.threshold.value().contamination = share;
              stream.threshold->novelty = novelty;
            });
          },
          "share"_a, "novelty"_a)
      .def(
          "set_threshold",
          [](SharedStream& shared, double leverage) {
            shared.briefly([&](Stream& stream) { stream.threshold.value().leverage = leverage; });
          },
          "leverage"_a)
      .def("answering_steps",
           [](SharedStream& shared) {
             return steps_to_python(shared.locked([](Stream& stream) {
               network_in(stream);
               return stream.answering_model().records();
             }));
           })
      .def("solved",
           [](SharedStream& shared) {
             return shared.locked([](Stream& stream) {
               const OnlineNetwork& network = network_in(stream);
               return std::tuple(AnyChain{network.chain()}, network.sharpness);
             });
           })
      .def("columns", ask([](Stream& stream) {
             network_in(stream);
             return stream.plan(true).value().record().arrays;
           }))
      .def(
          "encode",
          [](SharedStream& shared, const py::array& cells) {
            const Table table = table_of(cells);
            return shared.briefly([&](Stream& stream) {
              network_in(stream);
              return stream.encoded(table);
            });
          },
          "cells"_a)
      .def("chosen", &chosen_settings)
      .def("alpha", ask([](Stream& stream) {
             return network_in(stream).ridge.options().alpha * stream.network()->weight_divisor;
           }))
      .def("noise", ask([](Stream& stream) { return network_in(stream).noise; }))
      .def("intervals",
           [](SharedStream& shared) {
             return intervals_to_python(shared.briefly([](Stream& stream) {
               const auto& intervals = network_in(stream).intervals;
               return intervals ? std::optional(intervals->now()) : std::nullopt;
             }));
           })
      .def(
          "leverages",
          [](SharedStream& shared, const py::object& x) {
            const Table table = table_of(x);
            return shared.locked([&](Stream& stream) {
              network_in(stream);
              return stream.leverages(table);
            });
          },
          "x"_a)
      .def("sampled_cells", ask([](Stream& stream) {
             return Matrix<double>(
                 stream.sample().rows(stream.time(), kStreamJudges).x.leftCols(stream.inputs()));
           }))
      .def("threshold", ask([](Stream& stream) { return stream.threshold.value().leverage; }))
      .def("warm_up_left", ask([](Stream& stream) { return stream.warm_up_left(); }))
      .def("reads_cells", ask([](Stream& stream) {
             return stream.network() ? stream.network()->features->plan.has_value()
                                     : !stream.search()->types.empty();
           }))
      .def_property_readonly("changes",
                             [](const SharedStream& shared) { return shared.changes.load(); });
}

}  // namespace elmcore::bindings
