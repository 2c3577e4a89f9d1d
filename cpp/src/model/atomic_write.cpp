#include "model/atomic_write.hpp"

#include <cerrno>
#include <cstdio>
#include <random>
#include <system_error>
#include <thread>

#if defined(_WIN32)
#include <io.h>
#else
#include <unistd.h>
#endif

namespace elmcore {
namespace {

namespace fs = std::filesystem;

void require_success(bool succeeded) {
  if (!succeeded) throw std::system_error(errno ? errno : EIO, std::generic_category());
}

void write_draft(const ModelWriter& file, const fs::path& draft, const fs::file_status& old) {
#if defined(_WIN32)
  std::FILE* opened = _wfopen(draft.c_str(), L"wb");
  const auto sync = [&] { return _commit(_fileno(opened)); };
#else
  std::FILE* opened = std::fopen(draft.c_str(), "wbx");
  const auto sync = [&] { return fsync(fileno(opened)); };
#endif
  require_success(opened != nullptr);
  const std::unique_ptr<std::FILE, int (*)(std::FILE*)> closing(opened, std::fclose);
  if (fs::is_regular_file(old)) fs::permissions(draft, old.permissions());
  file.write([&](std::string_view piece) {
    require_success(std::fwrite(piece.data(), 1, piece.size(), opened) == piece.size());
  });
  require_success(std::fflush(opened) == 0 && sync() == 0);
}

void replace_file(const fs::path& draft, const fs::path& target) {
#if defined(_WIN32)  // It refuses while a reader has the file open, which is seldom for long.
  std::error_code error;
  for (int tries = 0; tries < 200 && fs::is_regular_file(target); ++tries) {
    fs::rename(draft, target, error);
    if (!error) return;
    std::this_thread::sleep_for(std::chrono::milliseconds(10));
  }
#endif
  fs::rename(draft, target);
}

}  // namespace

void write_atomically(const ModelWriter& file, const fs::path& path) {
  const fs::file_status old = fs::status(path);  // which refuses a loop of links
  if (fs::is_other(old))
    throw std::invalid_argument("path must name a regular file; got " + path.u8string());
  fs::path target = path;
  while (fs::is_symlink(target)) target = target.parent_path() / fs::read_symlink(target);
  const fs::path draft =
      target.parent_path() / (".elmcore-" + std::to_string(std::random_device()()) + ".tmp");
  try {
    write_draft(file, draft, old);
    replace_file(draft, target);
  } catch (...) {
    std::error_code ignored;
    fs::remove(draft, ignored);
    throw;
  }
}

}  // namespace elmcore
