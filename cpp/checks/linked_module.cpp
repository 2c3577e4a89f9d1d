// Stands in for dispatch.cpp, so that the library and its one module are a single program.
#include "../library/backend.hpp"

extern "C" const elmcore::library::Backend* elmcore_backend();

const elmcore::library::Module& elmcore::library::module() {
  static const Module linked{"linked", elmcore_backend()};
  return linked;
}
