// The shortcut for Q8_0 weights: `b` is rounded to Q8_0 too, as it is packed. Each block is then
// summed in integers by the `Exact` traits, and only its total is scaled and added in float32.
//
// For each block, a panel of `b` has a row of starting sums, the rows of values, and a row of
// scales.
#pragma once

#include "cpu/formats/q8_0_encoder.hpp"
#include "cpu/kernels/byte_quads.hpp"
#include "cpu/kernels/pairs.hpp"
#include "cpu/pack/copy_matrix.hpp"

namespace tilegemm::cpu {

template <class Exact, class Base = Microkernel<typename Exact::Isa, float, Exact::kElement>>
struct RoundedActivations : Base {
  using Isa = Exact::Isa;
  using Vector = Base::Vector;
  using Encoder = Q8_0Encoder<Isa>;
  using Integers = Encoder::Integers;
  using Base::kGroup;
  using Base::kVectorSize;

  static constexpr Index kVectorsInTwoCycles = 3;
  static constexpr bool kHasOwnDepthLoop = true;
  static constexpr Index kLength = Encoder::kLength;
  static constexpr Index kValueRows = kLength / kGroup;
  static constexpr Index kRowBytes = Base::kVectors * kVectorSize;
  // That instruction wants the weights unsigned, so they have 128 added. The starting sums take it
  // back out.
  static constexpr bool kOffsetsWeights = Exact::kHasCorrections;

  // The integer sums of one block take the registers, and `tile` waits in memory.
  template <int Rows, int Vectors>
  TILEGEMM_INLINE static void add_all_terms(Vector (&tile)[Rows][Vectors], const KernelCall& call,
                                            Index row, const std::byte* b) {
    using Tile = OuterProductTile<Exact, PlainReader<Exact>, Rows, Vectors, false>;
    const std::byte* a = call.a.data + row * call.a.stride;
    const std::byte* a_scales = call.a.scales + row * call.a.scales_stride;
    for (Index k = call.depth; k > 0; k -= kValueRows, a_scales += sizeof(float), b += kRowBytes) {
      typename Tile::Sums exact;
      Tile::for_each_vector([&](auto r, auto v) __attribute__((always_inline)) {
        exact[r][v] = load<typename Exact::Vector>(b + v * kVectorSize);
      });
      b += kRowBytes;
      Tile::add_terms(exact, kValueRows, a, call.a.stride, b, kRowBytes, 0, [] {});
      asm volatile("" : : "r"(&tile) : "memory");
      Tile::for_each_vector([&](auto r, auto v) __attribute__((always_inline)) {
        const Vector sum = __builtin_convertvector(bits_as<Integers>(exact[r][v]), Vector);
        const Vector weighted = sum * Base::broadcast(a_scales + r * call.a.scales_stride);
        tile[r][v] = Isa::multiply_add(weighted, load<Vector>(b + v * kVectorSize), tile[r][v]);
      });
    }
  }

  static Index bytes_of_weights(const Kernel& kernel, Index lines, Index depth) {
    return bytes_of_lines(kernel, lines, depth) + bytes_of_scales(kernel, lines, depth);
  }

  [[gnu::flatten]] static Operand pack_weights(const PackJob& job) {
    PackJob values = job;
    values.operand = job.at(0, 0).values();
    values.first_line = values.first_step = 0;
    Operand packed = pack_lines(values);
    if constexpr (kOffsetsWeights) {
      Rebias<Isa>(kA, job.depth / kGroup, true, false).lines(job.buffer, packed.stride, job.lines);
    }
    PackJob scales = job;
    scales.buffer += job.lines * packed.stride;
    const Operand widened = pack_scales(scales);
    return {packed.data, packed.stride, 0, widened.scales, widened.scales_stride};
  }

  static Index bytes_of_activations(const Kernel& kernel, Index lines, Index depth) {
    return ceil_div(lines, kernel.tile_cols) * (depth / kLength) * (kValueRows + 2) * kRowBytes;
  }

  [[gnu::flatten]] static Operand pack_activations(const PackJob& job) {
    const Index width = job.kernel.tile_cols;
    alignas(kCacheLine) std::byte floats[kLength * kRowBytes];
    std::byte* to = job.buffer;
    for (Index col = 0; col < job.lines; col += width) {
      const Index cols = lesser(width, job.lines - col);
      if (cols < width) std::memset(floats, 0, sizeof floats);
      for (Index k = 0; k < job.depth; k += kLength, to += (kValueRows + 2) * kRowBytes) {
        copy_matrix(job.at(col, k).transposed(), Matrix::rows_at(floats, kRowBytes, DType::F32),
                    kLength, cols);
        for (Index at = 0; at < kRowBytes; at += kVectorSize) round_columns(floats + at, to + at);
      }
    }
    return {job.buffer, kRowBytes, bytes_of_activations(job.kernel, 1, job.depth)};
  }

  // One block of as many columns as a vector has lanes.
  TILEGEMM_INLINE static void round_columns(const std::byte* from, std::byte* to) {
    using Words = Exact::Vector;
    constexpr int kBits = 32 / kGroup;
    Integers largest{};
    for (Index k = 0; k < kLength; ++k)
      largest = Encoder::larger_magnitude(largest, from + k * kRowBytes);
    const typename Encoder::Rounding round(largest, true);
    Integers total{};
    for (Index row = 0; row < kValueRows; ++row) {
      Words lanes{};
      unroll<kGroup>(TILEGEMM_UNROLLED(member) {
        const Integers value = round(from + (row * kGroup + member) * kRowBytes);
        total += value;
        lanes |= (bits_as<Words>(value) & ((1U << kBits) - 1)) << (member * kBits);
      });
      store(to + (row + 1) * kRowBytes, lanes);
    }
    store(to, total * (kOffsetsWeights ? -128 : 0));
    store(to + (kValueRows + 1) * kRowBytes, round.scale);
  }

  static constexpr Packer kWeights{&bytes_of_weights, &pack_weights};
  static constexpr Packer kActivations{&bytes_of_activations, &pack_activations};
};

template <class K>
inline constexpr Loop kRoundedLoop[]{{&outer_product<K>, {&K::kWeights}, {&K::kActivations}}};

template <class Exact, class K = RoundedActivations<Exact>>
inline constexpr Kernel kRoundedKernel = vector_kernel<K>(
    K::kGroup == 4 ? "q8x4" : "q8x2", DType::F32,
    {.a = set_of(DType::Q8_0_F16, DType::Q8_0_F32), .least_depth = K::kLength, .is_shortcut = true},
    kRoundedLoop<K>, {}, Hazard::OverflowsOnHugeScales);

}  // namespace tilegemm::cpu
