// Rounds a whole matrix to a block format, and checks its scales, on all the threads.
#include <atomic>
#include <bit>
#include <cstring>

#include "cpu/backend.hpp"
#include "cpu/formats/pieces.hpp"
#include "cpu/pack/copy_matrix.hpp"

namespace tilegemm::cpu {

void quantise(const Matrix& from, const Matrix& weights, Index rows, Index cols) {
  constexpr Index kWidth = 256;
  for_each_weight_piece(weights, rows, cols, kWidth, [&](const Piece& piece) {
    alignas(kCacheLine) std::array<std::byte, kWidth * kLineBytes> floats;
    if (piece.rows < kGroupRows || piece.cols % kStepLength != 0) floats.fill({});
    copy_matrix(from.at(piece.row, piece.col).transposed(),
                Matrix::rows_at(floats.data(), kLineBytes, DType::F32), piece.cols, piece.rows);
    // Zeros would widen the range that a scale and an offset have to cover.
    for (Index k = piece.cols; format_of(weights.type).has_offsets() && k % kStepLength != 0; ++k) {
      std::memcpy(&floats[k * kLineBytes], &floats[(k - 1) * kLineBytes], kLineBytes);
    }
    vectors->weights_of(weights.type)
        .encode(floats.data(), ceil_div(piece.cols, kStepLength), piece.lines);
  });
}

float largest_scale(const Matrix& weights, Index rows, Index cols) {
  constexpr Index kWidth = 8192;
  std::atomic<std::int32_t> bits{0};  // On the bits, NaN is the largest of all.
  for_each_weight_piece(weights, rows, cols, kWidth, [&](const Piece& piece) {
    const std::int32_t seen = vectors->weights_of(weights.type)
                                  .largest_scale(piece.lines, ceil_div(piece.cols, kStepLength));
    for (std::int32_t known = bits; seen > known && !bits.compare_exchange_weak(known, seen);) {
    }
  });
  return std::bit_cast<float>(bits.load());
}

}  // namespace tilegemm::cpu
