#include <tuple>
#include <utility>

#include "common.hpp"
#include "training/features/sdae.hpp"

namespace elmcore::bindings {
namespace {

using namespace py::literals;

SdaeOptions sdae_options(std::optional<std::vector<Index>> widths, std::optional<bool> common_range,
                         double gaussian, double masking, double salt_and_pepper, double sparsity,
                         double sparsity_weight, bool adam, std::optional<double> learning_rate,
                         Index batch_size, std::optional<Index> epochs, double loss_threshold,
                         std::optional<std::tuple<double, Index, double>> stopping,
                         std::uint64_t seed) {
  require(batch_size > 0 && epochs.value_or(1) > 0, "the core needs a batch and an epoch");
  const StepOptions step{{gaussian, masking, salt_and_pepper}, sparsity, sparsity_weight, adam};
  SdaeOptions options{std::move(widths), common_range, step, learning_rate, batch_size, epochs,
                      loss_threshold,    std::nullopt, seed};
  if (stopping) {
    const auto [share, patience, tolerance] = *stopping;
    options.early_stopping = EarlyStopping{share, patience, tolerance};
  }
  return options;
}

template <class T>
py::dict state_of(Sdae<T> model) {
  const auto part = [](Trainable<T>& trainable) {
    return py::dict("values"_a = std::move(trainable.values), "mean"_a = std::move(trainable.mean),
                    "square"_a = std::move(trainable.square));
  };
  py::list layers;
  for (DenoisingLayer<T>& layer : model.layers) {
    layers.append(py::dict("encoder"_a = part(layer.encoder), "decoder"_a = part(layer.decoder),
                           "steps"_a = layer.steps, "untrained_loss"_a = layer.untrained_loss));
  }
  return py::dict("dtype"_a = py::dtype::of<T>(), "bounds"_a = std::move(model.bounds),
                  "layers"_a = layers);
}

template <class T>
Sdae<T> sdae_of(const py::dict& state) {
  const auto part = [](const py::handle& arrays) {
    return Trainable<T>{arrays["values"].cast<Matrix<T>>(), arrays["mean"].cast<Matrix<T>>(),
                        arrays["square"].cast<Matrix<T>>()};
  };
  Sdae<T> model;
  model.bounds = state["bounds"].cast<Matrix<double>>();
  for (const py::handle layer : state["layers"]) {
    model.layers.push_back({part(layer["encoder"]), part(layer["decoder"]),
                            layer["steps"].cast<Index>(), layer["untrained_loss"].cast<double>()});
  }
  model.check();
  return model;
}

py::object py_sdae(const py::object& x, const WeightArray& weights, const SdaeOptions& options,
                   const std::optional<py::dict>& state, const py::dtype& dtype,
                   const Progress& progress) {
  const Table table = table_of(x);
  const double* row_weights = weights_of(weights, table.rows);
  return in_precision(dtype, [&](auto zero) {
    using T = decltype(zero);
    Sdae<T> model = state ? sdae_of<T>(*state) : Sdae<T>();
    py::list training, held_out;
    for (const LossCurves& curves :
         without_gil(progress, [&] { return train_sdae(model, table, row_weights, options); })) {
      training.append(curves.training);
      held_out.append(curves.held_out);
    }
    py::dict result("encoder"_a = AnyChain{model.encoder()},
                    "decoder"_a = AnyChain{model.decoder()}, "common_range"_a = model.common_range,
                    "training"_a = training, "held_out"_a = held_out);
    result["state"] = state_of(std::move(model));
    return result;
  });
}

}  // namespace

void register_sdae(py::module_& module) {
  py::class_<SdaeOptions>(module, "SdaeOptions", py::module_local())
      .def(py::init(&sdae_options), py::kw_only(), "widths"_a, "common_range"_a, "gaussian"_a,
           "masking"_a, "salt_and_pepper"_a, "sparsity"_a, "sparsity_weight"_a, "adam"_a,
           "learning_rate"_a, "batch_size"_a, "epochs"_a, "loss_threshold"_a, "stopping"_a,
           "seed"_a);
  module.def("train_sdae", &py_sdae, "x"_a, "weights"_a, "options"_a, "state"_a, "dtype"_a,
             "progress"_a);
}

}  // namespace elmcore::bindings
