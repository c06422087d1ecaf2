// The contract between the driver, which is compiled once, and each instruction set's code.
#pragma once

#include <array>
#include <cstdint>

#include "core/problem.hpp"

namespace tilegemm::cpu {

// What one vector lane of an operand holds. The grouped formats put neighbours along K in one
// 32-bit lane, for instructions that multiply the group and add it up.
//
// The Q8 formats multiply Q8_0 weights by activations rounded the same way: integers within each
// block of 32, scaled and summed in float32.
enum class Format : std::uint8_t { F32, F64, I32, I64, I16x2, I8x4, BF16x2, Q8x2, Q8x4 };
inline constexpr int kFormatCount = 9;

constexpr bool is_scaled(Format format) { return format >= Format::Q8x2; }

// Whether the kernels heed `Block::ahead`.
constexpr bool can_look_ahead(Format format) { return format <= Format::F64; }

// How a float32 kernel takes the operand that it streams, which is `b` for an outer product and
// `a` for a dot product. All but `Plain` widen it in registers, so that it need not be packed.
enum class Reader : std::uint8_t { Plain, F16, BF16, Q8 };
inline constexpr int kReaderCount = 4;

struct FormatInfo {
  const char* name;
  DType element;
  Index group;
  Index lane_size;
};

inline constexpr std::array<FormatInfo, kFormatCount> kFormats{{
    {"f32", DType::F32, 1, 4},
    {"f64", DType::F64, 1, 8},
    {"i32", DType::I32, 1, 4},
    {"i64", DType::I64, 1, 8},
    {"i16x2", DType::I16, 2, 4},
    {"i8x4", DType::I8, 4, 4},
    {"bf16x2", DType::BF16, 2, 4},
    {"q8x2", DType::I16, 2, 4},
    {"q8x4", DType::I8, 4, 4},
}};

// Panels of `b`, as deep as the block's, that will soon be read from memory. Fetching them is
// spread over `rows` rows of `a`, of which the block's first is number `first_row`.
struct Lookahead {
  const std::byte* panels;  // Null if there are none.
  Index stride;
  Index panel_stride;
  Index first_row;
  Index rows;
};

// sums = addend + a b, with all sizes in lanes and all strides in bytes. Nothing need be aligned,
// and nothing outside the block is read or written.
//
// A row of `a` is contiguous along K. For `Kernel::outer`, `b` is a series of panels of
// `tile_cols` columns, each row of a panel contiguous. For `Kernel::dot`, a column of `b` is
// contiguous along K. Every sum starts at zero and takes its terms in the same order; `addend`, if
// not null, comes last.
//
// I8x4 multiplies unsigned `a` by signed `b`. Lane `depth` of each row of `a` and column of `b`
// holds a 32-bit correction that is added to the sums (see packing.cpp).
//
// Where `a` is Q8_0, `a_scales` has each row's scales as float32. In the Q8 formats, a panel of `b`
// has for each block a row of starting sums, the rows of values, and a row of scales.
struct Block {
  Index rows;
  Index cols;
  Index depth;
  const std::byte* a;
  Index a_stride;
  const std::byte* b;
  Index b_stride;
  Index b_panel_stride;
  const std::byte* addend;
  Index addend_stride;
  std::byte* sums;
  Index sums_stride;
  const std::byte* a_scales;
  Index a_scales_stride;
  Lookahead ahead;
  bool prefetches_sums;  // A hint to ask for their cache lines before multiplying.
};

using Multiply = void (*)(const Block&);

// Moves 8-bit values into the range that I8x4 takes and writes their corrections.
struct Rebias {
  std::byte* data;
  Index lines;  // Rows of `a`, or columns of `b`.
  Index line_stride;
  Index depth;
  Index depth_stride;
  bool flip;            // Toggle each value's top bit.
  bool is_signed;       // Of the values once flipped.
  std::int32_t factor;  // correction = factor * (sum of the line) + constant
  std::int32_t constant;
};

struct Kernel {
  Format format;
  Index vector_lanes;
  Index tile_rows;
  Index tile_cols;
  // Above 1 for matrix units. They take only packed operands, padded along K to a multiple of this
  // many lanes, and may read whole tiles past the last row and column.
  Index depth_step;
  Index lanes_per_cycle;                     // Multiply-adds, roughly: it only ranks plans.
  std::array<Multiply, kReaderCount> outer;  // Null for a reader that the kernel lacks.
  std::array<Multiply, kReaderCount> dot;
  void (*rebias)(const Rebias&);  // Set for I8x4 and Q8x4.
  // Set for the Q8 formats. Turns 32 float32 rows of a whole panel into one block of it.
  void (*quantise_block)(const std::byte* from, std::byte* to);

  [[nodiscard]] const FormatInfo& info() const { return kFormats[static_cast<int>(format)]; }
};

// Work on `rows` runs of `cols` contiguous elements.
struct RowSpan {
  const std::byte* from;
  Index from_stride;
  std::byte* to;
  Index to_stride;
  Index rows;
  Index cols;
};

using RowFunction = void (*)(const RowSpan&);

// Arithmetic on `count` contiguous values of one accumulator type.
struct SumFunctions {
  void (*scale)(std::byte* sums, Index count, const Scalar& factor);
  void (*add)(std::byte* sums, Index count, const std::byte* terms, const Scalar& factor);
  void (*activate)(std::byte* sums, Index count, Activation activation);
};

// The least side of a square that is transposed in registers.
inline constexpr Index kSmallestSquare = 4;

// Fewer lines suit the transposer only if their elements are wide and lie in groups, end to end.
constexpr bool suits_transposer(Index lines, Index element_size, Index group_stride) {
  return lines >= kSmallestSquare ||
         (lines > 1 && element_size >= 4 && group_stride == lines * element_size);
}

// Everything but the products that is worth compiling for each instruction set.
struct VectorFunctions {
  RowFunction (*converter)(DType from, DType to);
  // Element (row, col) of `from` becomes element (col, row) of `to`.
  RowFunction (*transposer)(Index element_size);
  // Each row of `to` takes its 32-bit lanes from the next 4 / element_size rows of `from`.
  RowFunction (*interleaver)(Index element_size);
  // A complex row (x, y) becomes the real rows (x, y) and (-y, x), each `to_stride` from the last.
  RowFunction (*complex_expander)(DType type);
  // From Q8_0 rows, which may start and end within a block, to float32.
  void (*dequantise)(const RowSpan& span, const Scales& scales);
  // From whole blocks of float32 to Q8_0, with float32 scales. A scale is NaN if its block is not
  // finite. Blocks too small for GGUF's rounding become zeros, unless they are to be kept.
  void (*quantise)(const std::byte* from, Index blocks, std::byte* values, std::byte* scales,
                   bool keeps_tiny_blocks);
  // The exponent field of the smallest bfloat16 that is not zero, or 255. `cols` counts pairs.
  int (*least_exponent)(const RowSpan& span);
  const SumFunctions& (*sum_functions)(DType accumulator);
  // Runs `steps` rounds of independent float32 multiply-adds and returns how many it did.
  Index (*spin_multiply_adds)(Index steps);
  // Reads a multiple of 1 KiB as fast as it can, and returns `bytes`.
  Index (*read_memory)(const std::byte* data, Index bytes);
};

// What one file in arch/ provides. An extension leaves null whatever it does not improve.
struct KernelSet {
  std::array<const Kernel*, kFormatCount> kernels;
  const VectorFunctions* functions;
};

}  // namespace tilegemm::cpu
