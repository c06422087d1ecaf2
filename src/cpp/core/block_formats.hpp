// The formats of quantised weights, and the one layout in which every back end holds them all.
//
// A weight is `scale * value + offset`. Its value is a code of a few bits less the format's `zero`,
// or the entry of a table that the code picks. A run of 16 or 32 weights shares a scale and an
// offset. In some formats each is the product of a float16, which 256 weights share, and a small
// integer factor.
//
// Our layout makes each row of weights a sequence of 32-bit words, block after block:
//  - One word of scales: a scale and an offset, or else as many scales as fit, one for each step.
//  - Any factors, in the order of their runs. An offset's factor follows its scale's.
//  - The codes, 32 weights to a step. A row's last block stops after the last step that it needs.
//
// A step is a plane of the codes' low bits, and perhaps one of their high bits. A plane of `width`
// bits takes `width` words. The four weights of quad q are in the four bytes of word q % width,
// from bit q / width * width. So a shift and a mask give four neighbours as bytes.
//
// Sixteen rows make a group, whose words are interleaved: a line of 64 bytes has the same word of
// each. A vector then holds several rows, and needs no sum across its lanes.
#pragma once

#include <array>
#include <cstdint>

#include "core/index.hpp"

namespace tilegemm {

inline constexpr Index kGroupRows = 16;
inline constexpr Index kLineBytes = 4 * kGroupRows;
inline constexpr Index kStepLength = 32;
inline constexpr int kStepQuads = kStepLength / 4;

// Where a block of GGUF keeps a list of numbers, each `width` bits. From byte `start`, they fill
// the lowest bits of `span` bytes, then the next bits of those, and so on; and then the next
// `span`.
struct BitList {
  int start = 0;
  int width = 0;  // Zero if there is no such list.
  int span = 1;
};

struct BlockFormat {
  const char* name;
  int gguf_bytes;  // Of a block in a file, which has 32 weights, or 256 if it has factors.
  BitList low;     // The codes' low bits, and any high ones.
  BitList high;
  int zero = 0;  // With a table: what makes every entry positive.
  bool has_signed_codes = false;
  std::array<std::int8_t, 16> table{};  // All zero if there is none.
  BitList scales{0, 16};  // Of 8 bits, a power of two; of 16, a float16; of 32, a float32.
  BitList offsets;
  int run = 32;
  BitList low_factors;
  BitList high_factors;
  int factor_zero = 0;
  bool has_signed_factors = false;
  bool has_split_factors = false;  // Six bits each, in the pattern of Q4_K.

  [[nodiscard]] TILEGEMM_INLINE constexpr int bits() const { return low.width + high.width; }
  [[nodiscard]] TILEGEMM_INLINE constexpr bool has_table() const { return table.back() != 0; }
  [[nodiscard]] TILEGEMM_INLINE constexpr bool has_offsets() const { return offsets.width != 0; }
  [[nodiscard]] TILEGEMM_INLINE constexpr bool has_factors() const {
    return low_factors.width != 0;
  }
  [[nodiscard]] TILEGEMM_INLINE constexpr Index gguf_length() const {
    return has_factors() ? 256 : 32;
  }
  [[nodiscard]] TILEGEMM_INLINE constexpr bool can_be_encoded() const {
    return !has_factors() && !has_table();
  }

