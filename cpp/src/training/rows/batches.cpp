#include "training/rows/batches.hpp"

namespace elmcore::detail {

void draw_rows(const std::vector<WeightedRow>& rows, std::vector<Index>& order, Random random) {
  double total = 0;
  for (const WeightedRow& row : rows) total += row.weight;
  const double spacing = total / static_cast<double>(order.size()), start = random.uniform();
  auto row = rows.begin();
  double reached = row->weight;
  for (std::size_t i = 0; i < order.size(); ++i) {
    const double place = (static_cast<double>(i) + start) * spacing;
    while (reached <= place && row + 1 != rows.end()) reached += (++row)->weight;
    order[i] = row->row;
  }
  shuffle(order, random);
}

}  // namespace elmcore::detail
