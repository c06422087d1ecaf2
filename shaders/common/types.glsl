// The types that a matrix can hold. These are macros, so that they can initialise specialisation
// constants. There, glslang miscompiles an || whose right side is more than one comparison.
#include "lists/block_formats.inc"
#include "lists/element_types.inc"
#include "lists/small_types.inc"

#define ELEMENT_NUMBER(_, number, id, name, size, kind) const uint id = number;
#define FORMAT_NUMBER(_, number, id, name, length, bits, scale) const uint id = number;
#define SMALL_NUMBER(_, number, id, name, wide, exponent, mantissa, bias, infinity, nan, zero) \
  const uint id = number;
ELEMENT_TYPES(ELEMENT_NUMBER, 0)
SMALL_TYPES(SMALL_NUMBER, 0)
BLOCK_FORMATS(FORMAT_NUMBER, 0)

#define ELEMENT_BITS_IF(type, number, id, name, size, kind) type == id ? 8 * size:
#define FORMAT_BITS_IF(type, number, id, name, length, bits, scale) type == id ? bits:
#define LENGTH_IF(type, number, id, name, length, bits, scale) type == id ? length:
#define SCALE_TYPE_IF(type, number, id, name, length, bits, scale) type == id ? scale:
#define BITS_OF(type)                                                                            \
  (ELEMENT_TYPES(ELEMENT_BITS_IF, type) BLOCK_FORMATS(FORMAT_BITS_IF, type) type == ABSENT ? 32u \
                                                                                           : 8u)
#define BLOCK_LENGTH(type) (BLOCK_FORMATS(LENGTH_IF, type) 1u)
#define SCALE_TYPE(type) (BLOCK_FORMATS(SCALE_TYPE_IF, type) F32)
#define HAS_BLOCKS(type) (BLOCK_LENGTH(type) > 1)
