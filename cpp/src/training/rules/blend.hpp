// Puts a rival beside random nodes, with the share of the scores that held-out rows give it. The
// rival is a layer of rules, or a logistic regression.
#pragma once

#include <optional>

#include "training/readout/loss.hpp"
#include "training/rows/rare_classes.hpp"
#include "training/rules/grown_rules.hpp"

namespace elmcore {

// The scores are those of the random nodes through `of_random`, plus `of_rival` times its own.
struct Blend {
  PlattScaling of_random;
  double of_rival;
  HeldOut held_out;
  Loss loss, of_random_alone, of_rival_alone;
  bool decided;  // one of those two is surely the lower
};

// Both have the scores of the sampler's first rows. The rival's are log odds, for classes.
// Where the rows cannot tell which is better, the share leans towards the usual one.
Blend blend(const HeldOut& random, const Matrix<double>& of_rival, bool classify,
            std::optional<double> usual_share = {});

// Whether random nodes, which cost most, are worth no more doublings: the rules have much of the
// weight, and at their last rate of progress the random nodes alone would not come to beat the
// blend.
bool rules_suffice(const Blend& before, const Blend& now, double doublings_left);

// Puts them into the chain's hidden layer. They were grown on input with the scaling `of_rules`;
// the chain's own must be that, or work on each column alone as that does.
template <class T>
void add_rules(Chain<T>& chain, const GrownRules& rules, const Scaling& of_rules);

// The readout of such a layer, from that of its random nodes.
template <class T>
Layer<T> blended(Layer<T> of_random, const GrownRules& rules, const Blend& shares);

}  // namespace elmcore
