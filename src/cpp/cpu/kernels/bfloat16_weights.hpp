// Rounds quantised weights and their activations to bfloat16, for matrix units under
// precision="fast". Those units cannot scale a run's sum without leaving the unit, which costs more
// than its products.
#pragma once

#include "cpu/formats/step_reader.hpp"
#include "cpu/pack/copy_matrix.hpp"
#include "cpu/pack/packers.hpp"

namespace tilegemm::cpu {

template <class Isa>
struct Bfloat16Weights {
  using Lanes = WeightLanes<Isa>;
  using Words = Lanes::Words;
  static constexpr Index kRowBytes = Lanes::kPanelCols * 4;

  // In the high half of each word. Nothing finite becomes infinite, and nothing subnormal becomes
  // zero, which would hide it from the range guard.
  TILEGEMM_INLINE static Words round_any(Words bits) {
    const Words magnitude = bits & 0x7FFFFFFF;
    const Words rounded = magnitude < 0x7F7F8000 ? bits + 0x8000 : bits;
    return ((magnitude - 1 < 0xFFFF) | (magnitude > 0x7F800000)) ? bits | 0x10000 : rounded;
  }

  template <int Format>
  static void round_panel(const WeightPanel& panel, Index steps, std::byte* to) {
    StepReader<Isa, Format> reader(panel);
    reader.template for_each_step<kWeightsAhead>(steps, [&]() __attribute__((always_inline)) {
      unroll<Lanes::kPanelVectors>(TILEGEMM_UNROLLED(v) {
        Words even;
        reader.for_each_weight(
            v, [&](int quad, auto byte, auto weights) __attribute__((always_inline)) {
              const auto bits = bits_as<Words>(weights);
              const Words rounded =
                  kBlockFormats[Format].scales.width == 32 ? round_any(bits) : bits + 0x8000;
              if constexpr (byte % 2 == 0) {
                even = rounded;
              } else {
                store(to + (2 * quad + byte / 2) * kRowBytes + v * Lanes::kVectorSize,
                      Isa::pair_high_halves(even, rounded));
              }
            });
      });
      to += kStepLength / 2 * kRowBytes;
    });
  }

  template <int Format>
  static constexpr auto of() {
    return &round_panel<Format>;
  }

  [[gnu::flatten]] static Operand pack_weights(const PackJob& job) {
    const Matrix weights = job.at(0, 0);
    if (weights.address / kRowPitch % kGroupRows != 0) return pack_grouped_panels(job);
    const Index panel_stride = bytes_of_panels(job.kernel, 1, job.depth);
    for (Index col = 0; col < job.lines; col += Lanes::kPanelCols) {
      const Index gap = col + kGroupRows < job.lines ? weights.weights->group_bytes() : 0;
      kByFormat<Bfloat16Weights>[format_number(weights.type)](
          {weights.at(col, 0).block(), gap}, ceil_div(job.depth, kStepLength),
          job.buffer + col / Lanes::kPanelCols* panel_stride);
    }
    return {job.buffer, kRowBytes, panel_stride};
  }

  [[gnu::flatten]] static Operand pack_activations(const PackJob& job) {
    const Matrix a = job.at(0, 0);
    if (a.type != DType::F32) return pack_lines(job);
    const Index stride = bytes_of_lines(job.kernel, 1, job.depth) / job.kernel.tile_rows;
    const bool is_plain = a.holds_rows_of(DType::F32) && job.depth % kStepLength == 0;
    alignas(kCacheLine) std::byte gathered[4 * kMaxChunkDepth];
    for (Index row = 0; row < job.lines; ++row) {
      const std::byte* from = is_plain ? a.at(row, 0).data() : gathered;
      if (!is_plain) {
        copy_matrix(a.at(row, 0), Matrix::rows_at(gathered, 0, DType::F32), 1, job.depth);
        std::memset(gathered + 4 * job.depth, 0, 4 * (-job.depth & (kStepLength - 1)));
      }
      for (Index k = 0; k < job.depth; k += kStepLength) {
        store(job.buffer + row * stride + 2 * k,
              Isa::join_high_halves(round_any(load<Words>(from + 4 * k)),
                                    round_any(load<Words>(from + 4 * k + Lanes::kVectorSize))));
      }
    }
    return {job.buffer, stride};
  }

  static constexpr Packer kWeights{&bytes_of_panels, &pack_weights};
  static constexpr Packer kActivations{&bytes_of_lines, &pack_activations};
};

}  // namespace tilegemm::cpu
