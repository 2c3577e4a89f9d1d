#include "training/standalone.hpp"

#include <algorithm>
#include <set>
#include <stdexcept>
#include <string>
#include <utility>

namespace elmcore {
namespace {

template <class T>
Model model_of(const Network<T>& network, Index classes) {
  bool single = false;
  if constexpr (std::is_same_v<T, float>) single = !drowns_in_rounding(network.chain);
  return {Chain<double>(network.chain.records()),
          {single, classes, classes ? network.calibration.sharpness : 0},
          network.calibration.intervals};
}

// How many rows the features rest on, once this many have come.
Index basis_of(Index seen, Index warm_up) {
  if (seen >= warm_up || seen == 0) return std::min(seen, warm_up);
  Index basis = 1;
  while (2 * basis <= seen) basis *= 2;
  return basis;
}

// Numbers the classes that occur from 0, since the others must not sway the choice of features.
Index renumber(Matrix<double>& labels) {
  const std::set<double> present(labels.data(), labels.data() + labels.size());
  for (double& label : labels.col(0))
    label = static_cast<double>(std::distance(present.begin(), present.find(label)));
  return static_cast<Index>(present.size());
}

}  // namespace

Model fit_model(const Table& x, const Table& y, Index classes, const double* weights,
                const NetworkOptions& options) {
  check_targets(y, x.rows, classes ? 1 : y.cols, classes);
  if (!(Weights{weights}.total(x.rows) > 0)) throw std::invalid_argument("all weights are zero");
  return x.element == Element::kFloat32 || x.element == Element::kUint8
             ? model_of(train_network<float>(x, {y, classes}, weights, options), classes)
             : model_of(train_network<double>(x, {y, classes}, weights, options), classes);
}

Stream::Stream(StreamOptions options) {
  const Index nodes = options.network.nodes.value_or(0);
  require_readout_memory<double>(nodes, options.inputs, nodes,
                                 std::max(options.targets, options.classes));
  const OnlineRidge trial(1, 1, {options.network.choices.alpha.value_or(1), options.forgetting});
  options.network.opens_stream = true;
  kept_.resize(0, options.inputs + options.targets + 1);
  warming_ = std::move(options);
}

void Stream::learn(const Table& x, const Table& y, const double* weights) {
  if (!warming_) return model()->learn(x, y, weights);
  const StreamOptions& options = *warming_;
  if (x.cols != options.inputs) {
    throw std::invalid_argument("x has " + std::to_string(x.cols) + " columns, but needs " +
                                std::to_string(options.inputs));
  }
  largest_finite_magnitude(x, "x");
  check_targets(y, x.rows, options.targets, options.classes);
  Matrix<double> rows = allocate<double>(kept_.rows() + x.rows, kept_.cols(), "the warm-up");
  Index seen = kept_.rows();
  rows.topRows(seen) = kept_;
  for (Index i = 0; i < x.rows; ++i) {
    x.read<double>(i, 0, rows.block(seen, 0, 1, x.cols));
    y.read<double>(i, 0, rows.block(seen, x.cols, 1, y.cols));
    rows(seen, rows.cols() - 1) = Weights{weights}[i];
    seen += Weights{weights}[i] > 0;
  }
  rows.conservativeResize(seen, Eigen::NoChange);
  if (const Index basis = basis_of(seen, options.warm_up); basis > kept_.rows()) {
    begin_again(options, rows, basis);
  } else if (model_) {
    model_->learn(x, y, weights);
  }
  kept_ = seen < options.warm_up ? std::move(rows) : Matrix<double>();
  if (seen >= options.warm_up) warming_.reset();
}

void Stream::begin_again(const StreamOptions& options, const Matrix<double>& rows, Index basis) {
  const auto x = rows.leftCols(options.inputs),
             y = rows.middleCols(options.inputs, options.targets);
  const Vector<double> weights = rows.rightCols(1);
  const double unit = weights.head(basis).maxCoeff();
  Matrix<double> first = y.topRows(basis);
  const Index present = options.classes ? renumber(first) : 0;
  NetworkOptions tuned = options.network;
  tuned.choices.least_alpha =
      least_fading_alpha(options.forgetting) * unit * (weights.head(basis) / unit).mean();
  const Network<double> network = train_network<double>(
      Table::of(x.topRows(basis)), {Table::of(first), present}, weights.data(), tuned);

  Model model = model_of(network, options.classes);
  const Index nodes = model.chain.layer(-1).inputs();
  OnlineReadout readout(
      OnlineRidge(nodes, options.classes ? label_columns(options.classes) : options.targets,
                  {network.settings.alpha / unit, options.forgetting, true}),
      unit);
  if (model.intervals) readout.adopt(*model.intervals);
  OnlineModel fresh(model, 0, std::move(readout), network.calibration.noise);
  fresh.learn(Table::of(x), Table::of(y), weights.data());
  model_ = std::move(fresh);
  settings_ = network.settings;
}

}  // namespace elmcore
