// Q8_0: each value is a signed byte.
#pragma once

#include "cpu/vectors/vector.hpp"

namespace tilegemm::cpu {

struct Q8_0Decoder {  // NOLINT(readability-identifier-naming)
  // As many neighbouring values as a vector holds, not yet scaled.
  template <class Isa, class Floats>
  TILEGEMM_INLINE static Floats decode(const std::byte* values) {
    using Integers = VectorOf<std::int32_t, sizeof(Floats)>;
    return __builtin_convertvector(Isa::template widen_integers<Integers, std::int8_t>(values),
                                   Floats);
  }
};

}  // namespace tilegemm::cpu
