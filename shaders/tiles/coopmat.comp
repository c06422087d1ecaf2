#version 450
// The matrix-unit tile kind: each subgroup sums a PART_M by PART_N grid of fragments.
// For Vulkan 1.3: F16_F32 BF16_F32 I8_I32 I8_I64 I8_F32 I8_F64 U8_I32 U8_I64 U8_F32 U8_F64
#extension GL_KHR_cooperative_matrix : require
#extension GL_KHR_memory_scope_semantics : require
#extension GL_KHR_shader_subgroup_basic : require
#extension GL_EXT_shader_explicit_arithmetic_types : require
#extension GL_EXT_shader_16bit_storage : require
#ifdef ELEMENT_BF16
#extension GL_EXT_bfloat16 : require
#endif

#if defined(ELEMENT_F16)
#define ELEMENT float16_t
#elif defined(ELEMENT_BF16)
#define ELEMENT bfloat16_t
#elif defined(ELEMENT_I8)
#define ELEMENT int8_t
#define FRAGMENT_SUM int
#elif defined(ELEMENT_U8)
#define ELEMENT uint8_t
#define FRAGMENT_SUM uint
#endif

#ifdef FRAGMENT_SUM
#define ELEMENT_BITS 8
#define PACKET uvec2
#else
#define FRAGMENT_SUM float
#define ELEMENT_BITS 16
#define PACKET uvec4
#endif

// Matrix units are offered only with 16-bit stores, and conversions that round to nearest.
#define HAS_16_BIT_TYPES

#include "common/interface.glsl"
#include "common/accumulator.glsl"
#include "common/operands.glsl"
#include "common/epilogue.glsl"

const uint PACKET_LENGTH = 8;
const uint PER_WORD = 32 / ELEMENT_BITS;
const uint PACKET_WORDS = PACKET_LENGTH / PER_WORD;
const uint PAD_EVERY = 1;
const uint PAD_PACKETS = 4 / PACKET_WORDS;
const uint PARTS_DOWN = TILE_M / PART_M;
const uint PARTS = PARTS_DOWN * (TILE_N / PART_N);
const uint BOUNCE_PITCH = (PART_N + 8) / PACKET_WORDS;
const uint EPILOGUE_PACKETS = PARTS * FRAGMENT_M * BOUNCE_PITCH;

// 128 bytes are written at a time. Of eight short, padded lines, evenly spaced ones do not collide.
uint line_order(uint line, uint line_packets) {
  const uint together = max(32 / (line_packets * PACKET_WORDS), 1);
  return together >= 8 || 8 % together != 0
             ? line
             : line / 8 * 8 + line % together * (8 / together) + line % 8 / together;
}

PACKET first_of(PACKET packet, int count) {
  [[unroll]] for (int i = 0; i < PACKET_WORDS; ++i) {
    const int bits = clamp(count, 0, int(PACKET_LENGTH)) * ELEMENT_BITS - 32 * i;
    packet[i] = bits >= 32 ? packet[i] : bitfieldExtract(packet[i], 0, clamp(bits, 0, 31));
  }
  return packet;
}

struct FETCHED {
  PACKET first;
  PACKET second;
};

#include "tiles/stage.glsl"

#define A_FRAGMENT coopmat<ELEMENT, gl_ScopeSubgroup, FRAGMENT_M, FRAGMENT_K, gl_MatrixUseA>
#define B_FRAGMENT coopmat<ELEMENT, gl_ScopeSubgroup, FRAGMENT_K, FRAGMENT_N, gl_MatrixUseB>
#define SUM_FRAGMENT \
  coopmat<FRAGMENT_SUM, gl_ScopeSubgroup, FRAGMENT_M, FRAGMENT_N, gl_MatrixUseAccumulator>
#define ROW_MAJOR gl_CooperativeMatrixLayoutRowMajor
#define COLUMN_MAJOR gl_CooperativeMatrixLayoutColumnMajor

const uint FRAGMENTS_DOWN = PART_M / FRAGMENT_M;
const uint FRAGMENTS_ACROSS = PART_N / FRAGMENT_N;

SUM_FRAGMENT sums[FRAGMENTS_DOWN][FRAGMENTS_ACROSS];

// The workgroup has enough threads for the device's largest subgroups. If the driver picks smaller
// ones, those left over only help to load.
bool owns_a_part() { return gl_NumSubgroups == PARTS || gl_SubgroupID < PARTS; }

uvec2 fragment_origin(uint down, uint across) {
  return uvec2(gl_SubgroupID % PARTS_DOWN * PART_M + down * FRAGMENT_M,
               gl_SubgroupID / PARTS_DOWN * PART_N + across * FRAGMENT_N);
}

