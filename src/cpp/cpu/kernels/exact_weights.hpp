// Quantised weights at full precision: each becomes the float32 that `dequantize` gives.
#pragma once

#include "cpu/kernels/outer_product.hpp"
#include "cpu/kernels/weight_panels.hpp"
#include "cpu/pack/packers.hpp"

namespace tilegemm::cpu {

template <class Isa>
struct ExactWeights {
  using Lanes = WeightLanes<Isa>;
  using Floats = Lanes::Floats;
  using K = PlainLanes<Isa, float, DType::F32>;
  static constexpr int kVectors = Lanes::kPanelVectors;
  static constexpr Index kRowBytes = Lanes::kPanelCols * 4;

  // For several rows. A piece of the panel is decoded into the first-level cache, where the kernel
  // for float32 reads it. This takes the depth from `first` on, which starts a piece.
  static void add_decoded(const KernelCall& call, const WeightPanel& panel, Index first, Index row,
                          Index rows, std::byte* sums) {
    const auto decode = vectors->weights_of(call.b.format).decode;
    alignas(kCacheLine) std::byte floats[kPieceDepth * kRowBytes];
    KernelCall piece{.rows = rows,
                     .cols = Lanes::kPanelCols,
                     .b = {floats, kRowBytes, K::kVectors * K::kVectorSize},
                     .addend = sums,
                     .addend_stride = kRowBytes,
                     .sums = sums,
                     .sums_stride = kRowBytes};
    for (Index k = first; k < call.depth; k += kPieceDepth) {
      piece.depth = lesser(kPieceDepth, call.depth - k);
      piece.a = {call.a.data + row * call.a.stride + 4 * k, call.a.stride};
      const std::byte* block = panel_from(panel, call.b.format, k).block;
      for (Index group = 0; group < Lanes::kPanelCols / kGroupRows; ++group) {
        decode(block + group * panel.group_gap, 0, ceil_div(piece.depth, kStepLength),
               floats + group * kLineBytes, kRowBytes);
      }
      outer_product<K>(piece);
    }
  }

  static void multiply_decoded(const KernelCall& call) {
    for_each_weight_panel<Isa>(call, [&](const WeightPanel& panel, std::byte* sums) {
      add_decoded(call, panel, 0, 0, call.rows, sums);
    });
  }

  // For one row: the whole cost of decoding a token. Weights go straight from registers into sums.
  // Without offsets, each run's sum is scaled rather than each weight. That sum can overflow where
  // the true one does not, so this tells whether all the sums are finite.
  template <int Format>
  static bool sum_fused(const WeightPanel& panel, const std::byte* a, Index steps,
                        std::byte* sums) {
    using Reader = StepReader<Isa, Format>;
    Floats totals[kVectors] = {};
    Reader reader(panel);
    reader.template for_each_step<kWeightsAhead>(steps, [&]() __attribute__((always_inline)) {
      unroll<kVectors * Reader::kRuns>(TILEGEMM_UNROLLED(i) {
        constexpr int kRun = i % Reader::kRuns;
        constexpr int kVector = i / Reader::kRuns;
        asm("" : "+r"(a));  // Or the compiler would spill the terms, to save loading them again.
        // Four sums take turns, so that none waits for its last multiply-add.
        Floats ways[4];
        const auto add = [&](int quad, auto byte, Floats factor) __attribute__((always_inline)) {
          const Floats term = K::broadcast(a + 4 * (4 * quad + byte));
          ways[byte] = quad % Reader::kRunQuads == 0 ? factor * term
                                                     : Isa::multiply_add(factor, term, ways[byte]);
        };
        if constexpr (Reader::kHasOffsets) {
          reader.template for_each_weight_of_run<kRun>(kVector, add);
        } else {
          reader.template for_each_lifted_value<kRun>(kVector, add);
        }
        const Floats sum = (ways[0] + ways[1]) + (ways[2] + ways[3]);
        totals[kVector] = Reader::kHasOffsets ? sum + totals[kVector]
                                              : Isa::multiply_add(sum, reader.scale(kRun, kVector),
                                                                  totals[kVector]);
      });
      a += 4 * kStepLength;
    });
    static_assert(Reader::kHasOffsets || Reader::kIsSigned, "the four ways must have one lift");
    Floats zero_if_finite{};
    unroll<kVectors>(TILEGEMM_UNROLLED(v) {
      store(sums + v * Lanes::kVectorSize,
            totals[v] * (Reader::kHasOffsets ? 1 : Reader::kUndoLift[0]));
      zero_if_finite += totals[v] * 0;
    });
    return sum_lanes<Isa>(zero_if_finite) == 0;
  }

  template <int Format>
  static constexpr auto of() {
    return &sum_fused<Format>;
  }

  static void multiply_fused(const KernelCall& call) {
    const auto sum = kByFormat<ExactWeights>[format_number(call.b.format)];
    // The last step may reach past the end of `a`, so the other kernel takes its piece.
    const Index whole =
        call.depth % kStepLength == 0 ? call.depth : round_down(call.depth, kPieceDepth);
    for_each_weight_panel<Isa>(call, [&](const WeightPanel& panel, std::byte* sums) {
      for (Index row = 0; row < call.rows; ++row, sums += kRowBytes) {
        if (!sum(panel, call.a.data + row * call.a.stride, whole / kStepLength, sums)) {
          redo_where_not_finite(call, panel, whole, row, sums);
        }
        if (whole < call.depth) add_decoded(call, panel, whole, row, 1, sums);
      }
    });
  }

  // The other sums stay as they are: which ones share a panel depends on the number of threads.
  static void redo_where_not_finite(KernelCall call, const WeightPanel& panel, Index depth,
                                    Index row, std::byte* sums) {
    std::byte careful[kRowBytes] = {};
    call.depth = depth;
    add_decoded(call, panel, 0, row, 1, careful);
    for (Index at = 0; at < kRowBytes; at += 4) {
      if (!__builtin_isfinite(load<float>(sums + at))) store(sums + at, load<float>(careful + at));
    }
  }

  static constexpr Input kAsLines{&kLines, set_of(DType::F32)};
  static constexpr Loop kFused[]{{&multiply_fused, kAsLines, {nullptr, kWeightTypes}}};
  static constexpr Loop kDecoded[]{{&multiply_decoded, kAsLines, {nullptr, kWeightTypes}}};
};

template <class Isa>
inline constexpr Kernel kFusedWeightsKernel = weights_kernel<Isa>(
    "fused_f32", {.most_rows = 2}, WeightLanes<Isa>::kLanes, ExactWeights<Isa>::kFused);

// With more rows, the weights are packed for the float32 kernel like any other operand.
template <class Isa>
inline constexpr Kernel kDecodedWeightsKernel = weights_kernel<Isa>(
    "decoded_f32", {.most_rows = 64}, 2 * WeightLanes<Isa>::kLanes, ExactWeights<Isa>::kDecoded);

}  // namespace tilegemm::cpu
