#include "solvers/gram.hpp"

#include <type_traits>
#include <utility>

#include "linalg/fixed_point.hpp"
#include "linalg/narrow_gram.hpp"
#include "platform/monitor.hpp"
#include "platform/threads.hpp"

namespace elmcore {
namespace {

constexpr Index kLongSum = Index{1} << 16;
constexpr const char* kWhat = "the normal equations";

template <class T>
bool needs_carry(Index terms) {
  return std::is_same_v<T, float> && terms >= kLongSum;
}

// Nothing unless both are held and narrow. `source` may be null.
template <class T>
std::optional<NormalEquations<T>> narrow_equations(Operand<T> a, const Source<T>* source) {
  const std::optional<Operand<T>> b = source ? source->held() : Operand<T>(a.data, a.rows, 0, 1, 1);
  if (!b || a.cols > kMostNarrowCols || b->cols > 16 + a.cols / 4) return std::nullopt;
  Matrix<T> both = narrow_gram(a, *b);
  if (!source) return NormalEquations<T>{std::move(both), Matrix<T>(a.cols, 0)};
  return NormalEquations<T>{both.topLeftCorner(a.cols, a.cols),
                            both.bottomLeftCorner(b->cols, a.cols).transpose()};
}

}  // namespace

template <class T>
ProductSum<T>::ProductSum(Index rows, Index cols, bool lower)
    : recent_(allocate<T>(rows, cols, kWhat)), lower_(lower) {
  parallel_ranges(rows, cols,
                  [&](Index first, Index count) { recent_.middleRows(first, count).setZero(); });
}

template <class T>
void ProductSum<T>::make_room(Index terms) {
  if (needs_carry<T>(recent_terms_)) {
    if (carried_.size() == 0) {
      carried_ = allocate<double>(recent_.rows(), recent_.cols(), kWhat);
      carried_.setZero();
    }
    carried_ += recent_.template cast<double>();
    recent_.setZero();
    recent_terms_ = 0;
  }
  recent_terms_ += terms;
}

template <class T>
void ProductSum<T>::add(Operand<T> a, Operand<T> b) {
  make_room(a.cols);
  const Index full = lower_ ? recent_.cols() - recent_.rows() : recent_.cols();
  Operand<T> triangle = b;
  b.cols = full;
  multiply<T>(a, b, recent_.leftCols(full), Update::kAdd);
  if (!lower_) return;
  triangle.data += full * b.col_stride;
  triangle.cols -= full;
  multiply_lower<T>(a, triangle, recent_.rightCols(triangle.cols), Update::kAdd);
}

template <class T>
void ProductSum<T>::add_gram(View<T> block, [[maybe_unused]] Rounding rounding,
                             [[maybe_unused]] double noise) {
  if constexpr (std::is_same_v<T, float>) {
    if (rounding == Rounding::kAllowed && has_fixed_point_gram()) {
      make_room(block.rows());
      return add_fixed_point_gram(block, recent_, noise);
    }
  }
  add(block.rightCols(recent_.rows()).transpose(), block);
}

template <class T>
Matrix<T> ProductSum<T>::take() {
  if (carried_.size() > 0) {
    recent_ = (carried_ + recent_.template cast<double>()).template cast<T>();
  }
  return std::move(recent_);
}

template <class T>
double ProductSum<T>::bytes_per_number(Index terms) {
  return sizeof(T) + (needs_carry<T>(terms) ? sizeof(double) : 0);
}

template <class T>
NormalEquations<T> normal_equations(const Source<T>& a, const Source<T>* b, Rounding rounding,
                                    Index known, double noise) {
  const Index targets = b ? b->cols() : 0;
  const auto held = rounding == Rounding::kNone && known == 0 ? a.held() : std::nullopt;
  if (auto narrow = held ? narrow_equations(*held, b) : std::nullopt) return std::move(*narrow);
  ProductSum<T> gram(a.cols() - known, a.cols(), true), cross(a.cols(), targets, false);
  Matrix<T> b_block;
  Stage stage("normal equations", static_cast<double>(a.rows()));
  const auto add_cross = [&](Index row, Operand<T> block) {
    if (b && b->held()) {
      cross.add(block.transposed(), b->held()->middle_rows(row, block.rows));
    } else if (b) {
      b_block.resize(block.rows, targets);
      b->read(row, 0, b_block);
      cross.add(block.transposed(), b_block);
    }
    stage.advance(static_cast<double>(block.rows));
  };
  if (held) {
    for_row_operands(a, [&](Index row, Operand<T> block) {
      gram.add(block.transposed(), block);
      add_cross(row, block);
    });
  } else {
    const auto add = [&](Index row, View<T> block) {
      gram.add_gram(block, rounding, noise);
      add_cross(row, block);
    };
    for_row_blocks(a, add, noise > 0 ? kRowsForBytes : 0);
  }
  stage.finish();
  return {gram.take(), cross.take()};
}

template <class T>
Matrix<T> row_gram(const Source<T>& a) {
  const auto held = a.held();
  if (auto narrow = held ? narrow_equations<T>(held->transposed(), nullptr) : std::nullopt)
    return std::move(narrow->gram);
  ProductSum<T> gram(a.rows(), a.rows(), true);
  Stage stage("normal equations", static_cast<double>(a.cols()));
  for_col_operands(a, [&](Index, Operand<T> block) {
    gram.add(block, block.transposed());
    stage.advance(static_cast<double>(block.cols));
  });
  stage.finish();
  return gram.take();
}

#define ELMCORE_INSTANTIATE(T)                                                               \
  template class ProductSum<T>;                                                              \
  template NormalEquations<T> normal_equations(const Source<T>&, const Source<T>*, Rounding, \
                                               Index, double);                               \
  template Matrix<T> row_gram(const Source<T>&);
ELMCORE_INSTANTIATE(float)
ELMCORE_INSTANTIATE(double)
#undef ELMCORE_INSTANTIATE

}  // namespace elmcore
