// Minibatches for gradient descent.
#pragma once

#include <vector>

#include "data/random.hpp"
#include "training/rows/distinct_rows.hpp"

namespace elmcore::detail {

template <class Item>
void shuffle(std::vector<Item>& items, Random& random) {
  for (std::size_t i = items.size(); i > 1; --i) std::swap(items[i - 1], items[random.bits() % i]);
}

// Fills `order` with rows drawn in proportion to their weights, and shuffles it. The draws are
// evenly spaced, so as many draws as there are rows of equal weight take each row once.
void draw_rows(const std::vector<WeightedRow>& rows, std::vector<Index>& order, Random random);

// Calls visit(rows, count) on `order` in batches whose sizes differ by at most 1, since a small
// last one would give a noisy step. Returns the mean of the results, weighted by those sizes.
template <class Visit>
double mean_over(const std::vector<Index>& order, Index most_rows, const Visit& visit) {
  const auto size = static_cast<Index>(order.size());
  double sum = 0;
  for (Index done = 0, left = ceil_div(size, most_rows); left > 0; --left) {
    const Index count = (size - done) / left;
    sum += static_cast<double>(count) * visit(order.data() + done, count);
    done += count;
  }
  return sum / static_cast<double>(size);
}

}  // namespace elmcore::detail
