#include <algorithm>
#include <cstdint>
#include <string>
#include <utility>

#include "common.hpp"
#include "training/features/random_layer.hpp"
#include "training/network.hpp"

namespace elmcore::bindings {
namespace {

using namespace py::literals;

// The name of its shape, its gamma and its constant.
using KernelTuple = std::tuple<std::string, double, double>;

Kernel kernel_of(const KernelTuple& given) {
  return {activation_named(std::get<0>(given)), std::get<1>(given), std::get<2>(given)};
}

std::optional<Activation> optional_activation(const std::optional<std::string>& name) {
  return name ? std::optional(activation_named(*name)) : std::nullopt;
}

NetworkOptions network_options(
    std::optional<std::vector<Index>> encoder_widths, std::optional<Index> nodes,
    const std::optional<std::string>& activation, const std::optional<std::string>& scaling,
    std::optional<double> gain, std::optional<double> alpha, std::uint64_t seed, double l1,
    std::optional<Index> encoder_iterations, std::optional<Index> receptive_field, bool resumable,
    std::optional<Index> most_nodes, std::optional<Index> pruned_nodes,
    const std::optional<std::vector<std::optional<std::string>>>& kinds,
    const std::optional<std::string>& ridge_encoders,
    const std::optional<std::vector<double>>& encoder_alphas,
    const std::optional<KernelTuple>& kernel, const std::string& solver, bool rules, bool linear,
    bool sentinels, bool huber, std::optional<Index> most_bytes, double least_alpha) {
  const auto place = std::find(kSolverNames.begin(), kSolverNames.end(), solver);
  require(place != kSolverNames.end(), "unknown solver");
  Choices choices{
      std::nullopt,    encoder_iterations,
      receptive_field, gain,
      alpha,           optional_activation(activation),
  };
  choices.least_alpha = least_alpha;
  if (scaling) choices.scaling = scaling_named(*scaling);
  Design design;
  design.l1 = l1;
  design.ridge_encoders = optional_activation(ridge_encoders);
  if (encoder_alphas) design.encoder_alphas = *encoder_alphas;
  if (kinds && !kinds->empty()) {
    design.kinds.clear();
    for (const auto& kind : *kinds) design.kinds.push_back(optional_activation(kind));
  }
  if (kernel) design.kernel = kernel_of(*kernel);
  return {std::move(encoder_widths),
          nodes,
          most_nodes,
          pruned_nodes,
          std::move(design),
          choices,
          static_cast<Solver>(place - kSolverNames.begin()),
          seed,
          resumable,
          false,
          rules,
          linear,
          sentinels,
          huber,
          most_bytes};
}

template <class T>
py::dict result_of(Network<T> network) {
  const Settings& settings = network.settings;
  const Index nodes = network.chain.layer(-1).weights.rows() - network.rules - network.linear_nodes;
  return py::dict(**dict_of_network(network), "nodes"_a = nodes,
                  "scaling"_a = name_of(settings.front.scaling),
                  "activation"_a = name_of(settings.activation), "gain"_a = settings.gain,
                  "alpha"_a = settings.alpha, "growth"_a = network.growth,
                  "encoder_iterations"_a = settings.front.encoder_iterations,
                  "receptive_field"_a = settings.front.receptive_field,
                  "encoder_betas"_a = std::move(network.encoder_betas),
                  "encoder_alphas"_a = network.encoder_alphas, "gamma"_a = network.gamma,
                  "solver"_a = kSolverNames[static_cast<std::size_t>(network.solver)],
                  "rules"_a = network.rules, "node_bytes"_a = network.node_bytes,
                  "hinge"_a = network.hinge, "row_weights"_a = std::move(network.row_weights),
                  "weight_divisor"_a = network.warm_start.weight_divisor);
}

std::unique_ptr<KernelPosterior> kernel_posterior(const AnyChain& model, const KernelTuple& given,
                                                  const Vector<double>& weights, double alpha) {
  const Kernel kernel = kernel_of(given);
  const auto make = [&](const auto& chain) {
    return std::make_unique<KernelPosterior>(chain, kernel, weights, alpha);
  };
  return without_gil({}, [&] { return std::visit(make, model.chain); });
}

py::object py_network(const py::object& x, const py::object& y, Index classes,
                      const WeightArray& weights, const SubjectArray& groups,
                      const NetworkOptions& options, const py::dtype& dtype,
                      const Progress& progress) {
  const Table table = table_of(x);
  const Targets targets = targets_of(y, classes, table.rows, groups);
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
           "resumable"_a = false, "most_nodes"_a = py::none(), "pruned_nodes"_a = py::none(),
           "kinds"_a = py::none(), "ridge_encoders"_a = py::none(), "encoder_alphas"_a = py::none(),
           "kernel"_a = py::none(), "solver"_a = "auto", "rules"_a = false, "linear"_a = false,
           "sentinels"_a = false, "huber"_a = false, "most_bytes"_a = py::none(),
           "least_alpha"_a = 0.0);
  py::class_<KernelPosterior>(module, "KernelPosterior", py::module_local())
      .def(py::init(&kernel_posterior), "model"_a, "kernel"_a, "weights"_a, "alpha"_a)
      .def(
          "leverages",
          [](const KernelPosterior& posterior, const py::object& x) {
            const Table table = table_of(x);
            return without_gil({}, [&] { return posterior.leverages(table); });
          },
          "x"_a);
  module.def(
      "check_readout",
      [](Index rows, Index nodes, const py::dtype& dtype) {
        in_precision(dtype, [&](auto zero) {
          require_readout_memory<decltype(zero)>(rows, 1, nodes, 1);
          return py::none();
        });
      },
      "rows"_a, "nodes"_a, "dtype"_a);
  module.def("train_network", &py_network, "x"_a, "y"_a, "classes"_a, "weights"_a, "groups"_a,
             "options"_a, "dtype"_a, "progress"_a);
  module.def("train_random_features", &py_random_features, "x"_a, "weights"_a, py::kw_only(),
             "nodes"_a, "activation"_a, "gain"_a, "scaling"_a, "seed"_a, "dtype"_a, "progress"_a);
  module.def("train_autoencoder", &py_autoencoder, "x"_a, "weights"_a, py::kw_only(), "nodes"_a,
             "activation"_a, "output_activation"_a, "scaling"_a, "l1"_a, "max_iter"_a, "tol"_a,
             "seed"_a, "dtype"_a, "progress"_a);
}

}  // namespace elmcore::bindings
