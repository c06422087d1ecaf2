// Reads quantised weights of any format, a step at a time. Each lane is a row of weights.
// core/block_formats.hpp describes the layout.
#pragma once

#include "core/dtype.hpp"
#include "cpu/vectors/vector.hpp"

namespace tilegemm::cpu {

template <class Isa>
struct WeightLanes {
  using Floats = VectorOf<float, Isa::kVectorBytes>;
  using Integers = VectorOf<std::int32_t, Isa::kVectorBytes>;
  using Words = VectorOf<std::uint32_t, Isa::kVectorBytes>;
  using Bytes = VectorOf<std::uint8_t, Isa::kVectorBytes>;
  static constexpr int kLanes = kLanesOf<Floats>;
  static constexpr Index kVectorSize = Isa::kVectorBytes;
  static constexpr int kGroupVectors = kGroupRows / kLanes;
  // Kernels take whole groups, and at least two vectors so that each activation serves twice.
  static constexpr int kPanelVectors = greater(kGroupVectors, 2);
  static constexpr Index kPanelCols = Index{kPanelVectors} * kLanes;

  template <class V>
  TILEGEMM_INLINE static Floats to_floats(V integers) {
    return __builtin_convertvector(bits_as<Integers>(integers), Floats);
  }
};

// Where a panel of weights starts, at the start of a block.
struct WeightPanel {
  const std::byte* block;
  Index group_gap;  // To its second group, if it has room for one. Zero where there is none.
};

// An array with `Entry::of<Format>` for each format.
template <class Entry>
inline constexpr auto kByFormat = []<int... Formats>(std::integer_sequence<int, Formats...>) {
  return std::array{Entry::template of<Formats>()...};
}(std::make_integer_sequence<int, kBlockFormatCount>{});

template <class Isa, int Format, int Vectors = WeightLanes<Isa>::kPanelVectors>
class StepReader : public WeightLanes<Isa> {
  using Lanes = WeightLanes<Isa>;
  using Floats = Lanes::Floats;
  using Integers = Lanes::Integers;
  using Words = Lanes::Words;
  using Bytes = Lanes::Bytes;
  static constexpr int kGroups = Vectors / Lanes::kGroupVectors;

 public:
  static constexpr BlockFormat kFormat = kBlockFormats[Format];
  static constexpr int kRuns = kStepLength / kFormat.run;
  static constexpr int kRunQuads = kFormat.run / 4;
  static constexpr bool kHasOffsets = kFormat.has_offsets();

  TILEGEMM_INLINE explicit StepReader(const WeightPanel& panel, Index skipped = 0)
      : header_(panel.block),
        codes_(panel.block + (kFormat.header_words() + skipped * kFormat.bits()) * kLineBytes),
        second_group_(panel.block + panel.group_gap),
        gap_(panel.group_gap),
        step_(skipped) {
    if (skipped != 0) read_shared_scales();
  }

  // Calls `body()` at each of the next `steps` steps. Lines are asked for `Ahead` bytes early.
  template <Index Ahead, class Body>
  TILEGEMM_INLINE void for_each_step(Index steps, const Body& body) {
    for (; steps > 0; --steps) {
      // What follows a panel's first group is its second, which is being read already.
      const Index ahead = Ahead + (kGroups > 1 && codes_ + Ahead >= second_group_ ? gap_ : 0);
      if (step_ == 0) {
        read_shared_scales();
        prefetch<kFormat.header_words()>(header_ + ahead);
      }
      prefetch<kFormat.bits()>(codes_ + ahead);
      body();
      codes_ += kFormat.bits() * kLineBytes;
      if (++step_ == kFormat.block_steps()) {
        step_ = 0;
        header_ = codes_;
        codes_ += kFormat.header_words() * kLineBytes;
      }
    }
  }

  // Four neighbours in each lane, as bytes: their values plus `Bias`.
  template <int Quad, int Bias>
  [[nodiscard]] TILEGEMM_INLINE Words quad(int vector) const {
    Words codes = plane<Quad, 0, kFormat.low.width>(vector);
    if constexpr (kFormat.high.width != 0) {
      codes |= plane<Quad, kFormat.low.width, kFormat.high.width>(vector);
    }
    if constexpr (kFormat.has_table()) {
      constexpr Bytes kTable = []<int... I>(std::integer_sequence<int, I...>) {
        return Bytes{static_cast<std::uint8_t>(kFormat.table[I % 16] + Bias)...};
      }(std::make_integer_sequence<int, Lanes::kVectorSize>{});
      return bits_as<Words>(Isa::look_up_bytes(kTable, bits_as<Bytes>(codes)));
    } else {
      return bits_as<Words>(bits_as<Bytes>(codes) + static_cast<std::uint8_t>(Bias - kFormat.zero));
    }
  }

  [[nodiscard]] TILEGEMM_INLINE Floats scale(int run, int vector) const {
    if constexpr (kFormat.has_factors()) {
      return shared_scales_[vector] * factor(run, 0, vector);
    } else {
      return header_float(step_ * kFormat.scales.width / 8, vector);
    }
  }

  [[nodiscard]] TILEGEMM_INLINE Floats offset(int run, int vector) const {
    if constexpr (kFormat.has_factors()) {
      return shared_offsets_[vector] * factor(run, 1, vector);
    } else {
      return header_float(2, vector);
    }
  }

