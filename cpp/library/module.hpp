// What the files of one instruction set's module share.
#pragma once

#include "backend.hpp"
#include "elmcore/kernels/table.hpp"

namespace elmcore::library {

Table table_of(const elmcore_matrix& matrix) noexcept;
// Throws std::invalid_argument unless each is finite and not negative.
void check_weights(const double* weights, Index rows);

void offer_models(Backend& backend);
void offer_solvers(Backend& backend);

}  // namespace elmcore::library
