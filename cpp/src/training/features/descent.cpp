#include "training/features/descent.hpp"

#include <array>

#include "platform/threads.hpp"
#include "training/rows/batches.hpp"
#include "training/rows/device.hpp"

namespace elmcore::detail {
namespace {

template <class T>
class HostDescent final : public LayerDescent {
 public:
  HostDescent(DenoisingLayer<T>& layer, const Chain<T>& front, const Table& x,
              const StepOptions& options, double rate, Index most_rows)
      : reader_(front, x, most_rows), step_(layer, options, rate, most_rows) {}

  double step(const Index* rows, Index count, Random noise, bool learns) override {
    const ConstView<T> batch = reader_.read(rows, count);
    return learns ? step_.descend(batch, noise) : step_.loss(batch, noise);
  }

 private:
  BatchReader<T> reader_;
  DenoisingStep<T> step_;
};

// The noise is drawn here. It is affine, so what it makes of zeros and of ones tells all.
template <class T>
class DeviceDescent final : public LayerDescent {
 public:
  DeviceDescent(DenoisingLayer<T>& layer, const Chain<T>& front, const Device& device,
                const StepOptions& options, double rate, Index most_rows)
      : layer_(layer),
        options_(options),
        rate_(rate),
        noisy_(allocate<T>(2 * most_rows, layer.inputs(), "a batch of this batch_size")) {
    const Side input = Side::of(front);
    Backend::Arguments arguments{&input, options.sparsity, options.sparsity_weight, options.adam};
    for (const Matrix<T>* part : parts()) arguments.emplace_back(Table::of(*part));
    remote_ = device.make("descent", arguments);
  }

  double step(const Index* rows, Index count, Random noise, bool learns) override {
    const Index width = layer_.inputs();
    parallel_ranges(count, 8 * width, [&](Index first, Index size) {
      for (const Index value : {0, 1}) {
        const RowVector<T> clean = RowVector<T>::Constant(width, static_cast<T>(value));
        for (Index i = first; i < first + size; ++i)
          kernels<T>().corrupt(options_.corruption, clean.data(), &noisy_(value * count + i, 0),
                               width, noise.stream(static_cast<std::uint64_t>(i)));
      }
    });
    const Stride stride = learns ? stride_of(options_, rate_, ++layer_.steps) : Stride{0, 0};
    const Table places{reinterpret_cast<const std::byte*>(rows),
                       sizeof(Index) == 8 ? Element::kInt64 : Element::kInt32,
                       1,
                       count,
                       0,
                       sizeof(Index)};
    return matrix_of<double>(remote_->call(
        "step", {places, Table::of(noisy_.topRows(2 * count)), stride.rate, stride.epsilon})[0])(0);
  }

  void fetch() override {
    const std::vector<Pager::Page> found = remote_->call("parts", {});
    for (std::size_t i = 0; i < found.size(); ++i) *parts()[i] = matrix_of<T>(found[i]);
  }

 private:
  std::array<Matrix<T>*, 6> parts() const {
    auto &encoder = layer_.encoder, &decoder = layer_.decoder;
    return {&encoder.values, &encoder.mean, &encoder.square,
            &decoder.values, &decoder.mean, &decoder.square};
  }

  DenoisingLayer<T>& layer_;
  const StepOptions options_;
  const double rate_;
  Matrix<T> noisy_;
  std::shared_ptr<const Backend> remote_;
};

}  // namespace

template <class T>
std::unique_ptr<LayerDescent> descent_for(DenoisingLayer<T>& layer, const Chain<T>& front,
                                          const Table& x, const StepOptions& options,
                                          double learning_rate, Index most_rows) {
  if (const Device* device = Device::of(x))
    return std::make_unique<DeviceDescent<T>>(layer, front, *device, options, learning_rate,
                                              most_rows);
  return std::make_unique<HostDescent<T>>(layer, front, x, options, learning_rate, most_rows);
}

#define ELMCORE_INSTANTIATE(T)                        \
  template std::unique_ptr<LayerDescent> descent_for( \
      DenoisingLayer<T>&, const Chain<T>&, const Table&, const StepOptions&, double, Index);
ELMCORE_INSTANTIATE(float)
ELMCORE_INSTANTIATE(double)
#undef ELMCORE_INSTANTIATE

}  // namespace elmcore::detail
