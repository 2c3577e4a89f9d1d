#include <cstdint>
#include <string>
#include <utility>

#include "common.hpp"
#include "elmcore/training/network.hpp"
#include "elmcore/training/random_layer.hpp"

namespace elmcore::bindings {
namespace {

using namespace py::literals;

NetworkOptions network_options(
    std::optional<std::vector<Index>> encoder_widths, std::optional<Index> nodes,
    const std::optional<std::string>& activation, const std::optional<std::string>& scaling,
    std::optional<double> gain, std::optional<double> alpha, std::uint64_t seed, double l1,
    std::optional<Index> encoder_iterations, std::optional<Index> receptive_field, bool resumable,
    bool opens_stream) {
  Choices choices{std::nullopt, encoder_iterations, receptive_field, gain, alpha, std::nullopt};
  if (activation) choices.activation = activation_named(*activation);
  if (scaling) choices.scaling = scaling_named(*scaling);
  return {std::move(encoder_widths), nodes, l1, choices, seed, resumable, opens_stream};
}

template <class T>
py::dict result_of(Network<T> network) {
  const Settings& settings = network.settings;
  return py::dict("chain"_a = AnyChain{std::move(network.chain)}, "nodes"_a = network.nodes,
                  "scaling"_a = name_of(settings.front.scaling),
                  "activation"_a = name_of(settings.activation), "gain"_a = settings.gain,
                  "alpha"_a = settings.alpha, "sharpness"_a = settings.sharpness,
                  "encoder_iterations"_a = settings.front.encoder_iterations,
                  "receptive_field"_a = settings.front.receptive_field,
                  "encoder_betas"_a = std::move(network.encoder_betas),
                  "readout_seed"_a = seed_to_python(network.readout_seed));
}

py::object py_network(const py::object& x, const py::object& y, Index classes,
                      const WeightArray& weights, const NetworkOptions& options,
                      const py::dtype& dtype, const Progress& progress) {
  const Table table = table_of(x);
  const Targets targets = targets_of(y, classes, table.rows);
  const double* row_weights = weights_of(weights, table.rows);
  return in_precision(dtype, [&](auto zero) {
    return result_of(without_gil(progress, [&] {
      return train_network<decltype(zero)>(table, targets, row_weights, options);
    }));
  });
}

py::object py_random_features(const py::object& x, const WeightArray& weights, Index nodes,
                              const std::string& activation, double gain,
                              const std::string& scaling, std::uint64_t seed,
                              const py::dtype& dtype, const Progress& progress) {
  const Table table = table_of(x);
  const double* row_weights = weights_of(weights, table.rows);
  const RandomFeatureOptions options{nodes, activation_named(activation), gain,
                                     scaling_named(scaling), seed};
  return in_precision(dtype, [&](auto zero) {
    return py::cast(AnyChain{without_gil(progress, [&] {
      return train_random_features<decltype(zero)>(table, row_weights, options);
    })});
  });
}

py::object py_autoencoder(const py::object& x, const WeightArray& weights, Index nodes,
                          const std::string& activation, const std::string& output_activation,
                          const std::string& scaling, double l1, Index max_iter, double tol,
                          std::uint64_t seed, const py::dtype& dtype, const Progress& progress) {
  const Table table = table_of(x);
  const double* row_weights = weights_of(weights, table.rows);
  const AutoencoderOptions options{nodes,
                                   activation_named(activation),
                                   activation_named(output_activation),
                                   scaling_named(scaling),
                                   {l1, max_iter, tol},
                                   seed};
  return in_precision(dtype, [&](auto zero) {
    auto trained = without_gil(
        progress, [&] { return train_autoencoder<decltype(zero)>(table, row_weights, options); });
    return py::make_tuple(AnyChain{std::move(trained.chain)}, trained.iterations);
  });
}

}  // namespace

void register_training(py::module_& module) {
  py::class_<NetworkOptions>(module, "NetworkOptions", py::module_local())
      .def(py::init(&network_options), py::kw_only(), "encoder_widths"_a, "nodes"_a, "activation"_a,
           "scaling"_a, "gain"_a, "alpha"_a, "seed"_a, "l1"_a = 0.0,
           "encoder_iterations"_a = py::none(), "receptive_field"_a = py::none(),
           "resumable"_a = false, "opens_stream"_a = false);
  module.def("train_network", &py_network, "x"_a, "y"_a, "classes"_a, "weights"_a, "options"_a,
             "dtype"_a, "progress"_a);
  module.def("train_random_features", &py_random_features, "x"_a, "weights"_a, py::kw_only(),
             "nodes"_a, "activation"_a, "gain"_a, "scaling"_a, "seed"_a, "dtype"_a, "progress"_a);
  module.def("train_autoencoder", &py_autoencoder, "x"_a, "weights"_a, py::kw_only(), "nodes"_a,
             "activation"_a, "output_activation"_a, "scaling"_a, "l1"_a, "max_iter"_a, "tol"_a,
             "seed"_a, "dtype"_a, "progress"_a);
}

}  // namespace elmcore::bindings
