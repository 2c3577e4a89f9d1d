#include "elmcore/kernels/byte_matrix.hpp"

#include <cmath>
#include <vector>

#include "byte_tile.hpp"
#include "elmcore/kernels/monitor.hpp"
#include "elmcore/kernels/threads.hpp"

namespace elmcore {
namespace {

constexpr Index kByteRows = ByteMatrix::kTileRows, kByteCols = ByteMatrix::kTileCols;
constexpr Index kMostVectors = 10;       // their sums stay in registers
constexpr float kLargestFactor = 29000;  // times 127 and kByteCols, it is below 2³¹
constexpr Index kRowParts = 4;

using Line = Eigen::Array<float, 1, kByteCols>;

// Writes whole multiples of a unit, and returns that unit.
float round_vector(const float* values, Index size, std::int16_t* out) {
  const float unit =
      std::max(Vector<float>::Map(values, size).cwiseAbs().maxCoeff() / kLargestFactor,
               std::numeric_limits<float>::min());
  const float scale = 1 / unit;
  for (Index j = 0; j < size; ++j) out[j] = rounded_to<std::int16_t>(values[j] * scale);
  return unit;
}

struct ByteKernels {
  Index vectors;
  void (*along_rows)(const std::int8_t*, const std::int16_t*, std::int32_t*);
  void (*down_columns)(const std::int8_t*, const std::int16_t*, std::int32_t*, const std::int8_t*);
};

// The narrowest that take this many vectors.
template <int Vectors = kMostVectors>
ByteKernels kernels_for(Index vectors) {
  if constexpr (Vectors > 2) {
    if (vectors <= Vectors - 2) return kernels_for<Vectors - 2>(vectors);
  }
  return {Vectors, detail::ByteTile<Vectors>::along_rows, detail::ByteTile<Vectors>::down_columns};
}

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
      noises[task] = store_tile((row + top) / kByteRows, task % bands_,
                                buffer.block(top, left, std::min(kByteRows, height - top),
                                             std::min(kByteCols, cols_ - left)));
    });
    noise_ += noises.sum() / static_cast<double>(cols_);
    stage.advance(static_cast<double>(height));
  }
  stage.finish();
}

double ByteMatrix::store_tile(Index block, Index band, ConstView<float> values) {
  const Index width = values.cols();
  Line low = Line::Zero(), high = low, poison = low;
  low.head(width) = high.head(width) = values.row(0);
  for (Index i = 0; i < values.rows(); ++i) {
    const float* row = values.row(i).data();
    for (Index j = 0; j < width; ++j) {
      low[j] = std::min(low[j], row[j]);
      high[j] = std::max(high[j], row[j]);
      poison[j] += row[j] * 0;
    }
  }
  const Line middle = (high + low) / 2, step = ((high - low) / 254).max(1e-18f);
  const Line scale = step.inverse();
  middles_.row(block).segment<kByteCols>(band * kByteCols) = middle;
  steps_.row(block).segment<kByteCols>(band * kByteCols) = step;
  std::int8_t* __restrict out = &tiles_(block * bands_ + band, 0);
  if (values.size() < kByteRows * kByteCols) std::fill_n(out, kByteRows * kByteCols, 0);
  for (Index i = 0; i < values.rows(); ++i, out += kByteCols) {
    const float* row = values.row(i).data();
    for (Index j = 0; j < width; ++j) {
      // The middle of a narrow range is rounded, so its ends may lie beyond 127 steps.
      const float steps = (row[j] - middle[j]) * scale[j];
      out[j] = rounded_to<std::int8_t>(std::min(std::max(steps, -127.f), 127.f));
    }
  }
  return (step.square() + poison).sum() / 12 * static_cast<double>(values.rows());
}

void ByteMatrix::read_row(Index row, float* __restrict out) const {
  const Index block = row / kByteRows;
  for (Index left = 0; left < cols_; left += kByteCols) {
    const std::int8_t* bytes = tile(block, left / kByteCols) + row % kByteRows * kByteCols;
    const float *middle = &middles_(block, left), *step = &steps_(block, left);
    for (Index j = 0, width = std::min(kByteCols, cols_ - left); j < width; ++j)
      out[left + j] = middle[j] + step[j] * static_cast<float>(bytes[j]);
  }
}

