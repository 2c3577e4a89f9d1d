#include "model/model_file.hpp"

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstring>
#include <fstream>
#include <system_error>
#include <utility>

#include "data/allocate.hpp"
#include "platform/monitor.hpp"

namespace elmcore {
namespace {

constexpr char kMagic[] = "\211ELM\r\n\032\n";

// Both are read as they lie, since every supported processor is little-endian.
struct Header {
  char magic[8];
  std::uint32_t version, checksum;
  std::uint64_t size, entries;
};
struct Listing {
  char name[32];
  std::uint64_t item_size, rows, cols, offset;
};
static_assert(sizeof(Header) == 32 && sizeof(Listing) == 64);

// Table k holds the effect of a byte that k more bytes follow.
constexpr auto kCrcTables = [] {
  std::array<std::array<std::uint32_t, 256>, 8> tables{};
  for (std::uint32_t byte = 0; byte < 256; ++byte) {
    std::uint32_t crc = byte;
    for (auto& table : tables) {
      for (int bit = 0; bit < 8; ++bit) crc = crc >> 1 ^ (crc & 1 ? 0xedb88320 : 0);
      table[byte] = crc;
    }
  }
  return tables;
}();

class Memory final : public std::streambuf {
 public:
  explicit Memory(std::string_view bytes) {
    char* first = const_cast<char*>(bytes.data());  // it is never written to
    setg(first, first, first + bytes.size());
  }

