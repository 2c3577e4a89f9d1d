// Choosing the nodes of a hidden layer from held-out errors.
#pragma once

#include <functional>
#include <optional>
#include <utility>
#include <vector>

#include "training/readout/readout.hpp"

namespace elmcore {

template <class T>
struct Grown {
  Chain<T> features;
  Readout<T> readout;
  double alpha;
  std::vector<std::pair<Index, double>> curve;  // nodes, and the held-out mean squared error
};

// The mean squared error, as a curve has it.
double held_out_error(const HeldOut& held);

// The penalty for a number of nodes, given the least that rounding allows.
using AlphaRule = std::function<double(Index nodes, double least)>;

// Whether these held-out scores, of this many nodes, call for no more of them.
using Enough = std::function<bool(Index nodes, const HeldOut&)>;

// Doubles the nodes, up to all of `widest`, until the held-out scores have settled or are `enough`.
// It keeps the fewest whose held-out error cannot be told from the least.
template <class T>
Grown<T> grow(const Chain<T>& widest, const Rows<T>& rows, const RowSampler& sampler,
              const AlphaRule& alpha_for, bool classify, const ReadoutOptions& options,
              const Enough& enough);

template <class T>
struct Pruned {
  Chain<T> features;
  HeldOut held_out;  // of rows that did not help to choose the next node
};

// What a frozen model spends on each, with its weights in the readout.
struct NodeBytes {
  Index node, rule;
  Index of(Index nodes, Index rules) const { return node * nodes + rule * rules; }
};

struct PruningLimit {
  Index count = 0;                  // or 0 for the fewest whose held-out error is close to the best
  std::optional<Index> bytes = {};  // of all that is kept, which is at least one node
  NodeBytes each = {1, 1};
  double other_error = 0;  // that the targets themselves have, if they are a model's scores
};

// Takes the node that lowers the ridge objective most for its bytes, again and again (orthogonal
// least squares). A rule counts as a node, and so do those that its gate needs.
template <class T>
Pruned<T> prune(const Chain<T>& features, const Rows<T>& rows, const RowSampler& sampler,
                double alpha, const PruningLimit& limit);

// Prunes `features` so as to give the scores of a whole model, whose held-out ones are `held`, and
// returns their readout. Those scores have far less noise than the targets, so that many more nodes
// can be chosen by them before the choice overfits.
template <class T>
Readout<T> imitate(const Chain<T>& teacher, const HeldOut& held, bool classify, const Rows<T>& rows,
                   const RowSampler& sampler, PruningLimit limit, const ReadoutOptions& options,
                   Chain<T>& features);

}  // namespace elmcore
