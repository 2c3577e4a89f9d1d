// Rules, with a row in each lane. A row gets the bits that it gets alone.
#pragma once

#include "simd/products.hpp"

namespace elmcore::simd::ELMCORE_ISA {

// A cache line holds one number of each row.
template <class T>
void rules_across_rows(const RuleOnLines<T>* rules, Block<const T> in, Block<T> out, T* scratch) {
  using namespace Eigen::internal;
  constexpr int kRows = kLine<T>, kSide = kLanes<T>;
  const Packet<T> zero = pset1<Packet<T>>(T(0)), one = pset1<Packet<T>>(T(1));
  T* const inputs = scratch;
  T* const values = inputs + in.cols * kRows;
  T* const gates = values + kRulesAtOnce * kRows;
  for (int i = 0; i < kRows; ++i) gates[i] = 1;
  for (Index row = 0; row < in.rows; row += kRows) {
    const Index rows = std::min<Index>(kRows, in.rows - row);
    if (rows < kRows) span(inputs, in.cols * kRows).setZero();
    transpose(row_of(in, row), rows, in.cols, in.stride, inputs, kRows);
    for (Index first = 0; first < out.cols; first += kRulesAtOnce) {
      const Index count = std::min(kRulesAtOnce, out.cols - first);
      for (Index j = 0; j < count; ++j) {
        const auto rule = rules[first + j];
        ELMCORE_UNROLL
        for (int i = 0; i < kRows; i += kSide) {
          const auto at = [i](auto* lines, Index line) { return lines + line * kRows + i; };
          const Packet<T> gate = ploadu<Packet<T>>(at(gates, rule.gate));
          const Packet<T> rise =
              pmul(psub(ploadu<Packet<T>>(at(inputs, rule.column)), pset1<Packet<T>>(rule.start)),
                   pset1<Packet<T>>(rule.slope));
          const Packet<T> value = pmul(pmin(pmax(rise, zero), one), gate);
          pstoreu(at(values, j), value);
          pstoreu(at(gates, rule.passed), value);
          pstoreu(at(gates, rule.left), psub(gate, value));
        }
      }
      const Index whole = rows == kRows ? count / kSide * kSide : 0;
      for (Index j = 0; j < whole; j += kSide) {
        for (int i = 0; i < kRows; i += kSide) {
          PacketBlock<typename find_best_packet<T, kSide>::type, kSide> square;
          ELMCORE_UNROLL
          for (int k = 0; k < kSide; ++k)
            square.packet[k] = ploadu<Packet<T>>(values + (j + k) * kRows + i);
          if constexpr (kSide > 1) ptranspose(square);
          ELMCORE_UNROLL
          for (int k = 0; k < kSide; ++k)
            pstoreu(row_of(out, row + i + k) + first + j, square.packet[k]);
        }
      }
      transpose(values + whole * kRows, count - whole, rows, kRows,
                row_of(out, row) + first + whole, out.stride);
    }
  }
}

}  // namespace elmcore::simd::ELMCORE_ISA
