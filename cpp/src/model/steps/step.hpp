// What every kind of step offers. To add a kind, write its file here and name it in `Step`.
//
//   static std::optional<Kind> read(Record&, Index width);  // nothing if it is of another kind
//   static constexpr bool kLayer;
//   Record record() const;
//   Index inputs() const, outputs() const;                  // or kAnyWidth
//
// A step on rows works in place and in double. A `narrow` row came as float. One that changes
// the width gets room for its inputs and its outputs, and only a FrozenModel runs it.
//
//   void apply(double* row, Index width, bool narrow) const noexcept;
//
// A layer runs in the model's precision: on large blocks, where it fills
// `out` with the outputs from number `first` on, and packed, for few rows.
//
//   void apply(ConstView<T> in, Index first, View<T> out, Rounding) const;
//   template <class T> std::unique_ptr<const Packed<T>> packed() const;
#pragma once

#include <algorithm>
#include <cmath>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <type_traits>
#include <utility>

#include "model/model_file.hpp"
#include "platform/threads.hpp"

namespace elmcore {

inline constexpr Index kAnyWidth = -1;

// Whether a number from a file is one of 0 ... end − 1.
inline bool is_index(double number, Index end) {
  return number >= 0 && number < static_cast<double>(end) && number == std::floor(number);
}

// A step as files, pickles and exporters hold it. docs/format.md lists the kinds.
struct Record {
  std::string kind;
  std::map<std::string, Numbers> arrays = {};

  template <class Derived>
  Record& add(const std::string& name, const Eigen::MatrixBase<Derived>& values) {
    arrays.emplace(name, Matrix<typename Derived::Scalar>(values));
    return *this;
  }
  bool has(const std::string& name) const { return arrays.count(name) > 0; }

  // Moves finite numbers of this shape out, or throws BadModelFile.
  template <class T = double>
  Matrix<T> take(const std::string& name, Index rows = kAnyWidth, Index cols = kAnyWidth) {
    auto entry = arrays.extract(name);
    if (!entry) refuse_damaged("a step lacks its '" + name + "'");
    return checked<T>(std::move(entry.mapped()), name, rows, cols);
  }

  // Which of `names` follows `family` in the kind, as "l2" does in "normalize l2".
  template <class Choice, class Names>
  std::optional<Choice> choice(const std::string& family, const Names& names) const {
    for (std::size_t i = 0; i < names.size(); ++i) {
      if (kind == family + " " + std::string(names[i])) return static_cast<Choice>(i);
    }
    return std::nullopt;
  }
};

// A layer that is laid out for prediction. A row gets the same bits alone as in any batch.
template <class T>
class Packed {
 public:
  static constexpr Index kLine = 64 / sizeof(T);  // what the activations take at once

  // The distance between rows of this many numbers. An odd number of cache lines keeps the rows of
  // a tile out of each other's cache sets.
  static Index stride(Index width) {
    return (ceil_div(round_up(width, kernels<T>().product.cols), kLine) | 1) * kLine;
  }
  // Zeroes as much of a row's padding as `apply` reads.
  static void pad(T* row, Index width) noexcept {
    std::fill(row + width, row + round_up(width, kLine), T(0));
  }

  Packed(Index in, Index out)
      : inputs(in), outputs(out), in_stride(stride(in)), out_stride(stride(out)) {}
  virtual ~Packed() = default;

  // `in` holds padded rows, and `out` gets such. It runs on the calling thread, and allocates
  // nothing.
  virtual void apply(const T* in, Index rows, T* out, T* scratch) const noexcept = 0;
  virtual Index scratch_size() const { return 0; }
  // Multiply-adds for one row.
  virtual Index work() const = 0;
  virtual Record record() const = 0;

  const Index inputs, outputs, in_stride, out_stride;
};

// For a layer that gains nothing from large blocks, and reads no padding.
template <class T>
void apply_packed(const Packed<T>& layer, ConstView<T> in, Index first, View<T> out) {
  parallel_for(in.rows(), [&](Index i) {
    RowVector<T> all(layer.out_stride), scratch(layer.scratch_size());
    layer.apply(in.row(i).data(), 1, all.data(), scratch.data());
    out.row(i) = all.segment(first, out.cols());
  });
}

}  // namespace elmcore
