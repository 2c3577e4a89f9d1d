#pragma once

#include "model/model_file.hpp"

namespace elmcore {

// A reader sees the old file or the new one, whatever fails. The new one has the permissions of the
// old, and is on the disk when this returns. Throws std::system_error, or std::invalid_argument if
// the path names a device or a pipe.
void write_atomically(const ModelWriter& file, const std::filesystem::path& path);

}  // namespace elmcore
