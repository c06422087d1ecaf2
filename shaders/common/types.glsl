// The types that a matrix can hold. These are macros, so that they can initialise specialisation
// constants. There, glslang miscompiles an || whose right side is more than one comparison.
#include "lists/element_types.inc"
#include "lists/small_types.inc"

#define ELEMENT_NUMBER(_, number, id, name, size, kind) const uint id = number;
#define SMALL_NUMBER(_, number, id, name, wide, exponent, mantissa, bias, infinity, nan, zero) \
  const uint id = number;
ELEMENT_TYPES(ELEMENT_NUMBER, 0)
SMALL_TYPES(SMALL_NUMBER, 0)

#define ELEMENT_BITS_IF(type, number, id, name, size, kind) type == id ? 8 * size:
#define BITS_OF(type) (ELEMENT_TYPES(ELEMENT_BITS_IF, type) type == ABSENT ? 32u : 8u)
