// The fastest this instruction set can multiply and read: the limits that benchmarks show.
#pragma once

#include "cpu/kernels/microkernel.hpp"

namespace tilegemm::cpu {

template <class Isa>
Index spin_multiply_adds(Index steps) {
  using K = PlainLanes<Isa, float, DType::F32>;
  using Vector = K::Vector;
  constexpr int kChains = K::kRows * K::kVectors;
  volatile float opaque = 0.73F;  // Keeps the compiler from folding or dropping the loop.
  const auto factor = splat<Vector>(opaque);
  Vector chains[kChains];
  unroll<kChains>(TILEGEMM_UNROLLED(i) { chains[i] = splat<Vector>(opaque); });
  for (Index step = 0; step < steps; ++step) {
    unroll<kChains>(
        TILEGEMM_UNROLLED(i) { chains[i] = K::multiply_add(chains[i], factor, factor); });
  }
  unroll<kChains>(TILEGEMM_UNROLLED(i) { opaque = sum_lanes<Isa>(chains[i]); });
  return steps * kChains * K::kLanes;
}

// Several streams at once keep more of the memory system busy than one.
template <class Isa>
Index read_memory(const std::byte* data, Index bytes) {
  using Vector = VectorOf<std::uint32_t, Isa::kVectorBytes>;
  constexpr int kStreams = 4;
  const Index stream_bytes = bytes / kStreams;
  Vector total{};
  for (Index at = 0; at < stream_bytes; at += sizeof(Vector)) {
    unroll<kStreams>(TILEGEMM_UNROLLED(i) { total += load<Vector>(data + i * stream_bytes + at); });
  }
  [[maybe_unused]] const volatile std::uint32_t opaque = sum_lanes<Isa>(total);
  return bytes;
}

}  // namespace tilegemm::cpu
