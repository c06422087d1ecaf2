// Defines read_packet and unpack for the matrix of NAME(), ALIGNED and CONTIGUOUS.
#ifdef ELEMENT_BITS
#include "tiles/raw_packet.glsl"
#else
#include "tiles/quad_packet.glsl"
#endif
