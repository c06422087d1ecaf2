// A reader loads vectors of the operand that a loop streams, and widens them if need be.
#pragma once

#include "cpu/kernels/microkernel.hpp"

namespace tilegemm::cpu {

template <class K>
struct PlainReader {
  static constexpr Index kVectorSize = K::kVectorSize;  // In memory.

  template <bool Masked>
  TILEGEMM_INLINE static K::Vector read(const std::byte* from, int lanes) {
    return K::template read<Masked>(from, lanes);
  }
};

// From float16 or bfloat16 to float32.
template <class K, DType Stored>
struct HalfReader {
  static constexpr Index kVectorSize = K::kVectorSize / 2;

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
      return bits_as<typename K::Vector>(Isa::template widen_uint16<Integers>(from) << 16);
    }
  }
};

}  // namespace tilegemm::cpu
