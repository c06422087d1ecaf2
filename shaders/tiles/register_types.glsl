// The unit that operands move in, for the shaders that multiply in registers.
#define PACKET QUAD
#define first_of_packet first_of
const uint PACKET_LENGTH = 4;

// The stage is made of cells of 16 bytes.
#if defined(SUM_C128)
#define CELL SUM
#define PACKET_CELLS 4
#elif defined(SUM_C64)
#define CELL mat2
#define PACKET_CELLS 2
#elif defined(SUM_F64)
#define CELL dvec2
#define PACKET_CELLS 2
#elif defined(SUM_I64)
#define CELL u64vec2
#define PACKET_CELLS 2
#else
#define CELL QUAD
#define PACKET_CELLS 1
#endif

// A packet between its load and `unpack`.
struct FETCHED {
  QUAD first;
  uvec4 second;  // In place of that, the words of narrow elements.
};
