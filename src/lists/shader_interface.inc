// What the host tells every shader. It is read as both C++ and GLSL.

// The specialisation constants: a number, a type, a name and a default. Number 0 is THREADS, the
// size of a workgroup. Those of the matrices are in the order of their roles.
#define SHADER_CONSTANTS(ROW)                                                                     \
  /* A workgroup's tile, and the part of it that one thread or subgroup sums. */                  \
  ROW(1, uint, TILE_M, 32) ROW(2, uint, TILE_N, 32) ROW(3, uint, TILE_K, 16)                      \
  ROW(4, uint, PART_M, 16) ROW(5, uint, PART_N, 16)                                               \
  ROW(6, uint, STAGES, 2)    /* Copies of the tiles in shared memory. */                          \
  ROW(7, uint, K_THREADS, 1) /* Threads or subgroups that divide the K of one part. */            \
  ROW(8, uint, FRAGMENT_M, 16) ROW(9, uint, FRAGMENT_N, 16) ROW(10, uint, FRAGMENT_K, 16)         \
  ROW(11, uint, A_TYPE, ABSENT) ROW(12, uint, B_TYPE, ABSENT) ROW(13, uint, C_TYPE, ABSENT)       \
  ROW(14, uint, BIAS_TYPE, ABSENT) ROW(15, uint, ALPHAS_TYPE, ABSENT)                             \
  ROW(16, uint, GATE_TYPE, ABSENT) ROW(17, uint, OUT_TYPE, ABSENT) ROW(18, uint, ACTIVATION, 0)   \
  /* Whether an operand's neighbouring elements lie along K; whether they have no gaps; and */    \
  /* whether runs of them are also aligned, so that one load or store moves a whole run. */       \
  ROW(19, bool, A_ALONG_K, false) ROW(20, bool, B_ALONG_K, false)                                 \
  ROW(21, bool, A_CONTIGUOUS, false) ROW(22, bool, B_CONTIGUOUS, false)                           \
  ROW(23, bool, A_ALIGNED, false) ROW(24, bool, B_ALIGNED, false)                                 \
  ROW(25, bool, OUT_ALIGNED, false) ROW(26, uint, RUN_LENGTH, 4)                                  \
  /* Whether a dimension is a whole number of tiles, which compiles its bounds checks out. */     \
  ROW(27, bool, M_FITS, false) ROW(28, bool, N_FITS, false) ROW(29, bool, K_FITS, false)          \
  ROW(30, uint, LIMBS, 1) /* The bfloat16 limbs that a staged element is split into. */           \
  /* Columns from one sum of a finished quad to the next. Where one store cannot take a quad, */  \
  /* a tile spreads it out, so that neighbouring threads still write neighbouring elements. */    \
  ROW(31, uint, QUAD_STEP, 1)                                                                     \
  /* Whether the driver's float16 conversions can be trusted not to flush subnormals. */          \
  ROW(32, bool, KEEPS_HALF_SUBNORMALS, false)                                                     \
  ROW(33, bool, CONJUGATES_A, false) ROW(34, bool, CONJUGATES_B, false)                           \
  /* Whether a product skips tiles below the diagonal, and a copy writes only there. */           \
  ROW(35, bool, MIRRORS, false)                                                                   \
  /* The format of quantised weights, as core/block_formats.hpp describes it. */                  \
  ROW(36, uint, LOW_BITS, 8) ROW(37, uint, HIGH_BITS, 0) ROW(38, uint, CODE_ZERO, 0)              \
  ROW(39, uint, SCALE_BITS, 16) ROW(40, uint, SCALE_RUN, 32) ROW(41, bool, HAS_OFFSETS, false)    \
  ROW(42, uint, FACTOR_BITS, 0) ROW(43, uint, FACTOR_ZERO, 0) ROW(44, uint, BLOCK_STEPS, 1)       \
  ROW(45, uint, TABLE_0, 0) ROW(46, uint, TABLE_1, 0) ROW(47, uint, TABLE_2, 0)                   \
  ROW(48, uint, TABLE_3, 0)                                                                       \
  /* Where a matrix unit's lanes hold a fragment, as vulkan/plan/lane_layout.hpp describes it. */ \
  ROW(49, uint, LANE_COLUMNS, 2) ROW(50, uint, LANE_DEPTH, 4)                                     \
  ROW(51, bool, LANES_RUN_ALONG_K, true) ROW(52, bool, PAIRS_TAKE_TURNS, true)                    \
  ROW(53, bool, KNOWS_LANES, false)                                                               \
  ROW(54, bool, ROUNDS_WEIGHTS, false) /* To the element type, for precision="fast". */           \
  ROW(55, bool, TURNS, false) /* Whether a copy reads along the result's columns. */              \
  ROW(56, uint, HEAD_SIZE, 64) ROW(57, uint, VALUE_SIZE, 64) ROW(58, bool, C_ALIGNED, false)      \
  ROW(59, bool, CENTRES, false)     /* Whether a norm subtracts the mean. */                      \
  ROW(60, bool, INTERLEAVED, false) /* Whether RoPE's pairs are neighbours. */ \
  ROW(61, bool, IS_SOFTWARE, false) /* Whether each subgroup is one thread of a CPU. */ \
  /* The sums that a lane holds of a fragment, if `a` is known to be held in the same way. */ \
  ROW(62, uint, LANE_SUMS, 0) \
  ROW(63, uint, GROUP_HEADS, 1) /* The heads of queries that share their keys. */ \
  ROW(64, bool, PACKS_TO_NEAREST, false) /* Whether packHalf2x16 is known to round that way. */ \
  ROW(65, bool, ONLY_STORES, false) /* Whether whole quads of sums go to the result as they are. */ \
  ROW(66, bool, HOLDS_ROW, false) /* Whether the threads of a norm can load a row at once. */ \
  ROW(67, bool, WHOLE_QUADS, false) /* Whether no quad of a row is cut short. */

