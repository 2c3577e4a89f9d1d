#include "description.hpp"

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

namespace elmcore::library {
namespace {

// Makes a new file with the permissions of `model`, if that exists, and waits for the disk.
std::error_code write_new(const ModelWriter& file, const std::filesystem::path& path,
                          const std::filesystem::path& model) {
  const auto failure = [] { return std::error_code(errno ? errno : EIO, std::generic_category()); };
#if defined(_WIN32)
  std::FILE* opened = _wfopen(path.c_str(), L"wb");
  const auto sync = [&] { return _commit(_fileno(opened)); };
#else
  std::FILE* opened = std::fopen(path.c_str(), "wbx");
  const auto sync = [&] { return fsync(fileno(opened)); };
#endif
  if (!opened) return failure();
  const std::unique_ptr<std::FILE, int (*)(std::FILE*)> closing(opened, std::fclose);
  std::error_code error;
  if (const auto old = std::filesystem::status(model); std::filesystem::exists(old))
    std::filesystem::permissions(path, old.permissions(), error);
  file.write([&](std::string_view piece) {
    if (!error && std::fwrite(piece.data(), 1, piece.size(), opened) != piece.size())
      error = failure();
  });
  return error || (std::fflush(opened) == 0 && sync() == 0) ? error : failure();
}

}  // namespace

Entries entries_of(ModelFile& file, std::initializer_list<std::string_view> families) {
  Entries found;
  for (const std::string& name : file.names()) {
    if (std::find(families.begin(), families.end(), name.substr(0, name.find('.'))) !=
        families.end())
      file.read(name, (found[name] = std::string(file.size(name), '\0')).data());
  }
  return found;
}

void add_entries(ModelWriter& file, const Entries& entries) {
  for (const auto& [name, bytes] : entries)
    file.add(name, 1, 1, static_cast<Index>(bytes.size()), bytes.data(), nullptr);
}

Description::Description(ModelFile& file, Index input_count, Index output_count, Index class_count)
    : inputs(input_count),
      outputs(output_count),
      classes(class_count),
      labels(file.strings("labels")),
      feature_names(file.strings("feature_names")),
      cells(file, input_count),
      entries(entries_of(file,
                         {"labels", "feature_names", "column_types", "categories", "interface"})) {
  const auto names = static_cast<Index>(feature_names.size());
  if (static_cast<Index>(labels.size()) != classes || (names && names != inputs))
    refuse_damaged("its labels or feature names do not fit its steps");
}

std::shared_ptr<const Description> Description::of_numbers(Index input_count, Index output_count,
                                                           Index class_count) {
  Entries made;
  for (std::int64_t number = 0; number < class_count; ++number) {
    made["labels"].append(std::to_string(number)).push_back('\0');
    made["interface.0"].append(reinterpret_cast<const char*>(&number), sizeof number);
  }
  const std::string task = class_count ? R"("classify", "classes": {"array": ["<i8", [)" +
                                             std::to_string(class_count) + R"(], "interface.0"]})"
                                       : R"("regress", "classes": null)";
  made["interface"] = R"({"dict": {"feature_names": null, "task": )" + task + R"(, "flat": )" +
                      (output_count == 1 ? "true}}" : "false}}");
  ModelWriter writer;
  add_entries(writer, made);
  std::string bytes;
  writer.write([&](std::string_view piece) { bytes += piece; });
  ModelFile file{std::string_view(bytes)};
  return std::make_shared<const Description>(file, input_count, output_count, class_count);
}

void write_in_place_of(const ModelWriter& file, const char* path) {
  const std::filesystem::path target =
      std::filesystem::weakly_canonical(std::filesystem::u8path(path));
  if (std::filesystem::exists(target) && !std::filesystem::is_regular_file(target))
    throw std::invalid_argument(std::string("path must name a regular file; got ") + path);
  const std::filesystem::path draft =
      target.parent_path() / (".elmcore-" + std::to_string(std::random_device()()) + ".tmp");
  std::error_code error = write_new(file, draft, target), ignored;
  [[maybe_unused]] const bool written = !error;
  if (!error) std::filesystem::rename(draft, target, error);
#if defined(_WIN32)  // It refuses while a reader has the file open, which is seldom for long.
  for (int tries = 0; written && error && tries < 200; ++tries) {
    std::this_thread::sleep_for(std::chrono::milliseconds(10));
    std::filesystem::rename(draft, target, error);
  }
#endif
  if (!error) return;
  std::filesystem::remove(draft, ignored);
  throw std::system_error(error, std::string("cannot write ") + path);
}

ModelFile file_at(const char* path) {
  try {
    return ModelFile(std::filesystem::u8path(path));
  } catch (const std::system_error& error) {
    throw std::system_error(error.code(), std::string("cannot open ") + path);
  }
}

}  // namespace elmcore::library
