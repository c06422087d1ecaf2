// Loads a vector of the streamed operand, widening it to float32 if it is stored narrower.
#pragma once

#include "cpu/kernels/microkernel.hpp"

namespace tilegemm::cpu {

template <class K, Reader R>
struct Reading {
  using Isa = K::Isa;
  using Vector = K::Vector;
  using Integers = VectorOf<std::int32_t, K::kVectorSize>;

  static constexpr Index kLaneSize = R == Reader::Plain ? K::kLaneSize : R == Reader::Q8 ? 1 : 2;
  static constexpr Index kVectorSize = K::kLanes * kLaneSize;

  // Q8_0 values come out unscaled.
  template <bool Masked>
  TILEGEMM_INLINE static Vector read(const std::byte* from, int lanes) {
    if constexpr (R == Reader::Plain) {
      return K::template read<Masked>(from, lanes);
    } else if constexpr (Masked) {
      return read_first(from, lanes);
    } else if constexpr (R == Reader::F16) {
      return Isa::widen_float16(from);
    } else if constexpr (R == Reader::BF16) {
      return bits_as<Vector>(Isa::template widen_integers<Integers, std::uint16_t>(from) << 16);
    } else {
      return __builtin_convertvector(Isa::template widen_integers<Integers, std::int8_t>(from),
                                     Vector);
    }
  }

 private:
  TILEGEMM_INLINE static Vector read_first(const std::byte* from, int lanes) {
    VectorOf<std::uint16_t, kVectorSize> halves{};
    unroll<K::kLanes - 1>(TILEGEMM_UNROLLED(lane) {
      if (lane < lanes) halves[lane()] = load<std::uint16_t>(from + 2 * lane);
    });
    return read<false>(reinterpret_cast<const std::byte*>(&halves), 0);
  }
};

}  // namespace tilegemm::cpu
