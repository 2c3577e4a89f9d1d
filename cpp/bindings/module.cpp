#include "common.hpp"

PYBIND11_MODULE(_elmcore, module) {
  using namespace elmcore::bindings;
  register_columns(module);
  register_config(module);
  register_chain(module);
  register_frozen(module);
  register_files(module);
  register_solvers(module);
  register_training(module);
  register_images(module);
  register_sdae(module);
  register_dpelm(module);
  register_online_ridge(module);
  register_stream(module);
  register_blocks(module);
  register_device(module);
}
