// The unit that operands move in, for the shaders that multiply in registers.
#define PACKET QUAD
#define CELL QUAD
#define first_of_packet first_of
const uint PACKET_LENGTH = 4;
const uint PACKET_CELLS = 1;

// A packet between its load and `unpack`.
struct FETCHED {
  QUAD quad;
  uvec4 words;
};