  // The rest are about our layout.
  [[nodiscard]] TILEGEMM_INLINE constexpr int factor_bits() const {
    return high_factors.width != 0 ? 8 : low_factors.width;
  }
  [[nodiscard]] TILEGEMM_INLINE constexpr int factor_count() const {
    return has_factors() ? 256 / run * (has_offsets() ? 2 : 1) : 0;
  }
  [[nodiscard]] TILEGEMM_INLINE constexpr Index block_steps() const {
    return has_factors() ? 8 : 32 / (scales.width + offsets.width);
  }
  [[nodiscard]] TILEGEMM_INLINE constexpr Index block_length() const {
    return block_steps() * kStepLength;
  }
  [[nodiscard]] TILEGEMM_INLINE constexpr Index header_words() const {
    return 1 + factor_count() * factor_bits() / 32;
  }
  [[nodiscard]] TILEGEMM_INLINE constexpr Index block_words() const {
    return header_words() + block_steps() * bits();
  }
  [[nodiscard]] TILEGEMM_INLINE constexpr Index words_for(Index weights) const {
    return ceil_div(weights, block_length()) * header_words() +
           ceil_div(weights, kStepLength) * bits();
  }
};

inline constexpr std::array<std::int8_t, 16> kIq4Values{-127, -104, -83, -65, -49, -35, -22, -10,
                                                        1,    13,   25,  38,  53,  69,  89,  113};
// Twice the values of a 4-bit float. Its scale is halved to match.
inline constexpr std::array<std::int8_t, 16> kFloat4Values{0, 1,  2,  3,  4,  6,  8,  12,
                                                           0, -1, -2, -3, -4, -6, -8, -12};

// clang-format off
inline constexpr BlockFormat kBlockFormats[]{
    {.name = "Q4_0", .gguf_bytes = 18, .low{2, 4, 16}, .zero = 8},
    {.name = "Q4_1", .gguf_bytes = 20, .low{4, 4, 16}, .offsets{2, 16}},
    {.name = "Q5_0", .gguf_bytes = 22, .low{6, 4, 16}, .high{2, 1}, .zero = 16},
    {.name = "Q5_1", .gguf_bytes = 24, .low{8, 4, 16}, .high{4, 1}, .offsets{2, 16}},
    {.name = "Q8_0", .gguf_bytes = 34, .low{2, 8}, .zero = 128, .has_signed_codes = true},
    {.name = "Q2_K", .gguf_bytes = 84, .low{16, 2, 32},
     .scales{80, 16}, .offsets{82, 16}, .run = 16, .low_factors{0, 4}},
    {.name = "Q3_K", .gguf_bytes = 110, .low{32, 2, 32}, .high{0, 1, 32}, .zero = 4,
     .scales{108, 16}, .run = 16, .low_factors{96, 4, 8}, .high_factors{104, 2, 4},
     .factor_zero = 32},
    {.name = "Q4_K", .gguf_bytes = 144, .low{16, 4, 32},
     .offsets{2, 16}, .low_factors{4, 4}, .high_factors{4, 2}, .has_split_factors = true},
    {.name = "Q5_K", .gguf_bytes = 176, .low{48, 4, 32}, .high{16, 1, 32},
     .offsets{2, 16}, .low_factors{4, 4}, .high_factors{4, 2}, .has_split_factors = true},
    {.name = "Q6_K", .gguf_bytes = 210, .low{0, 4, 64}, .high{128, 2, 32}, .zero = 32,
     .scales{208, 16}, .run = 16, .low_factors{192, 8}, .factor_zero = 128,
     .has_signed_factors = true},
    {.name = "IQ4_NL", .gguf_bytes = 18, .low{2, 4, 16}, .zero = 128, .table = kIq4Values},
    {.name = "IQ4_XS", .gguf_bytes = 136, .low{8, 4, 16}, .zero = 128, .table = kIq4Values,
     .low_factors{4, 4}, .high_factors{2, 2}, .factor_zero = 32},
    {.name = "MXFP4", .gguf_bytes = 17, .low{1, 4, 16}, .zero = 12, .table = kFloat4Values,
     .scales{0, 8}},
    // With float32 scales, which GGUF does not have.
    {.name = "Q8_0", .gguf_bytes = 36, .low{4, 8}, .zero = 128, .has_signed_codes = true,
     .scales{0, 32}},
};
// clang-format on
inline constexpr int kBlockFormatCount = std::size(kBlockFormats);

// The address of a quantised weight is its row times this, plus its place in the row. So strides,
// transposes and batches work as for any array.
inline constexpr Index kRowPitch = Index{1} << 32;
inline constexpr Index kMostWeightRows = Index{1} << 30;

// Where the rows of quantised weights lie.
struct WeightRows {
  Index start = 0;  // Of the first group: on the host, or in the device's memory.
  Index row_words = 0;
  // Whether some scale is so large that its product with a block's integer sum could overflow.
  bool has_huge_scales = false;

  [[nodiscard]] TILEGEMM_INLINE Index group_bytes() const { return row_words * kLineBytes; }

  // The first word of the block that holds a weight. The row's next word is a line further on.
  [[nodiscard]] TILEGEMM_INLINE Index block_of(const BlockFormat& format, Index address) const {
    const Index row = address / kRowPitch;
    const Index block = address % kRowPitch / format.block_length();
    return start + row / kGroupRows * group_bytes() + block * format.block_words() * kLineBytes +
           row % kGroupRows * 4;
  }
};

}  // namespace tilegemm
