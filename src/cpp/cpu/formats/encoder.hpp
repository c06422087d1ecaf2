// From float32 to the formats that have no factors and no table, with the roundings of GGUF.
#pragma once

#include "cpu/formats/byte_rounding.hpp"
#include "cpu/vectors/convert.hpp"

namespace tilegemm::cpu {

template <class Isa, int Format>
class Encoder {
  using Lanes = WeightLanes<Isa>;
  using Floats = Lanes::Floats;
  using Integers = Lanes::Integers;
  using Words = Lanes::Words;
  using Rounding = ByteRounding<Isa>;
  static constexpr BlockFormat kFormat = kBlockFormats[Format];
  static constexpr int kLargestCode = (1 << kFormat.bits()) - 1;

 public:
  static void encode(const std::byte* floats, Index steps, std::byte* block) {
    std::memset(block, 0, kFormat.words_for(steps * kStepLength) * kLineBytes);
    for (Index step = 0; step < steps; ++step, floats += kStepLength * kLineBytes) {
      std::byte* header = block + step / kFormat.block_steps() * kFormat.block_words() * kLineBytes;
      for (Index lane = 0; lane < kLineBytes; lane += Lanes::kVectorSize) {
        Encoder(floats + lane, header + lane, step % kFormat.block_steps()).encode_step();
      }
    }
  }

 private:
  TILEGEMM_INLINE Encoder(const std::byte* floats, std::byte* header, Index step)
      : floats_(floats), header_(header), step_(step) {}

  TILEGEMM_INLINE void encode_step() const {
    Integers largest{};
    Floats extreme = weight(0);  // The first that has the largest magnitude, with its sign.
    Floats least = extreme;
    Floats most = extreme;
    for (Index k = 0; k < kStepLength; ++k) {
      const Integers larger = Rounding::larger_magnitude(largest, weight(k));
      extreme = larger > largest ? weight(k) : extreme;
      largest = larger;
      least = weight(k) < least ? weight(k) : least;
      most = weight(k) > most ? weight(k) : most;
    }
    if constexpr (kFormat.bits() == 8) {
      const auto round = Rounding::up_to(largest, kFormat.scales.width == 32);
      write_float(round.scale, step_);
      write_codes([&](Floats value) { return round(value) + kFormat.zero; });
    } else {
      Floats scale = kFormat.has_offsets() ? (most - least) / static_cast<float>(kLargestCode)
                                           : extreme / static_cast<float>(-kFormat.zero);
      scale = largest >= Rounding::kInfinityBits ? splat<Floats>(Rounding::kNan) : scale;
      write_float(scale, step_);
      if constexpr (kFormat.has_offsets()) write_float(least, 1);
      const Floats origin = kFormat.has_offsets() ? least : Floats{};
      const Floats reciprocal = scale == 0 ? Floats{} : 1 / scale;
      write_codes([&](Floats value) {
        const Floats place = (value - origin) * reciprocal + (kFormat.zero + 0.5F);
        // A scale that is too small to have a reciprocal leaves zeros.
        const auto is_finite = (place > 0) & (place < Rounding::kInfinity);
        const auto code = __builtin_convertvector(is_finite ? place : Floats{}, Integers);
        return code > kLargestCode ? splat<Integers>(kLargestCode) : code;
      });
    }
  }

  [[nodiscard]] TILEGEMM_INLINE Floats weight(Index k) const {
    return load<Floats>(floats_ + k * kLineBytes);
  }

  TILEGEMM_INLINE void add_bits(Index word, Words bits) const {
    store(header_ + word * kLineBytes, load<Words>(header_ + word * kLineBytes) | bits);
  }

  // `place` counts floats in the block's first word.
  TILEGEMM_INLINE void write_float(Floats values, Index place) const {
    auto bits = bits_as<Words>(values);
    if constexpr (kFormat.scales.width == 16) {
      for (int i = 0; i < Lanes::kLanes; ++i) bits[i] = Converter<Isa>::to_float16(values[i]);
    }
    add_bits(0, bits << (place * kFormat.scales.width));
  }

  template <class ToCode>
  TILEGEMM_INLINE void write_codes(const ToCode& to_code) const {
    const Index first_word = kFormat.header_words() + step_ * kFormat.bits();
    for (int quad = 0; quad < kStepQuads; ++quad) {
      Words bytes{};
      unroll<4>(TILEGEMM_UNROLLED(byte) {
        bytes |= bits_as<Words>(to_code(weight(4 * quad + byte))) << (8 * byte);
      });
      const auto write_plane = [&](int first, int width) __attribute__((always_inline)) {
        const Words plane = bytes >> first & ((1U << width) - 1) * 0x01010101;
        add_bits(first_word + first + quad % width, plane << (quad / width * width));
      };
      write_plane(0, kFormat.low.width);
      if constexpr (kFormat.high.width != 0) write_plane(kFormat.low.width, kFormat.high.width);
    }
  }

  const std::byte* floats_;
  std::byte* header_;
  Index step_;  // In the block.
};

}  // namespace tilegemm::cpu
