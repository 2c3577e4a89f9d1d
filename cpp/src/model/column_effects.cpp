#include "model/column_effects.hpp"

#include <cmath>
#include <map>
#include <utility>

#include "linalg/product.hpp"
#include "model/blocks.hpp"
#include "platform/monitor.hpp"
#include "platform/threads.hpp"

namespace elmcore {
namespace {

// What the first layer needs to know of some rows. Each sum can be corrected for a new value.
struct InputSums {
  Matrix<double> products;  // with the layer's weights
  Eigen::ArrayXd totals, squares;
  Matrix<double> for_rules;  // the inputs that they read
};

// The chain from its first layer on, with the standardising of rows that may come before it.
template <class T>
class FromFirstLayer {
 public:
  FromFirstLayer(const Chain<T>& chain, std::size_t place, bool standardises)
      : standardises_(standardises) {
    const auto* both = std::get_if<RuleLayer<T>>(&chain.steps[place]);
    layer_ = both ? &both->dense : &std::get<Layer<T>>(chain.steps[place]);
    if (both) rules_.rules = both->rules;
    for (Rule<T>& rule : rules_.rules)
      rule.column = places_.try_emplace(rule.column, places_.size()).first->second;
    rules_.dense.weights.resize(static_cast<Index>(places_.size()), 0);
    rest_.steps.assign(chain.steps.begin() + static_cast<Index>(place) + 1, chain.steps.end());
    weight_totals_ = layer_->weights.template cast<double>().colwise().sum();
  }

  InputSums sums_of(const Matrix<double>& x) const {
    InputSums sums{product<T>(x.cast<T>().eval(), layer_->weights).template cast<double>(),
                   x.rowwise().sum(), x.rowwise().squaredNorm(),
                   Matrix<double>(x.rows(), places_.size())};
    for (const auto [input, place] : places_) sums.for_rules.col(place) = x.col(input);
    return sums;
  }

  void change(InputSums& sums, Index input, const Vector<double>& from,
              const Vector<double>& to) const {
    const RowVector<double> weights = layer_->weights.row(input).template cast<double>();
    for (Index i = 0; i < from.size(); ++i)
      kernels<double>().add_scaled(to[i] - from[i], weights.data(), &sums.products(i, 0),
                                   weights.size());
    sums.totals += (to - from).array();
    sums.squares += to.array().square() - from.array().square();
    const auto place = places_.find(static_cast<std::int32_t>(input));
    if (place != places_.end()) sums.for_rules.col(place->second) = to;
  }

  Matrix<double> outputs(InputSums sums) const {
    const auto width = static_cast<double>(layer_->inputs());
    for (Index i = 0; standardises_ && i < sums.products.rows(); ++i) {
      const double mean = sums.totals[i] / width;
      const double variance = std::max(sums.squares[i] / width - mean * mean, 0.0);
      const double factor = 1 / std::sqrt(variance + kVarianceFloor);
      sums.products.row(i) = factor * (sums.products.row(i) - mean * weight_totals_);
      sums.for_rules.row(i) = factor * (sums.for_rules.row(i).array() - mean);
      sums.squares[i] = width * variance * factor * factor;
    }
    const Index nodes = layer_->outputs(), rules = rules_.outputs();
    Matrix<T> hidden(sums.products.rows(), nodes + rules);
    hidden.leftCols(nodes) = sums.products.cast<T>();
    const Vector<T> squares = sums.squares.cast<T>();
    layer_->finish(squares.data(), 0, hidden.leftCols(nodes));
    rules_.apply(sums.for_rules.cast<T>().eval(), 0, hidden.rightCols(rules), Rounding::kNone);
    return forward<double>(rest_, Table::of(hidden));
  }

 private:
  const bool standardises_;
  const Layer<T>* layer_;
  RuleLayer<T> rules_;                           // without nodes
  std::map<std::int32_t, std::int32_t> places_;  // of inputs, among those that rules read
  Chain<T> rest_;
  RowVector<double> weight_totals_;
};

}  // namespace

template <class T>
Vector<double> column_effects(const Chain<T>& chain, Matrix<double> base, Matrix<double> other,
                              const std::vector<Index>& groups, Index count) {
  const std::size_t place = chain.layer_places().at(0);
  const bool standardises = place > 0 && std::holds_alternative<Normalize>(chain.steps[place - 1]);
  const Step<T>* steps = chain.steps.data();
  for (Matrix<double>* x : {&base, &other}) {
    for (Index i = 0; i < x->rows(); ++i)
      apply_to_row(steps, steps + place - standardises, &(*x)(i, 0), x->cols(), false);
  }
  std::vector<std::vector<Index>> changed(count);
  for (Index j = 0; j < base.cols(); ++j) {
    if (base.col(j) != other.col(j)) changed.at(groups.at(j)).push_back(j);
  }
  const FromFirstLayer<T> model(chain, place, standardises);
  constexpr Index kRun = 32;  // rows whose nodes stay in the cache
  Matrix<double> lengths = Matrix<double>::Zero(count, ceil_div(base.rows(), kRun));
  parallel_for(lengths.cols(), [&](Index run) {
    const auto rows = Eigen::seqN(run * kRun, std::min(kRun, base.rows() - run * kRun));
    const InputSums sums = model.sums_of(base(rows, Eigen::indexing::all));
    const Matrix<double> before = model.outputs(sums);
    for (Index group = 0; group < count; ++group) {
      if (changed[group].empty()) continue;
      InputSums after = sums;
      for (const Index j : changed[group]) model.change(after, j, base(rows, j), other(rows, j));
      lengths(group, run) = (model.outputs(std::move(after)) - before).reshaped().stableNorm();
      checkpoint();
    }
  });
  return lengths.rowwise().stableNorm();
}

template Vector<double> column_effects(const Chain<float>&, Matrix<double>, Matrix<double>,
                                       const std::vector<Index>&, Index);
template Vector<double> column_effects(const Chain<double>&, Matrix<double>, Matrix<double>,
                                       const std::vector<Index>&, Index);

}  // namespace elmcore
