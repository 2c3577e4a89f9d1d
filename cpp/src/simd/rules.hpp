// Rules, with a row in each lane. A row gets the bits that it gets alone.
#pragma once

#include "simd/products.hpp"

namespace elmcore::simd::ELMCORE_ISA {

template <class P>
P rule_ramp(P x, P start, P slope) {
  using namespace Eigen::internal;
  return pmin(pmax(pmul(psub(x, start), slope), pzero(x)), pset1<P>(1));
}

// A cache line holds one number of each row.
template <class T>
struct RuleLines {
  RuleLines(T* scratch, Index cols)
      : inputs(scratch), values(inputs + cols * kLine<T>), gates(values + kRulesAtOnce * kLine<T>) {
    std::fill_n(gates, kLine<T>, T(1));
  }

  // Returns how many rows it took.
  Index read(Block<const T> in, Index first) const {
    const Index rows = std::min<Index>(kLine<T>, in.rows - first);
    if (rows < kLine<T>) span(inputs, in.cols * kLine<T>).setZero();
    transpose(row_of(in, first), rows, in.cols, in.stride, inputs, kLine<T>);
    return rows;
  }

  // For the rows of one packet, from `row` on.
  Packet<T> run(RuleOnLines<T> rule, int row) const {
    using namespace Eigen::internal;
    using P = Packet<T>;
    const auto at = [row](T* lines, Index line) { return lines + line * kLine<T> + row; };
    const P gate = ploadu<P>(at(gates, rule.gate));
    const P value = pmul(
        rule_ramp(ploadu<P>(at(inputs, rule.column)), pset1<P>(rule.start), pset1<P>(rule.slope)),
        gate);
    pstoreu(at(gates, rule.passed), value);
    pstoreu(at(gates, rule.left), psub(gate, value));
    return value;
  }

  T *const inputs, *const values, *const gates;
};

template <class T>
void rules_across_rows(const RuleOnLines<T>* rules, Block<const T> in, Block<T> out, T* scratch) {
  using namespace Eigen::internal;
  constexpr int kRows = kLine<T>, kSide = kLanes<T>;
  const RuleLines<T> lines(scratch, in.cols);
  T* const values = lines.values;
  for (Index row = 0; row < in.rows; row += kRows) {
    const Index rows = lines.read(in, row);
    for (Index first = 0; first < out.cols; first += kRulesAtOnce) {
      const Index count = std::min(kRulesAtOnce, out.cols - first);
      for (Index j = 0; j < count; ++j) {
        const auto rule = rules[first + j];
        ELMCORE_UNROLL
        for (int i = 0; i < kRows; i += kSide) pstoreu(values + j * kRows + i, lines.run(rule, i));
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

// There is a running sum for each place in a bundle, as a row alone has.
template <class T>
void sum_rules_across_rows(const RuleOnLines<T>* rules, const T* weights, Index count,
                           Block<const T> in, Block<T> out, T* scratch) {
  using namespace Eigen::internal;
  using P = Packet<T>;
  constexpr int kSize = RuleBundle<T>::kSize, kPackets = kLine<T> / kLanes<T>;
  const RuleLines<T> lines(scratch, in.cols);
  for (Index row = 0; row < in.rows; row += kLine<T>) {
    const Index rows = lines.read(in, row);
    P sums[kPackets][kSize];
    for (auto& each : sums) std::fill_n(each, kSize, pset1<P>(0));
    for (Index first = 0; first < count; first += kSize) {
      ELMCORE_UNROLL
      for (int j = 0; j < kSize; ++j) {
        const auto rule = rules[first + j];
        const P weight = pset1<P>(weights[first + j]);
        ELMCORE_UNROLL
        for (int i = 0; i < kPackets; ++i)
          sums[i][j] = pmadd(lines.run(rule, i * kLanes<T>), weight, sums[i][j]);
      }
    }
    for (int i = 0; i < kPackets; ++i) {
      P total = sums[i][0];
      ELMCORE_UNROLL
      for (int j = 1; j < kSize; ++j) total = padd(total, sums[i][j]);
      pstoreu(lines.values + i * kLanes<T>, total);
    }
    for (Index i = 0; i < rows; ++i) *row_of(out, row + i) = lines.values[i];
  }
}

// A packet of the numbers at these places.
template <class T>
Packet<T> pick(const T* numbers, const std::int32_t* places,
               [[maybe_unused]] typename RuleBundle<T>::Pages pages) {
#if defined(EIGEN_VECTORIZE_AVX512)
  // One instruction picks from a whole page, so a few pages cost less than a load for each place.
  if constexpr (sizeof(T) == 4) {
    constexpr int kPage = RuleBundle<T>::kPage, kMostPages = 7;
    if (pages.last - pages.first < kMostPages * kPage) {
      const __m512i wanted = _mm512_loadu_si512(places);
      const auto from_page = [&](Index at) {
        return _mm512_permutex2var_ps(_mm512_loadu_ps(numbers + at), wanted,
                                      _mm512_loadu_ps(numbers + at + kPage / 2));
      };
      __m512 found = from_page(pages.first);
      for (Index at = pages.first + kPage; at <= pages.last; at += kPage) {
        const auto reach = _mm512_cmpge_epi32_mask(wanted, _mm512_set1_epi32(static_cast<int>(at)));
        found = _mm512_mask_mov_ps(found, reach, from_page(at));
      }
      return found;
    }
  }
#endif
  T picked[kLanes<T>];
  ELMCORE_UNROLL
  for (int i = 0; i < kLanes<T>; ++i) picked[i] = numbers[places[i]];
  return Eigen::internal::ploadu<Packet<T>>(picked);
}

template <class T>
ELMCORE_FLATTEN T rules_of_row(const RuleBundle<T>* bundle, const T* weights, Index count,
                               const T* numbers, T* pages) {
  using namespace Eigen::internal;
  using P = Packet<T>;
  constexpr int kSize = RuleBundle<T>::kSize, kPackets = kSize / kLanes<T>;
  P sums[kPackets];
  std::fill_n(sums, kPackets, pset1<P>(0));
  for (Index first = 0; first < count; first += kSize, pages += 2 * kSize, ++bundle) {
    ELMCORE_UNROLL
    for (int i = 0; i < kPackets; ++i) {
      const int j = i * kLanes<T>;
      const P ramp = rule_ramp(pick(numbers, bundle->columns + j, bundle->of_columns),
                               ploadu<P>(bundle->starts + j), ploadu<P>(bundle->slopes + j));
      P value;
      int passes = bundle->passes;
      do {
        const P gate = pick(numbers, bundle->gates + j, bundle->of_gates);
        pstoreu(pages + j, value = pmul(ramp, gate));
        pstoreu(pages + kSize + j, psub(gate, value));
      } while (--passes > 0);
      if (weights) sums[i] = pmadd(value, ploadu<P>(weights + first + j), sums[i]);
    }
  }
  T each[kSize];
  for (int i = 0; i < kPackets; ++i) pstoreu(each + i * kLanes<T>, sums[i]);
  for (int j = 1; j < kSize; ++j) each[0] += each[j];
  return each[0];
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
