// The engines that work with the core's own kernels.
#pragma once

#include <variant>

#include "training/engine/engine.hpp"

namespace elmcore {

// The pager of a table that lies on other machines. Each partition's share of a sum is taken there,
// by a host engine. Targets are then ScaledTargets, or Detrended, of a table with the same
// partitions.
class Partitions : public Pager {
 public:
  template <template <class> class Of>
  using Either = std::variant<const Of<float>*, const Of<double>*>;
  using Equations = std::variant<NormalEquations<float>, NormalEquations<double>>;

  virtual Extent extent(Weights weights, const std::string& name) const = 0;
  virtual Moments moments(Either<Chain> chain, Weights weights) const = 0;
  virtual Equations equations(Either<EquationRequest> request, Weights weights,
                              bool in_double) const = 0;
  // See Engine.
  virtual Table place_targets(const Matrix<double>& values) const = 0;
};

template <class T, class Sum>
std::unique_ptr<Engine<T, Sum>> host_engine(const Table& x);

// `partitions` is the pager of `x`. For work that they do not offer, it fetches their rows.
template <class T, class Sum>
std::unique_ptr<Engine<T, Sum>> cluster_engine(const Table& x, const Partitions& partitions);

}  // namespace elmcore
