// Prepares packed 8-bit operands for an instruction that takes only unsigned times signed.
#pragma once

#include "cpu/kernels/kernel.hpp"
#include "cpu/vectors/vector.hpp"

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
  const Index depth = local.flip || factor != 0 ? local.depth : 0;

  const auto sum_of = [&](Vector values) __attribute__((always_inline)) {
    return local.is_signed ? Isa::dot_byte_quads(ones, values, Vector{})
                           : Isa::dot_byte_quads(values, ones, Vector{});
  };
  const auto flip_and_sum = [&](std::byte* at) __attribute__((always_inline)) {
    const Vector values = load<Vector>(at) ^ flip;
    if (local.flip) store(at, values);
    return sum_of(values);
  };

  if (local.depth_stride != 4) {
    // The columns of a panel, which has room for whole vectors.
    for (Index line = 0; line < local.lines; line += kLanes) {
      std::byte* first = local.data + line * local.line_stride;
      Vector sums{};
      for (Index k = 0; k < depth; ++k) sums += flip_and_sum(first + k * local.depth_stride);
      store(first + local.depth * local.depth_stride, sums * factor + constant);
    }
    return;
  }

  const Index whole = round_down(depth, kLanes);
  const int tail = static_cast<int>(depth - whole);
  const auto tail_flip =
      Isa::template load_first<Vector>(reinterpret_cast<const std::byte*>(&flip), tail);
  for (Index line = 0; line < local.lines; ++line) {
    std::byte* first = local.data + line * local.line_stride;
    Vector sums{};
    for (Index k = 0; k < whole; k += kLanes) sums += flip_and_sum(first + 4 * k);
    if (tail != 0) {
      const Vector values = Isa::template load_first<Vector>(first + 4 * whole, tail) ^ tail_flip;
      Isa::store_first(first + 4 * whole, values, tail);
      sums += sum_of(values);
    }
    store(first + 4 * local.depth, (factor == 0 ? 0 : sum_lanes<Isa>(sums) * factor) + constant);
  }
}

}  // namespace tilegemm::cpu
