#include "training/stream/features.hpp"

#include <utility>

namespace elmcore {
namespace {

// GCC would take a temporary one for a dangling pointer.
const std::optional<ColumnPlan> kNoPlan;

Matrix<double> under_plan(const ColumnPlan& plan, const Matrix<double>& cells) {
  Matrix<double> numbers = allocate<double>(cells.rows(), plan.outputs(), "the encoded table");
  for (Index i = 0; i < cells.rows(); ++i) plan.encode(&cells(i, 0), &numbers(i, 0));
  return numbers;
}

Index outputs_of(const EitherChain& either) {
  return std::visit([](const auto& chain) { return chain.outputs(); }, either);
}

}  // namespace

Index StreamFeatures::outputs() const { return outputs_of(chain); }

Matrix<double> StreamFeatures::encoded(Matrix<double> cells) const {
  return plan ? under_plan(*plan, cells) : std::move(cells);
}

Chain<double> StreamFeatures::after_plan(const EitherChain& tail) const {
  Chain<double> whole(std::visit([](const auto& own) { return own.records(); }, tail));
  if (plan) whole.steps.insert(whole.steps.begin(), *plan);
  return whole;
}

HiddenRows::HiddenRows(const EitherChain& chain, const Table& x,
                       const std::optional<ColumnPlan>& plan)
    : chain_(chain), x_(x) {
  if (plan) {
    plan_ = &*plan;
  } else if (const auto* single = std::get_if<Chain<float>>(&chain)) {
    widened_.emplace(narrow_.emplace(*single, x));
  } else {
    wide_.emplace(std::get<Chain<double>>(chain), x);
  }
}

HiddenRows::HiddenRows(const EitherChain& chain, const Table& x) : HiddenRows(chain, x, kNoPlan) {}

Index HiddenRows::cols() const { return outputs_of(chain_); }

void HiddenRows::read(Index row, Index col, View<double> out) const {
  if (widened_) return widened_->read(row, col, out);
  if (wide_) return wide_->read(row, col, out);
  Matrix<double> cells = allocate<double>(out.rows(), x_.cols, "a block of rows");
  x_.read<double>(row, 0, cells);
  const Matrix<double> numbers = under_plan(*plan_, cells);
  HiddenRows(chain_, Table::of(numbers)).read(0, col, out);
}

}  // namespace elmcore
