// The extensions and types of the shaders that use matrix units. It must be included first.
#extension GL_EXT_control_flow_attributes : require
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
#define CELL uvec2
#else
#define FRAGMENT_SUM float
#define ELEMENT_BITS 16
#define CELL uvec4
#endif

// Operands move in packets of 16 bytes. The stage is made of cells of eight elements, since a
// fragment may start at any multiple of that.
#define PACKET uvec4
const uint PER_WORD = 32 / ELEMENT_BITS;
const uint PACKET_LENGTH = 4 * PER_WORD;
const uint CELL_LENGTH = 8;
const uint CELL_WORDS = CELL_LENGTH / PER_WORD;
#define PACKET_CELLS (16 / ELEMENT_BITS)

// A packet between its load and `unpack`.
struct FETCHED {
  PACKET first;
  PACKET second;
};

PACKET first_of_packet(PACKET packet, int count) {
  [[unroll]] for (int i = 0; i < 4; ++i) {
    const int bits = clamp(count, 0, int(PACKET_LENGTH)) * ELEMENT_BITS - 32 * i;
    packet[i] = bits >= 32 ? packet[i] : bitfieldExtract(packet[i], 0, clamp(bits, 0, 31));
  }
  return packet;
}

// Matrix units are offered only with 16-bit stores, and conversions that round to nearest.
#define HAS_16_BIT_TYPES

#define A_FRAGMENT coopmat<ELEMENT, gl_ScopeSubgroup, FRAGMENT_M, FRAGMENT_K, gl_MatrixUseA>
#define B_FRAGMENT coopmat<ELEMENT, gl_ScopeSubgroup, FRAGMENT_K, FRAGMENT_N, gl_MatrixUseB>
#define SUM_FRAGMENT \
  coopmat<FRAGMENT_SUM, gl_ScopeSubgroup, FRAGMENT_M, FRAGMENT_N, gl_MatrixUseAccumulator>
#define ROW_MAJOR gl_CooperativeMatrixLayoutRowMajor
#define COLUMN_MAJOR gl_CooperativeMatrixLayoutColumnMajor

// Between two elements and a word. To be packed, floats must be ones that the element's type holds.
#if defined(ELEMENT_F16)
uint pack_elements(vec2 pair) { return packHalf2x16(pair); }
uint round_elements(vec2 finite) { return packHalf2x16(finite); }
f16vec2 unpack_elements(uint word) { return unpackFloat2x16(word); }
#elif defined(ELEMENT_BF16)
uint pack_elements(vec2 pair) {
  return floatBitsToUint(pair.x) >> 16 | floatBitsToUint(pair.y) & 0xFFFF0000u;
}
uint round_elements(vec2 finite) {
  return pack_elements(uintBitsToFloat(floatBitsToUint(finite) + 0x8000u));
}
bf16vec2 unpack_elements(uint word) { return uintBitsToBFloat16EXT(unpack16(word)); }
#endif

// lavapipe takes a subgroup's barrier for the whole workgroup's, which not all subgroups reach.
#define wait_for_lanes() (IS_SOFTWARE ? subgroupMemoryBarrierShared() : subgroupBarrier())