 protected:
  pos_type seekoff(off_type offset, std::ios::seekdir from, std::ios::openmode) override {
    setg(eback(), (from == std::ios::end ? egptr() : eback()) + offset, egptr());
    return gptr() - eback();
  }
};

std::unique_ptr<std::streambuf> open(const std::filesystem::path& path) {
  namespace fs = std::filesystem;
  const fs::file_status status = fs::status(path);
  if (fs::is_directory(status))
    throw std::system_error(std::make_error_code(std::errc::is_a_directory));
  // Opening a pipe could wait for ever.
  if (fs::is_other(status)) throw BadModelFile("this is not a regular file");
  auto file = std::make_unique<std::filebuf>();
  if (!file->open(path, std::ios::in | std::ios::binary))
    throw std::system_error(errno, std::generic_category());
  return file;
}

}  // namespace

void refuse_damaged(const std::string& cause) {
  throw BadModelFile("the model file is damaged: " + cause);
}

std::uint32_t crc32(std::uint32_t crc, const char* data, std::size_t size) {
  crc = ~crc;
  for (; size >= 8; size -= 8, data += 8) {
    std::uint64_t word;
    std::memcpy(&word, data, 8);
    word ^= std::exchange(crc, 0);
    for (int i = 0; i < 8; ++i) crc ^= kCrcTables[7 - i][word >> 8 * i & 0xff];
  }
  for (; size > 0; --size) crc = crc >> 8 ^ kCrcTables[0][(crc ^ *data++) & 0xff];
  return ~crc;
}

ModelFile::ModelFile(const std::filesystem::path& path) : ModelFile(open(path)) {}

ModelFile::ModelFile(std::string_view bytes) : ModelFile(std::make_unique<Memory>(bytes)) {}

ModelFile::ModelFile(std::unique_ptr<std::streambuf> source) : source_(std::move(source)) {
  const std::streamoff end = source_->pubseekoff(0, std::ios::end);
  const auto size = static_cast<std::uint64_t>(std::max<std::streamoff>(end, 0));
  if (size == 0) throw BadModelFile("this is not an elmcore model file: it is empty");
  Header header{};
  read_at(0, reinterpret_cast<char*>(&header), std::min<std::uint64_t>(size, sizeof header));
  if (std::memcmp(header.magic, kMagic, std::min<std::uint64_t>(size, sizeof header.magic)) != 0) {
    throw BadModelFile(std::string("this is not an elmcore model file") +
                       (header.magic[0] == '\x80' ? ": it looks like a pickle" : ""));
  }
  if (size < sizeof header) refuse_damaged("it is cut short");
  if (header.version == 0) refuse_damaged("its format version is 0");
  if (header.version > kFormatVersion) {
    throw BadModelFile("the model file has format version " + std::to_string(header.version) +
                       ", which is newer than this elmcore's " + std::to_string(kFormatVersion) +
                       "; upgrade elmcore to open it");
  }
  if (header.size != size) {
    refuse_damaged(std::string(size < header.size ? "it is cut short" : "it is too long") +
                   ", at " + std::to_string(size) + " bytes of " + std::to_string(header.size));
  }
  read_directory(header.entries, size);

  std::vector<char> block(std::min<std::uint64_t>(size, 1 << 18));
  std::uint32_t checksum = 0;
  for (std::uint64_t at = offsetof(Header, size); at < size; at += block.size()) {
    const std::size_t length = std::min<std::uint64_t>(block.size(), size - at);
    read_at(at, block.data(), length);
    checksum = crc32(checksum, block.data(), length);
    checkpoint();
  }
  if (checksum != header.checksum) refuse_damaged("its checksum does not match");
}

void ModelFile::read_directory(std::uint64_t count, std::uint64_t file_size) {
  if (count > (file_size - sizeof(Header)) / sizeof(Listing))
    refuse_damaged("its directory is larger than the file");
  // Entries may share bytes, but a small file must not unfold into a large model.
  std::uint64_t allowance = 2 * file_size;
  for (std::uint64_t i = 0; i < count; ++i) {
    Listing item{};
    read_at(sizeof(Header) + i * sizeof item, reinterpret_cast<char*>(&item), sizeof item);
    const std::string name(item.name, std::find(item.name, std::end(item.name), '\0'));
    if ((item.item_size != 1 && item.item_size != 4 && item.item_size != 8) ||
        !entries_.emplace(name, Entry{item.item_size, item.rows, item.cols, item.offset}).second) {
      refuse_damaged("its directory is not valid");
    }
    const std::uint64_t room = std::min(file_size - std::min(item.offset, file_size), allowance);
    if (item.offset > file_size || item.rows == 0 || item.rows > file_size ||
        item.cols > room / item.item_size / item.rows) {
      refuse_damaged("an entry is larger than the file");
    }
    allowance -= item.rows * item.cols * item.item_size;
  }
}

void ModelFile::read_at(std::uint64_t offset, char* to, std::size_t size) {
  const auto length = static_cast<std::streamsize>(size);
  source_->pubseekoff(static_cast<std::streamoff>(offset), std::ios::beg);
  if (source_->sgetn(to, length) != length) refuse_damaged("it cannot be read to its end");
}

const ModelFile::Entry& ModelFile::entry(const std::string& name) const {
  if (!has(name)) refuse_damaged("it lacks the entry '" + name + "'");
  return entries_.at(name);
}

std::vector<std::string> ModelFile::names() const {
  std::vector<std::string> all;
  all.reserve(entries_.size());
  for (const auto& each : entries_) all.push_back(each.first);
  return all;
}

std::size_t ModelFile::size(const std::string& name) const {
  const Entry& found = entry(name);
  const std::size_t bytes = found.rows * found.cols * found.item_size;
  require_memory(static_cast<double>(bytes), "the model file");
  return bytes;
}

void ModelFile::read(const std::string& name, char* to) {
  read_at(entry(name).offset, to, size(name));
}

Numbers ModelFile::stored_numbers(const std::string& name) {
  const Entry& found = entry(name);
  const auto read_as = [&](auto zero) -> Numbers {
    auto values = allocate<decltype(zero)>(static_cast<Index>(found.rows),
                                           static_cast<Index>(found.cols), "the model file");
    read(name, reinterpret_cast<char*>(values.data()));
    return values;
  };
  if (found.item_size == 1) return {};
  return found.item_size == 4 ? read_as(float()) : read_as(double());
}

template <class T>
Matrix<T> checked(Numbers numbers, const std::string& name, Index rows, Index cols) {
  const auto convert = [&](auto& given) -> Matrix<T> {
    if (given.size() == 0 || (rows >= 0 && rows != given.rows()) ||
        (cols >= 0 && cols != given.cols()))
      refuse_damaged("the entry '" + name + "' has the wrong shape or type");
    if (!all_finite(given.data(), given.size()))
      refuse_damaged("the entry '" + name + "' holds NaN or infinity");
    if constexpr (std::is_same_v<decltype(given), Matrix<T>&>) {
      return std::move(given);
    } else {
      Matrix<T> values = allocate<T>(given.rows(), given.cols(), "the model");
      cast_row(given.data(), given.size(), values.data());
      return values;
    }
  };
  return std::visit(convert, numbers);
}

template Matrix<float> checked(Numbers, const std::string&, Index, Index);
template Matrix<double> checked(Numbers, const std::string&, Index, Index);

Matrix<double> ModelFile::numbers(const std::string& name, Index rows, Index cols) {
  return checked<double>(stored_numbers(name), name, rows, cols);
}

std::map<std::string, Numbers> ModelFile::numbers_under(const std::string& prefix) {
  std::map<std::string, Numbers> found;
  for (auto at = entries_.lower_bound(prefix);
       at != entries_.end() && at->first.rfind(prefix, 0) == 0; ++at)
    found.emplace(at->first.substr(prefix.size()), stored_numbers(at->first));
  return found;
}

std::vector<std::string> ModelFile::strings(const std::string& name) {
  if (!has(name)) return {};
  std::string text(size(name), '\0');
  read(name, text.data());
  const auto count = static_cast<double>(std::count(text.begin(), text.end(), '\0'));
  require_memory(2 * count * sizeof(std::string), "the model file");
  std::vector<std::string> all;
  for (std::size_t at = 0; at < text.size(); at += all.back().size() + 1)
    all.emplace_back(text.c_str() + at);
  return all;
}

void ModelWriter::add(const std::string& name, std::size_t item_size, Index rows, Index cols,
                      const void* data, std::shared_ptr<const void> owner) {
  Entry added{name, item_size, static_cast<std::uint64_t>(rows), static_cast<std::uint64_t>(cols),
              length_};
  const std::string_view bytes(static_cast<const char*>(data), item_size * added.rows * added.cols);
  // The training state repeats the weights. The format lets two entries share bytes, no more.
  const auto twin = std::find_if(payloads_.begin(), payloads_.end(), [&](const Payload& payload) {
    return !payload.shared && payload.bytes == bytes;
  });
  if (twin != payloads_.end()) {
    twin->shared = true;
    added.offset = twin->offset;
  } else {
    payloads_.push_back({bytes, std::move(owner), length_, false});
    length_ += bytes.size();
  }
  entries_.push_back(std::move(added));
}

void ModelWriter::add(const std::string& name, Numbers numbers) {
  const auto owner = std::make_shared<const Numbers>(std::move(numbers));
  std::visit(
      [&](const auto& values) {
        add(name, sizeof *values.data(), values.rows(), values.cols(), values.data(), owner);
      },
      *owner);
}

void ModelWriter::add_strings(const std::string& name, const std::vector<std::string>& strings) {
  const auto text = std::make_shared<std::string>();
  for (const std::string& each : strings) text->append(each).push_back('\0');
  add(name, 1, 1, static_cast<Index>(text->size()), text->data(), text);
}

void ModelWriter::write(const std::function<void(std::string_view)>& take) const {
  const std::uint64_t start = sizeof(Header) + entries_.size() * sizeof(Listing);
  std::vector<Listing> directory;
  for (const Entry& entry : entries_) {
    directory.push_back({{}, entry.item_size, entry.rows, entry.cols, start + entry.offset});
    entry.name.copy(directory.back().name, sizeof(Listing::name));
  }
  Header header{{}, kFormatVersion, 0, start + length_, entries_.size()};
  std::memcpy(header.magic, kMagic, sizeof header.magic);
  const std::string_view head(reinterpret_cast<const char*>(&header), sizeof header);
  std::vector<std::string_view> pieces{
      head.substr(offsetof(Header, size)),
      {reinterpret_cast<const char*>(directory.data()), start - sizeof header}};
  constexpr std::size_t kPiece = std::size_t{1} << 20;
  for (const Payload& payload : payloads_) {
    for (std::size_t at = 0; at < payload.bytes.size(); at += kPiece)
      pieces.push_back(payload.bytes.substr(at, kPiece));
  }
  for (const std::string_view piece : pieces) {
    header.checksum = crc32(header.checksum, piece.data(), piece.size());
    checkpoint();
  }
  pieces[0] = head;
  for (const std::string_view piece : pieces) take(piece);
}

}  // namespace elmcore
