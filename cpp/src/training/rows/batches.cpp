#include "training/rows/batches.hpp"

#include <algorithm>

#include "platform/threads.hpp"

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

template <class T>
BatchReader<T>::BatchReader(const Chain<T>& chain, const Table& x, Index most_rows)
    : scaling_(chain.scaling()), x_(x) {
  const std::string what = "a batch of this batch_size";
  stages_.push_back(allocate<T>(most_rows, x.cols, what));
  for (Index i = 0; i < chain.depth(); ++i) {
    layers_.push_back(&chain.layer(i));
    stages_.push_back(allocate<T>(most_rows, layers_.back()->outputs(), what));
  }
}

template <class T>
ConstView<T> BatchReader<T>::read(const Index* rows, Index count) {
  parallel_ranges(count, 4 * x_.cols, [&](Index first, Index size) {
    constexpr Index kChunk = 512;
    double chunk[kChunk];
    for (Index i = first; i < first + size; ++i) {
      for (Index col = 0; col < x_.cols; col += kChunk) {
        const Index width = std::min(kChunk, x_.cols - col);
        auto values = Matrix<double>::Map(chunk, 1, width);
        x_.read<double>(rows[i], col, values);
        kernels<T>().affine({chunk, 1, width, 0}, &scaling_.offset[col], &scaling_.scale[col],
                            nullptr, &stages_[0](i, col), 0);
      }
    }
  });
  for (std::size_t i = 0; i < layers_.size(); ++i) {
    layers_[i]->apply(stages_[i].topRows(count), 0, stages_[i + 1].topRows(count));
  }
  return stages_.back().topRows(count);
}

template class BatchReader<float>;
template class BatchReader<double>;

}  // namespace elmcore::detail
