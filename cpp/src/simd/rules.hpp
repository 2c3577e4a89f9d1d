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

template <class T>
void rules_of_row(const RulesInRow<T>& rules, Index first, Index end, const T* x, T* values) {
  constexpr Index kRun = 256;
  T inputs[kRun], gates[kRun];
  for (; first < end; first += kRun) {
    const Index count = std::min(kRun, end - first);
    for (Index j = 0; j < count; ++j) {
      inputs[j] = x[rules.columns[first + j]];
      gates[j] = values[rules.gates[first + j]];
    }
    const auto gate = span(gates, count);
    auto value = span(values + first, count);
    value = ((span(inputs, count) - span(rules.starts + first, count)) *
             span(rules.slopes + first, count))
                .max(T(0))
                .min(T(1)) *
            gate;
    span(values + rules.count + first, count) = gate - value;
  }
}

// No product is added to anything, so no compiler can fuse the two.
inline void centred_rule(const float* x, const float* gate, CentredRule rule, float* passed,
                         float* left, float* out, Index rows) {
  using namespace Eigen::internal;
  const auto run = [&](auto zero, Index i) {
    using P = decltype(zero);
    const P whole = ploadu<P>(gate + i), one = pset1<P>(1.f);
    const P rise = pmul(psub(ploadu<P>(x + i), pset1<P>(rule.start)), pset1<P>(rule.slope));
    const P ramp = pmin(pmax(rise, zero), one);
    pstoreu(passed + i, pmul(ramp, whole));
    pstoreu(left + i, pmul(psub(one, ramp), whole));
    pstoreu(out + i, pmul(pmul(psub(ramp, pset1<P>(rule.centre)), pset1<P>(rule.size)), whole));
  };
  Index i = 0;
  for (; i + kLanes<float> <= rows; i += kLanes<float>) run(pset1<Packet<float>>(0.f), i);
  for (; i < rows; ++i) run(0.f, i);
}

}  // namespace elmcore::simd::ELMCORE_ISA
