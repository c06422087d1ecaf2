// The contract between a kernel and the planner and driver, which know no kernel by name.
//
// A kernel says which problems it accepts. It has one or more loops that multiply, and each loop
// names the packers that lay its operands out. The driver cuts a problem up, and then only calls
// packers and loops. `check_contract` asserts what follows in builds without NDEBUG.
#pragma once

#include <span>

#include "cpu/vectors/functions.hpp"

namespace tilegemm::cpu {

// A piece of `a` or `b`, as a loop reads it. Strides count bytes, and nothing need be aligned.
//
// A lane is the 32 or 64 bits that one place in a vector holds: one element, or a group of
// neighbours along K. Operands come in two layouts.
//   Lines:  each row of `a` or column of `b` is contiguous along K, `stride` from the last.
//   Panels: `b` is cut into `tile_cols` columns at a time, `panel_stride` apart. In a panel, each
//           step along K is a contiguous row of lanes, `stride` from the last.
// A kernel for quantised weights takes them as `b`, in their own layout. Then `data` is a block of
// the first column's group, and groups are `panel_stride` apart.
struct Operand {
  const std::byte* data;
  Index stride;
  Index panel_stride;  // For the `strided` loop, the step along K in a line.
  DType format;        // For quantised weights. So is the next.
  int first_lane;      // The first column's place in its group.
};

// Panels of `b`, as deep as the call's, that will soon be read from memory. Fetching them is spread
// over `rows` rows of `a`, of which the call's first is number `first_row`.
struct Lookahead {
  const std::byte* panels;  // Null if there are none.
  Index stride;
  Index panel_stride;
  Index first_row;
  Index rows;
};

inline constexpr Index kNoDiagonal = Index{1} << 60;

// sums = addend + a b. `cols` counts lanes, two for each complex sum, and `depth` counts steps: an
// element, or a group of them. A loop must keep to these rules:
//  - Every sum starts at zero and takes its terms in the same order, wherever it lies in the call.
//    `addend` comes last. It may be null, or be `sums` itself.
//  - It touches nothing outside these sizes, except in buffers that its own packers filled.
//  - It takes any depth from zero to kMaxChunkDepth elements.
struct KernelCall {
  Index rows;
  Index cols;
  Index depth;
  Operand a;
  Operand b;
  const std::byte* addend;
  Index addend_stride;
  std::byte* sums;
  Index sums_stride;
  bool conjugates_a;
  bool conjugates_b;
  // The rest are hints.
  Lookahead ahead;       // For kernels that `looks_ahead`.
  bool prefetches_sums;  // Ask for their cache lines before multiplying.
  bool is_lone_tile;     // It is all of the result, and tiny: its terms may come in another order.
  // Sums whose row is past their column, in elements, by more than this need not be written.
  Index diagonal = kNoDiagonal;

  // How many rows have sums that are wanted in the columns before `end`.
  [[nodiscard]] TILEGEMM_INLINE Index rows_before(Index end) const {
    return lesser(rows, end + diagonal);
  }
};
inline constexpr Index kMaxChunkDepth = 4096;
// The most rows in a call of a kernel that reads quantised weights where they lie.
inline constexpr Index kMostPanelRows = 192;
// It unpacks them this many steps at a time, which is whole blocks in every format.
inline constexpr Index kPieceSteps = 8;
inline constexpr Index kPieceDepth = kPieceSteps * kStepLength;

// The rows of the next tile. Two middling tiles keep the multipliers busier than a full one and a
// sliver.
TILEGEMM_INLINE constexpr Index tile_height(Index rows_left, Index most) {
  return rows_left > most && rows_left < 2 * most ? (rows_left + 1) / 2 : lesser(rows_left, most);
}

// The same small product for many items of a batch, which lie side by side in the lanes. Element
// (row, col) of a matrix is a run of `bytes`, which is a multiple of kRunVectors vectors.
struct AcrossCall {
  Index m;
  Index n;
  Index k;
  Index bytes;
  Matrix a;
  Matrix b;
  Matrix sums;
  bool conjugates_a;
  bool conjugates_b;