void clear_sums() {
  [[unroll]] for (uint down = 0; down < FRAGMENTS_DOWN; ++down) {
    [[unroll]] for (uint across = 0; across < FRAGMENTS_ACROSS; ++across) {
      sums[down][across] = SUM_FRAGMENT(0);
    }
  }
}

A_FRAGMENT load_a(uint limb, uint down, uint k) {
  const uint row = fragment_origin(down, 0).x;
  A_FRAGMENT a;
  if (A_ALONG_K) {
    coopMatLoad(a, stages, limb + a_slot(row, k / PACKET_LENGTH), a_line_packets + PAD_PACKETS,
                ROW_MAJOR);
  } else {
    coopMatLoad(a, stages, limb + a_slot(k, row / PACKET_LENGTH), a_line_packets + PAD_PACKETS,
                COLUMN_MAJOR);
  }
  return a;
}

B_FRAGMENT load_b(uint limb, uint across, uint k) {
  const uint col = fragment_origin(0, across).y;
  const uint first = limb + a_stage_size;
  B_FRAGMENT b;
  if (B_ALONG_K) {
    coopMatLoad(b, stages, first + b_slot(col, k / PACKET_LENGTH), b_line_packets + PAD_PACKETS,
                COLUMN_MAJOR);
  } else {
    coopMatLoad(b, stages, first + b_slot(k, col / PACKET_LENGTH), b_line_packets + PAD_PACKETS,
                ROW_MAJOR);
  }
  return b;
}

const uint STEPS = TILE_K / FRAGMENT_K;

// With two limbs, the product of the low ones is too small to matter.
void multiply_steps(uint stage, uint first_step, uint end_step) {
  if (!owns_a_part()) return;
  [[unroll]] for (uint k = first_step * FRAGMENT_K; k < end_step * FRAGMENT_K; k += FRAGMENT_K) {
    [[unroll]] for (uint b_limb = 0; b_limb < LIMBS; ++b_limb) {
      B_FRAGMENT b[FRAGMENTS_ACROSS];
      [[unroll]] for (uint across = 0; across < FRAGMENTS_ACROSS; ++across) {
        b[across] = load_b(stage + b_limb * LIMB_SIZE, across, k);
      }
      [[unroll]] for (uint a_limb = 0; a_limb + b_limb < LIMBS; ++a_limb) {
        [[unroll]] for (uint down = 0; down < FRAGMENTS_DOWN; ++down) {
          const A_FRAGMENT a = load_a(stage + a_limb * LIMB_SIZE, down, k);
          [[unroll]] for (uint across = 0; across < FRAGMENTS_ACROSS; ++across) {
            sums[down][across] = coopMatMulAdd(a, b[across], sums[down][across]);
          }
        }
      }
    }
  }
}

QUAD bounced_quad(uint line, uint quad) {
#if ELEMENT_BITS == 16
  return uintBitsToFloat(stages[line + quad]);
#else
  // One slice of K is too short to pass int32, so a wider accumulator gets exact terms.
  const ivec4 exact = ivec4(stages[line + 2 * quad], stages[line + 2 * quad + 1]);
  return QUAD(from_signed(exact.x), from_signed(exact.y), from_signed(exact.z),
              from_signed(exact.w));
#endif
}

// Which thread holds which element of a fragment is the driver's secret, so each row of fragments
// is bounced through shared memory to meet the edges and the epilogue.
void emit_sums(uint slice, uint item, uvec2 origin) {
  barrier();
  if (!owns_a_part()) return;
  const uint row_quads = PART_N / 4;
  const uint first = gl_SubgroupID * FRAGMENT_M * BOUNCE_PITCH;
  // Only the choice of row is unrolled, so that the epilogue is compiled once.
  [[dont_unroll]] for (uint down = 0; down < FRAGMENTS_DOWN; ++down) {
    [[unroll]] for (uint candidate = 0; candidate < FRAGMENTS_DOWN; ++candidate) {
      if (candidate != down) continue;
      [[unroll]] for (uint across = 0; across < FRAGMENTS_ACROSS; ++across) {
        coopMatStore(sums[candidate][across], stages, first + across * FRAGMENT_N / PACKET_WORDS,
                     BOUNCE_PITCH, ROW_MAJOR);
      }
    }
    subgroupBarrier();
    const uvec2 corner = origin + fragment_origin(down, 0);
    for (uint quad = gl_SubgroupInvocationID; quad < FRAGMENT_M * row_quads;
         quad += gl_SubgroupSize) {
      const uvec2 at = uvec2(quad / row_quads, quad % row_quads);
      emit(slice, item, corner.x + at.x, corner.y + 4 * at.y,
           bounced_quad(first + at.x * BOUNCE_PITCH, at.y));
    }
    subgroupBarrier();
  }
}

#include "tiles/main_loop.glsl"
