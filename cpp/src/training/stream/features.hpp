// What a stream's rows pass before the readout. It never changes, so copies of a stream share it.
#pragma once

#include <memory>
#include <optional>
#include <variant>

#include "model/blocks.hpp"
#include "training/rows/scaling.hpp"

namespace elmcore {

using EitherChain = std::variant<Chain<float>, Chain<double>>;

// What the tuning chose.
struct FeatureSettings {
  Index linear_nodes;
  Activation activation;
  ScalingKind scaling;
  double gain;
  Matrix<double> profile;  // see ColumnStatistics
};

struct StreamFeatures {
  std::optional<ColumnPlan> plan;  // if the rows are the cells of a table
  EitherChain chain;
  std::optional<FeatureSettings> settings = {};  // if a stream chose them

  Index outputs() const;
  bool single() const { return chain.index() == 0; }
  Matrix<double> encoded(Matrix<double> cells) const;
  // `tail` takes the place of the chain.
  Chain<double> after_plan(const EitherChain& tail) const;
};

// The hidden layer on a table, in double. It owns no argument.
class HiddenRows final : public Source<double> {
 public:
  HiddenRows(const StreamFeatures& features, const Table& x)
      : HiddenRows(features.chain, x, features.plan ? &*features.plan : nullptr) {}
  // Without a `plan`, the rows are encoded already.
  HiddenRows(const EitherChain& chain, const Table& x, const ColumnPlan* plan = nullptr);
  Index rows() const override { return x_.rows; }
  Index cols() const override;
  void read(Index row, Index col, View<double> out) const override;

 private:
  const EitherChain& chain_;
  Table x_;
  const ColumnPlan* plan_;
  std::optional<ChainSource<float>> narrow_;
  std::optional<Widened> widened_;
  std::optional<ChainSource<double>> wide_;
};

}  // namespace elmcore
