// Prepares packed 8-bit operands for an instruction that takes only unsigned times signed.
#pragma once

#include "cpu/kernel.hpp"
#include "cpu/kernels/vector.hpp"

namespace tilegemm::cpu {

template <class Isa>
void rebias(const Rebias& job) {
  using Vector = VectorOf<std::uint32_t, Isa::kVectorBytes>;
  constexpr int kLanes = kLanesOf<Vector>;
  constexpr std::uint32_t kTopBits = 0x80808080;
  const Rebias local = job;
  const Vector flip = splat<Vector>(local.flip ? kTopBits : 0);
  const Vector ones = splat<Vector>(0x01010101);
  const auto factor = static_cast<std::uint32_t>(local.factor);
  const auto constant = static_cast<std::uint32_t>(local.constant);

  const auto flip_and_sum = [&](std::byte* at, int lanes,
                                Vector sums) __attribute__((always_inline)) {
    Isa::store_first(at, Isa::template load_first<Vector>(at, lanes) ^ flip, lanes);
    const auto values = Isa::template load_first<Vector>(at, lanes);
    return sums + (local.is_signed ? Isa::dot_byte_quads(ones, values, Vector{})
                                   : Isa::dot_byte_quads(values, ones, Vector{}));
  };

  const bool lanes_run_along_k = local.depth_stride == 4;
  for (Index line = 0; line < local.lines; line += lanes_run_along_k ? 1 : kLanes) {
    std::byte* first = local.data + line * local.line_stride;
    std::byte* correction = first + local.depth * local.depth_stride;
    Vector sums{};
    if (lanes_run_along_k) {
      for (Index k = 0; k < local.depth; k += kLanes) {
        sums = flip_and_sum(first + 4 * k, static_cast<int>(lesser(kLanes, local.depth - k)), sums);
      }
      store(correction, sum_lanes<Isa>(sums) * factor + constant);
    } else {
      const int lanes = static_cast<int>(lesser(kLanes, local.lines - line));
      for (Index k = 0; k < local.depth; ++k) {
        sums = flip_and_sum(first + k * local.depth_stride, lanes, sums);
      }
      Isa::store_first(correction, sums * factor + constant, lanes);
    }
  }
}

}  // namespace tilegemm::cpu
