// A reader loads vectors of the operand that a loop streams, and widens them if need be.
#pragma once

#include "cpu/kernels/microkernel.hpp"

namespace tilegemm::cpu {

template <class K>
struct PlainReader {
  static constexpr Index kVectorSize = K::kVectorSize;  // In memory.
  static constexpr Index kBlockLength = 1;

  template <bool Masked>
  TILEGEMM_INLINE static K::Vector read(const std::byte* from, int lanes) {
    return K::template read<Masked>(from, lanes);
  }
};

// From float16 or bfloat16 to float32.
template <class K, DType Stored>
struct HalfReader {
  static constexpr Index kVectorSize = K::kVectorSize / 2;
  static constexpr Index kBlockLength = 1;

  template <bool Masked>
  TILEGEMM_INLINE static K::Vector read(const std::byte* from, int lanes) {
    using Isa = K::Isa;
    if constexpr (Masked) {
      VectorOf<std::uint16_t, kVectorSize> halves{};
      unroll<K::kLanes - 1>(TILEGEMM_UNROLLED(lane) {
        if (lane < lanes) halves[lane()] = load<std::uint16_t>(from + 2 * lane);
      });
      return read<false>(reinterpret_cast<const std::byte*>(&halves), 0);
    } else if constexpr (Stored == DType::F16) {
      return Isa::widen_float16(from);
    } else {
      using Integers = VectorOf<std::int32_t, K::kVectorSize>;
      return bits_as<typename K::Vector>(Isa::template widen_integers<Integers, std::uint16_t>(from)
                                         << 16);
    }
  }
};

// Quantised weights, not yet scaled. Blocks are whole vectors, so no read is masked.
template <class K, class Decoder, Index Length, Index Bits>
struct BlockReader {
  static constexpr Index kVectorSize = K::kLanes * Bits / 8;
  static constexpr Index kBlockLength = Length;

  template <bool Masked>
  TILEGEMM_INLINE static K::Vector read(const std::byte* from, int /*lanes*/) {
    return Decoder::template decode<typename K::Isa, typename K::Vector>(from);
  }
};

}  // namespace tilegemm::cpu
