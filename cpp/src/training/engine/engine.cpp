#include "training/engine/engine.hpp"

#include "training/engine/device.hpp"
#include "training/engine/host.hpp"

namespace elmcore {

template <class T, class Sum>
std::unique_ptr<Engine<T, Sum>> engine_for(const Table& x) {
  if (auto device = std::dynamic_pointer_cast<const Device>(x.pager))
    return device_engine<T, Sum>(std::move(device));
  if (const auto* partitions = dynamic_cast<const Partitions*>(x.pager.get()))
    return cluster_engine<T, Sum>(x, *partitions);
  return host_engine<T, Sum>(x);
}

template std::unique_ptr<Engine<float, float>> engine_for(const Table&);
template std::unique_ptr<Engine<float, double>> engine_for(const Table&);
template std::unique_ptr<Engine<double, double>> engine_for(const Table&);

}  // namespace elmcore
