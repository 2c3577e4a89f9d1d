// The container of a model file: named matrices under one checksum. See docs/format.md.
#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <map>
#include <memory>
#include <stdexcept>
#include <streambuf>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "data/matrix.hpp"

namespace elmcore {

inline constexpr std::uint32_t kFormatVersion = 7;

// Not a model file, a damaged one, or a newer one.
class BadModelFile : public std::invalid_argument {
 public:
  using std::invalid_argument::invalid_argument;
};

[[noreturn]] void refuse_damaged(const std::string& cause);

using Numbers = std::variant<Matrix<float>, Matrix<double>>;

// Throws BadModelFile unless they are finite, and of this shape. A negative side allows any.
template <class T>
Matrix<T> checked(Numbers numbers, const std::string& name, Index rows, Index cols);

// CRC-32 as zlib computes it. `crc` is that of the bytes before these.
std::uint32_t crc32(std::uint32_t crc, const char* data, std::size_t size);

// Opening checks the whole file. An entry is read only when it is asked for, so prediction never
// holds the training state. Every method may throw BadModelFile or OutOfMemory.
class ModelFile {
 public:
  // Throws std::system_error if the file cannot be opened.
  explicit ModelFile(const std::filesystem::path& path);
  // It does not own the bytes.
  explicit ModelFile(std::string_view bytes);

  bool has(const std::string& name) const { return entries_.count(name) > 0; }
  std::vector<std::string> names() const;
  // The length of an entry in bytes, and those bytes.
  std::size_t size(const std::string& name) const;
  void read(const std::string& name, char* to);

  // As `checked` leaves them.
  Matrix<double> numbers(const std::string& name, Index rows = -1, Index cols = -1);
  // Those whose names start so, by the rest of their names, and not checked.
  std::map<std::string, Numbers> numbers_under(const std::string& prefix);
  // Strings, each of which ends in a zero byte. There are none if the entry is absent.
  std::vector<std::string> strings(const std::string& name);

 private:
  struct Entry {
    std::uint64_t item_size, rows, cols, offset;
  };
  explicit ModelFile(std::unique_ptr<std::streambuf> source);
  const Entry& entry(const std::string& name) const;
  Numbers stored_numbers(const std::string& name);
  void read_at(std::uint64_t offset, char* to, std::size_t size);
  void read_directory(std::uint64_t count, std::uint64_t file_size);

  std::unique_ptr<std::streambuf> source_;
  std::map<std::string, Entry> entries_;
};

class ModelWriter {
 public:
  // A matrix whose items have 1, 4 or 8 bytes. `owner` keeps it alive.
  void add(const std::string& name, std::size_t item_size, Index rows, Index cols, const void* data,
           std::shared_ptr<const void> owner);
  void add(const std::string& name, Numbers numbers);
  // None may hold a zero byte.
  void add_strings(const std::string& name, const std::vector<std::string>& strings);

  // Hands over the file's bytes in order.
  void write(const std::function<void(std::string_view)>& take) const;

 private:
  struct Entry {
    std::string name;
    std::uint64_t item_size, rows, cols, offset;  // the offset is among the payloads
  };
  struct Payload {
    std::string_view bytes;
    std::shared_ptr<const void> owner;
    std::uint64_t offset;
    bool shared;
  };

  std::vector<Entry> entries_;
  std::vector<Payload> payloads_;
  std::uint64_t length_ = 0;
};

}  // namespace elmcore