// The type of a matrix that a dispatch does not use.
const uint ABSENT = 255;

// The most places of a fragment that the probe reports for a lane.
const uint PROBED_PLACES = 17;

// Bindings 0 to 6 are the matrices.
const uint PARTIAL_SUMS_BINDING = 7, EXTRAS_BINDING = 8, BINDING_COUNT = 9;

// In elements from the start of the bound range. Negative strides work by wrapping.
struct Layout {
  uint offset, outer_batch, inner_batch, row, col;
};

const uint ADDS_PARTIAL_SUMS = 1, FINISHES = 2, HAS_ALPHA = 4, HAS_BETA = 8;
// For MIRRORS: the dispatch starts on or below the result's diagonal; a copy's axes are swapped.
const uint IS_ON_DIAGONAL = 16, IS_TURNED = 32;
// With quantised weights, the rest of the flags hold two counts: the lines that are bound before
// their first block, and the words in each of their rows.
const uint SKIPPED_LINES_UNIT = 64, ROW_WORDS_UNIT = 256;
// A shader numbers such a weight by its row times this, plus its place in the row. Rows count from
// the first group of the dispatch, and places from its first block.
const uint WEIGHT_ROW_PITCH = 65536;
// Where K_THREADS is 0, the rest of the flags hold the number of those threads instead.
const uint K_THREADS_UNIT = 64;

// The push constants are seven words, which each kind of shader names in its own way, and then the
// layouts of five matrices. In a copy that MIRRORS, `k` is its first column less its first row.
#define PRODUCT_ARGUMENTS uint m, n, k, slice_depth, inner_items, items, flags;
// Only `bound_rows` rows of `a` are bound, from number `first_bound_row` on.
#define TAKE_ARGUMENTS uint m, n, inner_items, items, first_bound_row, bound_rows, unused;
// `m` queries meet `k` keys, of which the first query sees `first_end`, and each later one one more.
// `inner_items` counts heads of queries.
#define ATTENTION_ARGUMENTS uint m, k, inner_items, flags; int first_end; float scale; uint unused;
#define NORM_ARGUMENTS uint m, n, inner_items; float epsilon; uint unused[3];
// The last two are 64 bits each, low word first. RowWork in core/layers.hpp says what they mean.
#define ROPE_ARGUMENTS uint m, n, inner_items, slowdown[2], first_position[2];
#define LAYOUT_ARGUMENTS Layout a, b, c, bias, result;

// What the push constants have no room for. It follows alpha and beta in a buffer.
struct ExtraLayouts {
  Layout alphas, gate;
};
