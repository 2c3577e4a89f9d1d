#include "description.hpp"

#include <system_error>

#include "model/atomic_write.hpp"

namespace elmcore::library {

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
      cells(CellReader::of(file, input_count)),
      entries(entries_of(file, {"labels", "feature_names", "column_types", "categories", "formats",
                                "letters", "interface"})) {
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

void write_at(const ModelWriter& file, const char* path) {
  try {
    write_atomically(file, std::filesystem::u8path(path));
  } catch (const std::system_error& error) {
    throw std::system_error(error.code(), std::string("cannot write ") + path);
  }
}

ModelFile file_at(const char* path) {
  try {
    return ModelFile(std::filesystem::u8path(path));
  } catch (const std::system_error& error) {
    throw std::system_error(error.code(), std::string("cannot open ") + path);
  }
}

}  // namespace elmcore::library
