#include "training/rules/blend.hpp"

#include <cmath>
#include <utility>

namespace elmcore {

Blend blend(const HeldOut& random, const GrownRules& rules, bool classify) {
  constexpr int kSteps = 10;
  const Index count = std::min(random.scores.rows(), rules.held_out.rows());
  HeldOut held{random.scores.topRows(count), random.targets.topRows(count),
               random.weights.head(count), random.leverages.head(count)};
  // As log odds, like the rules' own.
  const double unit = classify ? most_likely_sharpness(held.scores, held.targets, held.weights) : 1;
  const Matrix<double> from = unit * held.scores, to = rules.held_out.topRows(count);
  const auto at = [&](double share) -> Matrix<double> { return from + share * (to - from); };
  Loss least, alone;
  double best = 0;
  for (int step = 0; step <= kSteps; ++step) {
    const double share = static_cast<double>(step) / kSteps;
    const Loss loss =
        (classify ? brier_loss : regression_loss)(at(share), held.targets, held.weights);
    if (step == 0) alone = loss;
    if (step > 0 && loss.value >= least.value) continue;
    least = loss;
    best = share;
  }
  // A small share is not worth its nodes. Any other was won by one layer on part of the rows, and
  // their average does better.
  best = best < 0.15 ? 0 : std::min(1.0, best + 0.05);
  held.scores = at(best);
  return {(1 - best) * unit, best, std::move(held), least, alone};
}

bool rules_suffice(const Blend& before, const Blend& now, double doublings_left) {
  const double alone = now.of_random_alone.value, rate = alone / before.of_random_alone.value;
  return now.of_rules > 0.3 &&
         alone * std::pow(std::min(rate, 1.0), doublings_left) > 0.97 * now.loss.value;
}

template <class T>
void add_rules(Chain<T>& chain, Layer<T>& readout, const GrownRules& rules, const Scaling& of_rules,
               const Blend& shares) {
  const Scaling own = chain.scaling();
  RuleLayer<T> both{chain.layer(-1), {}};
  for (const Rule<float>& rule : rules.rules) {
    const Index j = rule.column;
    const double ratio = own.scale[j] / of_rules.scale[j];
    const double start = rule.start * ratio + (of_rules.offset[j] - own.offset[j]) * own.scale[j];
    both.rules.push_back(
        {rule.column, rule.gate, static_cast<T>(start), static_cast<T>(rule.slope / ratio)});
  }
  Matrix<T> weights(both.outputs(), readout.outputs());
  weights.topRows(readout.inputs()) = static_cast<T>(shares.of_random) * readout.weights;
  weights.bottomRows(rules.readout.inputs()) =
      (shares.of_rules * rules.readout.weights).template cast<T>();
  readout.weights = std::move(weights);
  readout.bias = static_cast<T>(shares.of_random) * readout.bias +
                 (shares.of_rules * rules.readout.bias).template cast<T>();
  chain.steps.back() = std::move(both);
}

template void add_rules(Chain<float>&, Layer<float>&, const GrownRules&, const Scaling&,
                        const Blend&);
template void add_rules(Chain<double>&, Layer<double>&, const GrownRules&, const Scaling&,
                        const Blend&);

}  // namespace elmcore
