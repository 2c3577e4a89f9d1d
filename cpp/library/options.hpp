// The options of training, checked.
#pragma once

#include "guard.hpp"
#include "training/network.hpp"

namespace elmcore::library {

Index count_of(std::int64_t value, const char* name, Index least = 0);
NetworkOptions network_options(const elmcore_model_options& options);

}  // namespace elmcore::library
