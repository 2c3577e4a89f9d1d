// Puts grown rules beside random nodes, with the share of the say that held-out rows give them.
#pragma once

#include "training/readout/loss.hpp"
#include "training/rules/grown_rules.hpp"

namespace elmcore {

// The scores are of_random times those of the random nodes, plus of_rules times those of the rules.
struct Blend {
  double of_random, of_rules;
  HeldOut held_out;
  Loss loss, of_random_alone;
};

// `random` has the scores of the first rows of the rules' sample.
Blend blend(const HeldOut& random, const GrownRules& rules, bool classify);

// Whether random nodes, which cost most, are worth no more doublings: the rules have much of the
// say, and at their last rate of progress the random nodes alone would not come to beat the blend.
bool rules_suffice(const Blend& before, const Blend& now, double doublings_left);

// Changes the chain's hidden layer, and the readout that is to follow it. The rules were grown on
// input with the scaling `of_rules`; the chain's own must work on each column alone.
template <class T>
void add_rules(Chain<T>& chain, Layer<T>& readout, const GrownRules& rules, const Scaling& of_rules,
               const Blend& shares);

}  // namespace elmcore
