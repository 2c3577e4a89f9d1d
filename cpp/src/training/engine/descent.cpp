#include "training/engine/descent.hpp"

#include <algorithm>
#include <string>
#include <vector>

#include "platform/threads.hpp"

namespace elmcore {
namespace {

template <class T>
class HostDescent final : public LayerDescent {
 public:
  HostDescent(DenoisingLayer<T>& layer, const Chain<T>& front, const Table& x,
              const StepOptions& options, double rate, Index most_rows)
      : scaling_(front.scaling()), x_(x), step_(layer, options, rate, most_rows) {
    const std::string what = "a batch of this batch_size";
    stages_.push_back(allocate<T>(most_rows, x.cols, what));
    for (Index i = 0; i < front.depth(); ++i) {
      layers_.push_back(&front.layer(i));
      stages_.push_back(allocate<T>(most_rows, layers_.back()->outputs(), what));
    }
  }

  double step(const Index* rows, Index count, Random noise, bool learns) override {
    const ConstView<T> batch = read(rows, count);
    return learns ? step_.descend(batch, noise) : step_.loss(batch, noise);
  }

 private:
  // Through the front, allocating nothing. Valid until the next call.
  ConstView<T> read(const Index* rows, Index count) {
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

  Scaling scaling_;
  std::vector<const Layer<T>*> layers_;
  Table x_;
  std::vector<Matrix<T>> stages_;  // the scaled rows, then each layer's output
  DenoisingStep<T> step_;
};

}  // namespace

template <class T>
std::unique_ptr<LayerDescent> host_descent(DenoisingLayer<T>& layer, const Chain<T>& front,
                                           const Table& x, const StepOptions& options,
                                           double learning_rate, Index most_rows) {
  return std::make_unique<HostDescent<T>>(layer, front, x, options, learning_rate, most_rows);
}

#define ELMCORE_INSTANTIATE(T)                         \
  template std::unique_ptr<LayerDescent> host_descent( \
      DenoisingLayer<T>&, const Chain<T>&, const Table&, const StepOptions&, double, Index);
ELMCORE_INSTANTIATE(float)
ELMCORE_INSTANTIATE(double)
#undef ELMCORE_INSTANTIATE

}  // namespace elmcore
