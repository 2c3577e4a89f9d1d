// Whatever the bytes, the reader refuses them or gives a model that is safe to run and to train.
#include <cstdint>
#include <cstring>
#include <string>
#include <vector>

#include "training/stream/stream.hpp"

namespace {

using namespace elmcore;

void predict(const FrozenModel& model, const Table& x) {
  Workspace workspace;
  model.reserve(workspace, x.rows);
  std::vector<double> out(x.rows * std::max(2 * model.outputs(), model.classes()));
  model.run(x, 0, x.rows, {Sink::kDouble, out.data()}, workspace);
  if (model.has_intervals())
    model.run(x, 0, x.rows, {Sink::kIntervals, out.data(), 0.9}, workspace);
  if (model.classes()) model.run(x, 0, x.rows, {Sink::kProbabilities, out.data()}, workspace);
}

void use(const std::string& bytes) try {
  ModelFile file{std::string_view(bytes)};
  file.strings("labels");
  const FrozenModel model(Model::read(file));
  CellReader::of(file, model.inputs()).read(0, "1,5 \xc3\xa9");
  const Matrix<double> x = Matrix<double>::Ones(11, model.inputs());
  predict(model, Table::of(x));
  StoredStream stored = read_stream(file);
  Stream stream = Stream::restored(std::move(stored.model), std::move(stored.state));
  const Matrix<double> rows = Matrix<double>::Ones(22, stream.inputs()),
                       y = Matrix<double>::Zero(rows.rows(), stream.kind().columns);
  stream.reserve(11);
  stream.step(Table::of(rows.topRows(11)), Table::of(y.topRows(11)), nullptr);
  std::vector<double> out(2 * model.outputs());
  const Sink sink{stream.network()->intervals ? Sink::kIntervals : Sink::kDouble, out.data(), 0.9};
  stream.predict(Table::of(rows), sink, 0);
  if (auto next = stream.learn(Table::of(rows), Table::of(y), nullptr)) stream = std::move(*next);
  predict(FrozenModel(stream.model()), Table::of(rows));
} catch (const std::invalid_argument&) {
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  std::string bytes(data, data + size);
  use(bytes);
  if (size < 32) return 0;
  // A mutation would otherwise never get past the length and the checksum.
  const std::uint64_t length = size;
  std::memcpy(&bytes[16], &length, sizeof length);
  const std::uint32_t checksum = crc32(0, &bytes[16], size - 16);
  std::memcpy(&bytes[12], &checksum, sizeof checksum);
  if (std::memcmp(bytes.data(), data, size) != 0) use(bytes);
  return 0;
}
