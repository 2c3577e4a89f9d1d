// Tells Python which build of the core it may import.
#include <pybind11/pybind11.h>
#include <pybind11/stl.h>

#include "elmcore/kernels/cpu.hpp"

PYBIND11_MODULE(_cpu, module) {
  module.def("instruction_sets", [] { return elmcore::usable_instruction_sets(); });
  module.def("choose_instruction_set", &elmcore::choose_instruction_set);
}
