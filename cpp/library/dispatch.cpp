// Loads a module from beside the library. Linking them all in would run each one's static
// initialisers, and those may hold instructions that the processor lacks.
#include <filesystem>

#include "backend.hpp"
#include "elmcore/kernels/cpu.hpp"

#if defined(_WIN32)
#define NOMINMAX
#include <windows.h>
#else
#include <dlfcn.h>
#endif

namespace elmcore::library {
namespace {

namespace fs = std::filesystem;

#if defined(_WIN32)
fs::path own_path() {
  HMODULE self = nullptr;
  GetModuleHandleExW(
      GET_MODULE_HANDLE_EX_FLAG_FROM_ADDRESS | GET_MODULE_HANDLE_EX_FLAG_UNCHANGED_REFCOUNT,
      reinterpret_cast<LPCWSTR>(&own_path), &self);
  std::wstring path(32768, L'\0');
  path.resize(GetModuleFileNameW(self, path.data(), static_cast<DWORD>(path.size())));
  return path;
}

void* symbol_of(const fs::path& path) {
  const HMODULE handle = LoadLibraryW(path.c_str());
  if (!handle) throw std::runtime_error("elmcore cannot load " + path.u8string());
  return reinterpret_cast<void*>(GetProcAddress(handle, "elmcore_backend"));
}
#else
fs::path own_path() {
  Dl_info info{};
  dladdr(reinterpret_cast<void*>(&own_path), &info);
  std::error_code ignored;  // the failure to load then names the path
  return fs::weakly_canonical(info.dli_fname, ignored);
}

void* symbol_of(const fs::path& path) {
  void* handle = dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL);
  // NOLINTNEXTLINE(concurrency-mt-unsafe): each thread has its own message
  if (!handle) throw std::runtime_error(std::string("elmcore cannot load ") + dlerror());
  return dlsym(handle, "elmcore_backend");
}
#endif

// Taken as the library loads, since its path may be relative and the program may change folder.
const fs::path& folder() {
  static const fs::path path = own_path().parent_path();
  return path;
}
// NOLINTNEXTLINE(bugprone-throwing-static-initialization)
[[maybe_unused]] const fs::path& early_folder = folder();

}  // namespace

const Module& module() {
  static const Module loaded = [] {
    const std::string name = choose_instruction_set();
    const fs::path path = folder() / (ELMCORE_MODULE_PREFIX + name + ELMCORE_MODULE_SUFFIX);
    const auto entry = reinterpret_cast<const Backend* (*)()>(symbol_of(path));
    if (!entry) throw std::runtime_error(path.u8string() + " is not a module of elmcore");
    return Module{name, entry()};
  }();
  return loaded;
}

}  // namespace elmcore::library
