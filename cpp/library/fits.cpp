// Models that are trained at once.
#include <random>
#include <utility>

#include "description.hpp"
#include "options.hpp"
#include "training/stream/stream.hpp"

using namespace elmcore;
using namespace elmcore::library;

namespace {

constexpr Index kMostCount = Index{1} << 31;

std::optional<double> setting_of(double value, const char* name, double most) {
  if (!(value >= 0 && value <= most))
    throw std::invalid_argument(std::string(name) + " is negative, NaN or too large");
  return value > 0 ? std::optional(value) : std::nullopt;
}

// What Python draws from NumPy's RandomState for such a `random_state`, so that both get one model.
std::uint64_t core_seed(std::uint64_t given) {
  if (given >> 32) return given;
  std::mt19937 bits(static_cast<std::uint32_t>(given));
  const std::uint64_t high = bits() & 0x7fffffff;
  return high << 32 | bits();
}

template <class T>
Model model_of(const Network<T>& network, Index classes) {
  bool single = false;
  if constexpr (std::is_same_v<T, float>) single = !drowns_in_rounding(network.chain);
  return {Chain<double>(network.chain.records()),
          {single, classes, classes ? network.calibration.sharpness : 0},
          network.calibration.intervals};
}

// In float if `x` is float or bytes.
Model fit_model(const Table& x, const Table& y, Index classes, const double* weights,
                const NetworkOptions& options) {
  check_targets(y, x.rows, {classes ? 1 : y.cols, classes});
  if (!(Weights{weights}.total(x.rows) > 0)) throw std::invalid_argument("all weights are zero");
  return x.element == Element::kFloat32 || x.element == Element::kUint8
             ? model_of(train_network<float>(x, {y, classes}, weights, options), classes)
             : model_of(train_network<double>(x, {y, classes}, weights, options), classes);
}

template <class Adjust>
elmcore_status fit(const elmcore_matrix* x, const elmcore_matrix* y, const double* weights,
                   const elmcore_model_options* given_options, elmcore_predictor** predictor,
                   const Adjust& adjust) {
  return create(predictor, [&] {
    const elmcore_model_options options = given_options ? *given_options : elmcore_model_options{};
    NetworkOptions network = network_options(options);
    adjust(network);
    check_weights(weights, valid(x, "x").rows);
    Model model =
        fit_model(table_of(*x), table_of(valid(y, "y")), options.classes, weights, network);
    auto description = Description::of_numbers(x->cols, model.chain.outputs(), options.classes);
    return new_predictor(std::move(model), std::move(description));
  });
}

}  // namespace

Index library::count_of(std::int64_t value, const char* name, Index least) {
  if (value >= least && value < kMostCount) return value;
  throw std::invalid_argument(std::string(name) + " must be from " + std::to_string(least) +
                              " to 2147483647; got " + std::to_string(value));
}

NetworkOptions library::network_options(const elmcore_model_options& options) {
  if (count_of(options.classes, "classes") == 1)
    throw std::invalid_argument("classes must be 0, or at least 2");
  NetworkOptions found;
  if (count_of(options.hidden, "hidden") > 0) found.nodes = options.hidden;
  found.linear = !found.nodes;
  found.choices.alpha = setting_of(options.alpha, "alpha", OnlineRidge::kMostAlpha);
  found.choices.gain = setting_of(options.gain, "gain", 1e6);
  if (options.activation) {
    const auto end = kActivationNames.begin() + kAdditiveActivations;
    if (std::find(kActivationNames.begin(), end, options.activation) == end)
      throw std::invalid_argument(std::string("there is no activation '") + options.activation +
                                  "'");
    found.choices.activation = activation_named(options.activation);
  }
  found.seed = core_seed(options.seed);
  return found;
}

elmcore_status elmcore_fit_elm(const elmcore_matrix* x, const elmcore_matrix* y,
                               const double* weights, const elmcore_model_options* options,
                               elmcore_predictor** predictor) {
  return fit(x, y, weights, options, predictor,
             [](NetworkOptions& network) { network.rules = network.linear; });
}

elmcore_status elmcore_fit_helm(const elmcore_matrix* x, const elmcore_matrix* y,
                                const double* weights, const int64_t* layers, int64_t depth,
                                const elmcore_model_options* options,
                                elmcore_predictor** predictor) {
  return fit(x, y, weights, options, predictor, [&](NetworkOptions& network) {
    std::vector<Index> widths;
    if (count_of(depth, "depth") > 100) throw std::invalid_argument("depth must be at most 100");
    for (Index i = 0; i < depth; ++i)
      widths.push_back(count_of(given(layers, "layers")[i], "a layer", 1));
    network.encoder_widths = depth > 0 ? std::optional(widths) : std::nullopt;
    network.linear = network.linear && depth == 0;
    network.choices.activation = network.choices.activation.value_or(Activation::kSine);
  });
}
