#include "linalg/byte_matrix.hpp"

#include <vector>

#include "platform/monitor.hpp"
#include "platform/threads.hpp"

namespace elmcore {
namespace {

using simd::kByteRows, simd::kByteCols, simd::kMostByteVectors;

constexpr Index kRowParts = 4;

}  // namespace

ByteMatrix::ByteMatrix(const Source<float>& source)
    : rows_(source.rows()),
      cols_(source.cols()),
      blocks_(ceil_div(rows_, kByteRows)),
      bands_(ceil_div(cols_, kByteCols)),
      tiles_(
          allocate<std::int8_t>(blocks_ * bands_, kByteRows * kByteCols,
                                "the hidden layer in bytes, which solver='exact' does without,")),
      middles_(blocks_, bands_ * kByteCols),
      steps_(blocks_, bands_ * kByteCols) {
  Matrix<float> buffer = allocate<float>(2 * kByteRows, cols_, "a block of rows");
  Vector<double> noises(2 * bands_);
  Stage stage("hidden layer", static_cast<double>(rows_));
  for (Index row = 0; row < rows_; row += buffer.rows()) {
    const Index height = std::min(buffer.rows(), rows_ - row);
    source.read(row, 0, buffer.topRows(height));
    noises.setZero();
    parallel_for(ceil_div(height, kByteRows) * bands_, [&](Index task) {
      const Index top = task / bands_ * kByteRows, left = task % bands_ * kByteCols;
      const Index block = (row + top) / kByteRows;
      noises[task] = kernels().store_bytes(
          plain(buffer.block(top, left, std::min(kByteRows, height - top),
                             std::min(kByteCols, cols_ - left))),
          &tiles_(block * bands_ + task % bands_, 0), &middles_(block, left), &steps_(block, left));
    });
    noise_ += noises.sum() / static_cast<double>(cols_);
    stage.advance(static_cast<double>(height));
  }
  stage.finish();
}

void ByteMatrix::read_row(Index row, float* out) const {
  kernels().read_bytes(tiles(row / kByteRows), row % kByteRows, out, cols_);
}

void ByteMatrix::times(ConstView<float> vectors, View<float> out) const {
  for (Index first = 0; first < vectors.rows(); first += kMostByteVectors) {
    const Index count = std::min(kMostByteVectors, vectors.rows() - first);
    parallel_for(blocks_, [&](Index block) {
      const Index top = block * kByteRows;
      kernels().bytes_times(
          tiles(block), plain(vectors.middleRows(first, count)),
          writable(out.block(first, top, count, std::min(kByteRows, rows_ - top))));
    });
  }
}

void ByteMatrix::transposed_times(ConstView<float> vectors, View<float> out) const {
  std::vector<simd::RoundedVectors> rounded(blocks_);
  for (Index first = 0; first < vectors.rows(); first += kMostByteVectors) {
    const Index count = std::min(kMostByteVectors, vectors.rows() - first);
    parallel_for(blocks_, [&](Index block) {
      const Index top = block * kByteRows;
      kernels().round_vectors(
          plain(vectors.block(first, top, count, std::min(kByteRows, rows_ - top))),
          rounded[block]);
    });
    Matrix<float> parts = Matrix<float>::Zero(kRowParts * count, bands_ * kByteCols);
    parallel_for(kRowParts * bands_, [&](Index task) {
      const Index part = task / bands_, band = task % bands_,
                  end = blocks_ * (part + 1) / kRowParts;
      for (Index block = blocks_ * part / kRowParts; block < end; ++block) {
        kernels().add_times_bytes(
            rounded[block], tiles(block, band), tiles(std::min(block + 1, end - 1), band).bytes,
            writable(parts.block(part * count, band * kByteCols, count, kByteCols)));
      }
    });
    out.middleRows(first, count).setZero();
    for (Index part = 0; part < kRowParts; ++part)
      out.middleRows(first, count) += parts.block(part * count, 0, count, cols_);
  }
}

}  // namespace elmcore
