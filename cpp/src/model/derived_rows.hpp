// Rows that are made from another table's whenever they are read, and so are never held.
#pragma once

#include <array>
#include <memory>
#include <vector>

#include "data/pager.hpp"
#include "model/frozen_model.hpp"

namespace elmcore {

// Copies of an image, each moved down and right by so many pixels and then, if the third number is
// not 0, mirrored from left to right. The border is repeated.
struct Shifts {
  Index height, width, channels;
  std::vector<std::array<Index, 3>> moves;
};

// Each row of `images` under each move in turn, and then through `model`, unless that is null.
// Reading throws std::invalid_argument if a row overflows. `images` must be finite, and outlive the
// result.
Table derived_rows(const Table& images, Shifts shifts, std::shared_ptr<const FrozenModel> model);

}  // namespace elmcore
