// From any block format to float32.
#pragma once

#include "cpu/kernels/readers.hpp"
#include "cpu/vectors/convert.hpp"
#include "cpu_decoders.inc"  // The build lists every *_decoder.hpp here.

namespace tilegemm::cpu {

template <class K, class R, DType ScaleType>
void dequantise_rows(Matrix from, Matrix to, Index rows, Index cols) {
  constexpr Index kLength = R::kBlockLength;
  constexpr int kBlockVectors = kLength / K::kLanes;
  const auto host = [](Index address) __attribute__((always_inline)) {
    return reinterpret_cast<std::byte*>(address);  // NOLINT(performance-no-int-to-ptr)
  };
  const Planes planes = *from.planes;
  for (Index row = 0; row < rows; ++row) {
    const Index first = from.address + row * from.row_stride;
    Index block = floor_div(first, kLength);
    // `col` is that of the block's first weight, which may lie before the row's.
    for (Index col = block * kLength - first; col < cols; col += kLength, ++block) {
      const std::byte* values = host(planes.values + block * kBlockVectors * R::kVectorSize);
      const float scale = Converter<typename K::Isa>::template decode<ScaleType>(
          load<StorageOf<ScaleType>>(host(planes.scales + block * sizeof(StorageOf<ScaleType>))));
      const auto decode_into = [&](std::byte* target) __attribute__((always_inline)) {
        unroll<kBlockVectors>(TILEGEMM_UNROLLED(v) {
          store(target + v * K::kVectorSize,
                R::template read<false>(values + v * R::kVectorSize, 0) * scale);
        });
      };
      std::byte* const line = host(to.address + row * to.row_stride);
      if (col >= 0 && col + kLength <= cols) {
        decode_into(line + 4 * col);
      } else {
        std::byte whole[4 * kLength];
        decode_into(whole);
        const Index start = greater(col, 0);
        std::memcpy(line + 4 * start, whole + 4 * (start - col),
                    4 * (lesser(col + kLength, cols) - start));
      }
    }
  }
}

template <class Isa>
void dequantise(const Matrix& from, const Matrix& to, Index rows, Index cols) {
  using K = PlainLanes<Isa, float, DType::F32>;
#define TILEGEMM_DEQUANTISE(_, number, id, name, length, bits, scale)                             \
  if (from.type == DType::id) {                                                                   \
    dequantise_rows<K, BlockReader<K, name##Decoder, length, bits>, DType::scale>(from, to, rows, \
                                                                                  cols);          \
  }
  BLOCK_FORMATS(TILEGEMM_DEQUANTISE, )
}

}  // namespace tilegemm::cpu