void ByteMatrix::times(ConstView<float> vectors, View<float> out) const {
  for (Index first = 0; first < vectors.rows(); first += kMostVectors) {
    const Index count = std::min(kMostVectors, vectors.rows() - first);
    const ByteKernels kernels = kernels_for(count);
    parallel_for(blocks_, [&](Index block) {
      alignas(64) std::int16_t whole[kMostVectors * kByteCols] = {};
      std::int32_t sums[kByteRows * kMostVectors];
      float units[kMostVectors] = {}, offsets[kMostVectors] = {},
            totals[kByteRows * kMostVectors] = {};
      for (Index left = 0; left < cols_; left += kByteCols) {
        const Index width = std::min(kByteCols, cols_ - left);
        for (Index v = 0; v < count; ++v) {
          const auto part = vectors.row(first + v).segment(left, width);
          Line scaled = Line::Zero();
          scaled.head(width) = part.cwiseProduct(steps_.row(block).segment(left, width));
          units[v] = round_vector(scaled.data(), kByteCols, whole + v * kByteCols);
          offsets[v] += part.dot(middles_.row(block).segment(left, width));
        }
        kernels.along_rows(tile(block, left / kByteCols), whole, sums);
        for (Index k = 0; k < kByteRows * kernels.vectors; k += kernels.vectors) {
          for (Index v = 0; v < count; ++v)
            totals[k + v] += units[v] * static_cast<float>(sums[k + v]);
        }
      }
      for (Index v = 0; v < count; ++v) {
        for (Index i = 0; i < std::min(kByteRows, rows_ - block * kByteRows); ++i)
          out(first + v, block * kByteRows + i) = totals[i * kernels.vectors + v] + offsets[v];
      }
    });
  }
}

void ByteMatrix::transposed_times(ConstView<float> vectors, View<float> out) const {
  for (Index first = 0; first < vectors.rows(); first += kMostVectors) {
    const Index count = std::min(kMostVectors, vectors.rows() - first);
    const ByteKernels kernels = kernels_for(count);
    Matrix<std::int16_t> pairs = Matrix<std::int16_t>::Zero(blocks_, kByteRows * kernels.vectors);
    Matrix<float> units(blocks_, count), totals(blocks_, count);
    parallel_for(blocks_, [&](Index block) {
      const Index height = std::min(kByteRows, rows_ - block * kByteRows);
      for (Index v = 0; v < count; ++v) {
        const auto part = vectors.row(first + v).segment(block * kByteRows, height);
        std::int16_t whole[kByteRows];
        units(block, v) = round_vector(part.data(), height, whole);
        std::int32_t total = 0;
        for (Index i = 0; i < height; ++i)
          total += pairs(block, (i / 2 * kernels.vectors + v) * 2 + i % 2) = whole[i];
        totals(block, v) = units(block, v) * static_cast<float>(total);
      }
    });
    Matrix<float> parts = Matrix<float>::Zero(kRowParts * count, bands_ * kByteCols);
    parallel_for(kRowParts * bands_, [&](Index task) {
      const Index part = task / bands_, band = task % bands_, left = band * kByteCols;
      const Index end = blocks_ * (part + 1) / kRowParts;
      std::int32_t sums[kMostVectors * kByteCols];
      for (Index block = blocks_ * part / kRowParts; block < end; ++block) {
        kernels.down_columns(tile(block, band), &pairs(block, 0), sums,
                             tile(std::min(block + 1, end - 1), band));
        const float *middle = &middles_(block, left), *step = &steps_(block, left);
        for (Index v = 0; v < count; ++v) {
          const float unit = units(block, v), total = totals(block, v);
          float* __restrict sum = &parts(part * count + v, left);
          for (Index j = 0; j < kByteCols; ++j)
            sum[j] +=
                static_cast<float>(sums[v * kByteCols + j]) * unit * step[j] + total * middle[j];
        }
      }
    });
    out.middleRows(first, count).setZero();
    for (Index part = 0; part < kRowParts; ++part)
      out.middleRows(first, count) += parts.block(part * count, 0, count, cols_);
  }
}

}  // namespace elmcore
