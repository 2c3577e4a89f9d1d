#include <string>

#include "common.hpp"
#include "platform/threads.hpp"
#include "training/rows/scaling.hpp"

// threadpoolctl recognises the library by these symbols.
extern "C" PYBIND11_EXPORT int elmcore_get_num_threads() { return elmcore::thread_count(); }
extern "C" PYBIND11_EXPORT void elmcore_set_num_threads(int count) {
  elmcore::set_thread_count(count);
}

namespace elmcore::bindings {

void register_config(py::module_& module) {
  module.def("thread_count", &thread_count);
  const py::tuple activations(py::cast(kActivationNames));
  module.attr("ALL_ACTIVATIONS") = activations;
  module.attr("ACTIVATIONS") = activations[py::slice(0, kAdditiveActivations, 1)];
  module.attr("SIGNS") = kSigns;
  module.attr("SCALINGS") =
      py::tuple(py::cast(std::vector(kScalingNames.begin(), kScalingNames.end() - 1)));
  module.attr("VERSION") = ELMCORE_VERSION;
  module.attr("COMPILER") = ELMCORE_COMPILER;
  module.attr("INSTRUCTION_SET") = choose_kernels().name;
  module.attr("SIMD") = kernels().extensions;
  module.attr("USABLE_SETS") = py::tuple(py::cast(usable_instruction_sets()));
  // Eigen 5 kept 3 as its "world" version, and counts from the other two.
  const std::string release =
      std::to_string(EIGEN_MAJOR_VERSION) + "." + std::to_string(EIGEN_MINOR_VERSION);
  module.attr("EIGEN") = EIGEN_MAJOR_VERSION < 5 ? "3." + release : release;
}

}  // namespace elmcore::bindings
