#include "training/rules/blend.hpp"

#include <cmath>
#include <utility>

namespace elmcore {

Blend blend(const HeldOut& random, const Matrix<double>& of_rival, bool classify,
            std::optional<double> usual_share) {
  constexpr int kSteps = 10;
  constexpr double kRowsOfUsual = 200;  // what the usual share counts for
  const Index count = std::min(random.scores.rows(), of_rival.rows());
  HeldOut held{random.scores.topRows(count), random.targets.topRows(count),
               random.weights.head(count), random.leverages.head(count)};
  // As log odds, like the rules' own.
  PlattScaling odds = PlattScaling::level(held.scores.cols());
  if (classify) {
    const double sharpness = most_likely_sharpness(held.scores, held.targets, held.weights);
    const PlattScaling rare =
        fit_platt_scaling(held.scores, held.targets, held.weights, sharpness, false, 0).platt;
    odds.lines = sharpness * (rare.empty() ? odds : rare).lines;
  }
  const Matrix<double> from = odds.of(held.scores), to = of_rival.topRows(count);
  const auto at = [&](double share) -> Matrix<double> { return from + share * (to - from); };
  const auto loss_at = [&](int step) {
    return (classify ? brier_loss : regression_loss)(at(static_cast<double>(step) / kSteps),
                                                     held.targets, held.weights);
  };
  const Loss alone = loss_at(0);
  // It walks down from the end at which most tables lie.
  int step = kSteps;
  const Loss rival_alone = loss_at(step);
  Loss least = rival_alone;
  for (; step > 0; --step) {
    Loss next = step == 1 ? alone : loss_at(step - 1);
    if (next.value > least.value) break;
    least = std::move(next);
  }
  if (alone.value <= least.value) {
    least = alone;
    step = 0;
  }
  double best = static_cast<double>(step) / kSteps;
  // A small share is not worth its nodes. Any other was won by a rival that had only part of the
  // rows, and does better with all.
  best = best < 0.15 ? 0 : std::min(1.0, best + 0.05);
  const bool decided = is_surely_less(alone, rival_alone, held.weights) ||
                       is_surely_less(rival_alone, alone, held.weights);
  const auto judges = static_cast<double>((held.weights.array() > 0).count());
  if (usual_share && !decided)
    best += (*usual_share - best) * kRowsOfUsual / (kRowsOfUsual + judges);
  held.scores = at(best);
  odds.lines *= 1 - best;
  return {std::move(odds), best, std::move(held), least, alone, rival_alone, decided};
}

bool rules_suffice(const Blend& before, const Blend& now, double doublings_left) {
  const double alone = now.of_random_alone.value, rate = alone / before.of_random_alone.value;
  return now.of_rival > 0.3 &&
         alone * std::pow(std::min(rate, 1.0), doublings_left) > 0.97 * now.loss.value;
}

template <class T>
void add_rules(Chain<T>& chain, const GrownRules& rules, const Scaling& of_rules) {
  const Scaling own = chain.scaling();
  RuleLayer<T> both{chain.layer(-1), {}};
  for (const Rule<float>& rule : rules.rules) {
    const Index j = rule.column;
    const double ratio = own.per_sample ? 1 : own.scale[j] / of_rules.scale[j];
    const double start = rule.start * ratio + (of_rules.offset[j] - own.offset[j]) * own.scale[j];
    both.rules.push_back(
        {rule.column, rule.gate, static_cast<T>(start), static_cast<T>(rule.slope / ratio)});
  }
  chain.steps.back() = std::move(both);
}

template <class T>
Layer<T> blended(Layer<T> of_random, const GrownRules& rules, const Blend& shares) {
  Layer<T> readout = shares.of_random.into(std::move(of_random));
  const Index count = rules.readout.inputs();
  readout.weights.conservativeResize(readout.inputs() + count, Eigen::NoChange);
  readout.weights.bottomRows(count) = (shares.of_rival * rules.readout.weights).template cast<T>();
  readout.bias += (shares.of_rival * rules.readout.bias).template cast<T>();
  return readout;
}

template void add_rules(Chain<float>&, const GrownRules&, const Scaling&);
template void add_rules(Chain<double>&, const GrownRules&, const Scaling&);
template Layer<float> blended(Layer<float>, const GrownRules&, const Blend&);
template Layer<double> blended(Layer<double>, const GrownRules&, const Blend&);

}  // namespace elmcore
