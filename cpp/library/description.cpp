#include "description.hpp"

#include <system_error>

#include "model/atomic_write.hpp"

namespace elmcore::library {
namespace {

const char* text_at(const std::vector<std::string>& texts, std::int64_t number) noexcept {
  const auto place = static_cast<std::size_t>(number);
  return place < texts.size() ? texts[place].c_str() : nullptr;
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
      cells(CellReader::of(file, input_count)),
      entries(entries_of(file, {"labels", "feature_names", "column_types", "categories", "formats",
                                "letters", "interface"})) {
  const auto interface = entries.find("interface");
  const auto has_task = [&](const std::string& task) {
    return interface != entries.end() &&
           interface->second.find(R"("task": ")" + task + '"') != std::string::npos;
  };
  has_probabilities = has_task("label") || (classes > 0 && !has_task("detect"));
  const auto names = static_cast<Index>(feature_names.size());
  if (static_cast<Index>(labels.size()) != classes || (names && names != inputs))
    refuse_damaged("its labels or feature names do not fit its steps");
}

const char* Description::label(std::int64_t number) const noexcept {
  return text_at(labels, number);
}

const char* Description::feature_name(std::int64_t number) const noexcept {
  return text_at(feature_names, number);
}

elmcore_status Description::read_row(const char* const* texts, std::int64_t count, double* row,
                                     std::int64_t* bad_column) const noexcept {
  if (!texts || !row || count != inputs) return ELMCORE_BAD_ARGUMENT;
  for (std::int64_t j = 0; j < count; ++j) {
    const auto cell = cells.read(j, texts[j] ? texts[j] : "");
    if (!cell) {
      if (bad_column) *bad_column = j;
      return ELMCORE_BAD_ARGUMENT;
    }
    row[j] = *cell;
  }
  return ELMCORE_OK;
}

std::shared_ptr<const Description> Description::of_numbers(Index input_count, Index output_count,
                                                           Index class_count, bool detects) {
  Entries made;
  for (std::int64_t place = 0; place < class_count; ++place) {
    const std::int64_t number = detects ? 2 * place - 1 : place;
    made["labels"].append(std::to_string(number)).push_back('\0');
    made["interface.0"].append(reinterpret_cast<const char*>(&number), sizeof number);
  }
  const std::string task = class_count ? std::string(detects ? R"("detect")" : R"("classify")") +
                                             R"(, "classes": {"array": ["<i8", [)" +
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

ModelFile file_in(const void* bytes, std::size_t size) {
  return ModelFile(
      std::string_view(static_cast<const char*>(size ? given(bytes, "file") : ""), size));
}

void write_in(const ModelWriter& file, void* bytes, std::size_t* size) {
  const std::size_t room = *given(size, "size");
  std::size_t length = 0;
  file.write([&](std::string_view piece) { length += piece.size(); });
  *size = length;
  if (!bytes) return;
  if (room < length) {
    throw std::invalid_argument("size is " + std::to_string(room) + ", but the file needs " +
                                std::to_string(length) + " bytes");
  }
  char* next = static_cast<char*>(bytes);
  file.write([&](std::string_view piece) { next = std::copy(piece.begin(), piece.end(), next); });
}

}  // namespace elmcore::library