  // Calls `use(quad, byte, values)` for each place of a run. A value is converted in some byte of
  // its word, which spares a shift, so it must still be multiplied by `kUndoLift[byte]`.
  template <int Run, class Use>
  TILEGEMM_INLINE void for_each_lifted_value(int vector, const Use& use) const {
    unroll<kRunQuads>(TILEGEMM_UNROLLED(q) {
      const Words bytes = quad<Run * kRunQuads + q, 0>(vector);
      unroll<4>(TILEGEMM_UNROLLED(byte) {
        use(Run * kRunQuads + q, byte,
            Lanes::to_floats(kIsSigned ? Isa::template byte_on_top<byte()>(bytes)
                                       : bytes & 0xFFU << 8 * byte));
      });
    });
  }
  static constexpr bool kIsSigned = kFormat.zero != 0;
  static constexpr float kUndoLift[]{kIsSigned ? 0x1p-24F : 1, kIsSigned ? 0x1p-24F : 0x1p-8F,
                                     kIsSigned ? 0x1p-24F : 0x1p-16F, 0x1p-24F};

  // The same with the weights themselves.
  template <int Run, class Use>
  TILEGEMM_INLINE void for_each_weight_of_run(int vector, const Use& use) const {
    // Only float16 leaves room to undo the lift in the scale.
    constexpr bool kLowersScale = kFormat.scales.width == 16;
    const Floats factor = scale(Run, vector);
    const Floats term = kHasOffsets ? offset(Run, vector) : Floats{};
    for_each_lifted_value<Run>(
        vector, [&](int q, auto byte, Floats values) __attribute__((always_inline)) {
          const Floats lowered = factor * (kLowersScale ? kUndoLift[byte] : 1);
          if constexpr (!kLowersScale) values *= kUndoLift[byte];
          // A value times a scale is exact, so fusing changes nothing.
          use(q, byte, kHasOffsets ? Isa::multiply_add(values, lowered, term) : values * lowered);
        });
  }

  template <class Use>
  TILEGEMM_INLINE void for_each_weight(int vector, const Use& use) const {
    unroll<kRuns>(TILEGEMM_UNROLLED(run) { for_each_weight_of_run<run()>(vector, use); });
  }

  // A scale or an offset of the block, before any factor.
  [[nodiscard]] TILEGEMM_INLINE Floats header_float(Index byte, int vector) const {
    const Words words = words_at(header_ + byte, vector);
    if constexpr (kFormat.scales.width == 32) {
      return bits_as<Floats>(words);
    } else if constexpr (kFormat.scales.width == 16) {
      return Isa::template widen_low_float16<Floats>(words);
    } else {
      // 2^(exponent - 128), of which the first two are subnormal.
      const auto exponent = bits_as<Integers>(words & 0xFF);
      const auto normal = bits_as<Integers>(bits_as<Words>(exponent - 1) << 23);
      const Integers subnormal = (exponent + 1) << 21;
      return bits_as<Floats>(normal > subnormal ? normal : subnormal);
    }
  }

 private:
  // An address within a word brings the bytes from there to the bottom of each lane.
  [[nodiscard]] TILEGEMM_INLINE Words words_at(const std::byte* line, int vector) const {
    return load<Words>(line + vector % Lanes::kGroupVectors * Lanes::kVectorSize +
                       vector / Lanes::kGroupVectors * gap_);
  }

  // The plane of bits from number `First` on, moved to those bits of each byte.
  template <int Quad, int First, int Width>
  [[nodiscard]] TILEGEMM_INLINE Words plane(int vector) const {
    constexpr int kShift = Quad / Width * Width - First;
    constexpr std::uint32_t kMask = (((1U << Width) - 1) << First) * 0x01010101;
    const Words words = words_at(codes_ + (First + Quad % Width) * kLineBytes, vector);
    return words >> greater(kShift, 0) << greater(-kShift, 0) & kMask;
  }

  [[nodiscard]] TILEGEMM_INLINE Floats factor(int run, int is_offset, int vector) const {
    constexpr std::size_t kBits = kFormat.factor_bits();
    const std::size_t byte =
        (step_ * kRuns + run) * ((kHasOffsets ? 2 : 1) * kBits / 8) + is_offset * kBits / 8;
    const Words words = words_at(header_ + (1 + byte / 4) * kLineBytes + byte % 4, vector);
    return Lanes::to_floats((words >> (is_offset * kBits % 8) & ((1U << kBits) - 1)) -
                            kFormat.factor_zero);
  }

  TILEGEMM_INLINE void read_shared_scales() {
    if constexpr (kFormat.has_factors()) {
      unroll<Vectors>(TILEGEMM_UNROLLED(v) {
        shared_scales_[v] = header_float(0, v);
        if constexpr (kHasOffsets) shared_offsets_[v] = header_float(2, v);
      });
    }
  }

  template <int Lines>
  TILEGEMM_INLINE void prefetch(const std::byte* first) const {
    unroll<kGroups * Lines>(TILEGEMM_UNROLLED(i) {
      __builtin_prefetch(first + i % Lines * kLineBytes + i / Lines * gap_);
    });
  }

  const std::byte* header_;
  const std::byte* codes_;
  const std::byte* second_group_;
  Index gap_;
  Index step_;  // In the block.
  Floats shared_scales_[Vectors]{};
  Floats shared_offsets_[Vectors]{};
};

// How far ahead of itself a reader of weights asks memory for them.
inline constexpr Index kWeightsAhead = 2 * kKiB;

}  // namespace tilegemm::cpu
