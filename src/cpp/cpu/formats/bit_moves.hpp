// Between GGUF's blocks and ours, which hold the same bits in another order.
#pragma once

#include <vector>

#include "cpu/vectors/functions.hpp"

namespace tilegemm::cpu {

// How to make one unit of a row from the other form of it. A unit is the least run of weights that
// is whole blocks, and whole words, in both forms.
struct Translation {
  Index from_words;
  Index to_words;
  std::vector<BitMove> moves;
};

struct Translations {
  Index unit_length;
  Translation from_gguf;
  Translation to_gguf;
};

const Translations& translations_of(DType format);

}  // namespace tilegemm::cpu