  static constexpr int kRunVectors = 4;
};

struct Kernel;

// `lines` rows of `a` or columns of `b`, each `depth` elements long, to be laid out in `buffer`.
struct PackJob {
  const Problem& problem;
  const Kernel& kernel;
  Role role;
  Matrix operand;  // `a` or the transpose of `b`.
  Index first_line;
  Index first_step;
  Index lines;
  Index depth;
  std::byte* buffer;  // On a cache line.

  // Finds an element, in whichever panel a packed operand has it.
  [[nodiscard]] Matrix at(Index line, Index step) const;
};

struct Packer {
  Index (*bytes)(const Kernel& kernel, Index lines, Index depth);  // Of the buffer.
  Operand (*pack)(const PackJob& job);
};

// A set of types, with a bit for each.
using TypeSet = std::uint64_t;
inline constexpr TypeSet kAnyType = ~TypeSet{0};
template <class... Types>
constexpr TypeSet set_of(Types... types) {
  return ((TypeSet{1} << static_cast<int>(types)) | ...);
}
inline constexpr TypeSet kBytes = set_of(DType::Bool, DType::U8, DType::I8, DType::U4, DType::I4);
inline constexpr TypeSet kWeightTypes = kAnyType << kFirstBlockFormat;
inline constexpr TypeSet kComplexTypes = set_of(DType::C64, DType::C128);

// How a loop gets one operand.
struct Input {
  const Packer* packer;        // Null if the loop is only for the types below.
  TypeSet unpacked_types = 0;  // It can read these where they lie, if they are contiguous.
};

struct Loop {
  void (*multiply)(const KernelCall&);
  Input a;
  Input b;
};

struct Accepts {
  TypeSet a = kAnyType;
  TypeSet b = kAnyType;
  Index least_side = 0;  // Of M and N.
  Index least_depth = 0;
  // With few rows, a later kernel would be done with `b` before this one had repacked it.
  bool needs_rows_to_repack = false;
  bool is_shortcut = false;  // It rounds, so it runs only if that is allowed.
  Index least_rows = 0;
  Index most_rows = kMostWeightRows;  // These two count only if it is for weights.

  // Whether it is only for quantised weights as `b`, with their blocks along K.
  [[nodiscard]] constexpr bool is_for_weights() const { return (b & ~kWeightTypes) == 0; }
};

struct Kernel {
  const char* name;
  Accepts accepts;
  DType element;    // What its packers convert to. A complex one takes two lanes.
  bool has_real_a;  // Though `element` is complex.
  DType sum;        // It serves problems whose chunks of K are summed in this type.
  Index group;      // Elements in a lane.
  Index vector_lanes;
  Index tile_rows;
  Index tile_cols;
  Index depth_step;       // Operands are padded along K to a multiple of this many lanes.
  Index lanes_per_cycle;  // Multiply-adds, roughly: it only ranks plans.
  bool looks_ahead;
  bool flushes_subnormals;  // RangeGuard watches for the values that this would spoil.
  // In `outer` loops, vectors run along N and `b` is in panels. In `dot` loops they run along K and
  // `b` is in lines. The first of each kind takes all that the kernel accepts. Any others widen
  // some type as they read it, to spare packing the operand that they stream: `b`, or `a`.
  std::span<const Loop> outer;
  std::span<const Loop> dot;
  // These two may be null. `strided` is a `dot` loop that reads lines with any step, one element at
  // a time, for products that would do too little with a packed copy.
  const Loop* strided;
  void (*across)(const AcrossCall&);

  [[nodiscard]] TILEGEMM_INLINE DType element_of(Role role) const {
    return role == kA && has_real_a ? real_type(element) : element;
  }
  // The columns of `b` in a tile. Each complex one takes two of `tile_cols`.
  [[nodiscard]] TILEGEMM_INLINE Index panel_width() const {
    return is_complex(sum) ? tile_cols / 2 : tile_cols;
  }
  [[nodiscard]] TILEGEMM_INLINE Index lane_size() const { return size_of(real_type(sum)); }
  [[nodiscard]] TILEGEMM_INLINE Index steps_for(Index depth) const {
    return group == 1 ? depth : round_up(ceil_div(depth, group), depth_step);
  }
};

// What one file in arch/ provides. Of the kernels that accept a problem, the first is used.
struct KernelSet {
  std::span<const Kernel> kernels;
  const VectorFunctions* functions = nullptr;  // Null to keep those of the set that it extends.
};

}  // namespace tilegemm::cpu
