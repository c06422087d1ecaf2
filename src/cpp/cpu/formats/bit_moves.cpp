// Finds each bit's place in both forms, and gathers the bits that travel together.
#include "cpu/formats/bit_moves.hpp"

#include <map>
#include <mutex>
#include <tuple>

namespace tilegemm::cpu {
namespace {

// Bits are counted from the start of the unit. A flip makes a signed number unsigned, or changes a
// float's sign.
struct BitPair {
  Index in_gguf;
  Index in_ours;
  bool flips;
};

Index place_in(const BitList& list, Index number, Index bit) {
  const Index in_byte = greater(8 / list.width, 1);
  const Index byte = number / (list.span * in_byte) * list.span + number % list.span;
  return 8 * (list.start + byte) + number / list.span % in_byte * list.width + bit;
}

Index place_in(const BitList& low, const BitList& high, Index number, Index bit) {
  return bit < low.width ? place_in(low, number, bit) : place_in(high, number, bit - low.width);
}

// The factors of the first four scales, and then those of their offsets, have a byte each. The
// other eight have their low bits in four more bytes, and their high bits in the room that the
// first left.
Index place_of_split_factor(Index start, Index number, Index bit) {
  const Index run = number / 2;
  const Index is_offset = number % 2;
  const Index own_byte = start + 4 * is_offset + run % 4;
  if (run < 4) return 8 * own_byte + bit;
  return bit < 4 ? 8 * (start + 8 + run % 4) + 4 * is_offset + bit : 8 * own_byte + 2 + bit;
}

// Within a step of ours.
Index place_of_code(const BlockFormat& format, Index weight, Index bit) {
  const bool is_high = bit >= format.low.width;
  const Index skipped = is_high ? format.low.width : 0;
  const Index width = is_high ? format.high.width : format.low.width;
  const Index quad = weight / 4;
  return 32 * (skipped + quad % width) + 8 * (weight % 4) + quad / width * width + bit - skipped;
}

// For the block of GGUF whose first weight is number `first` of the unit.
void add_block(const BlockFormat& format, Index first, std::vector<BitPair>& pairs) {
  const Index theirs = 8 * (first / format.gguf_length() * format.gguf_bytes);
  const Index ours = 32 * (first / format.block_length() * format.block_words());
  const Index first_step = first % format.block_length() / kStepLength;
  const auto add = [&](Index in_gguf, Index in_ours, bool flips) {
    pairs.push_back({theirs + in_gguf, ours + in_ours, flips});
  };
  for (Index bit = 0; bit < format.scales.width; ++bit) {
    add(place_in(format.scales, 0, bit), first_step * format.scales.width + bit, false);
  }
  // GGUF subtracts the offsets that have factors, and adds the others. We add them all.
  for (Index bit = 0; bit < format.offsets.width; ++bit) {
    add(place_in(format.offsets, 0, bit), 16 + bit, bit == 15 && format.has_factors());
  }
  for (Index number = 0; number < format.factor_count(); ++number) {
    for (Index bit = 0; bit < format.low_factors.width + format.high_factors.width; ++bit) {
      add(format.has_split_factors ? place_of_split_factor(format.low_factors.start, number, bit)
                                   : place_in(format.low_factors, format.high_factors, number, bit),
          32 + number * format.factor_bits() + bit, bit == 7 && format.has_signed_factors);
    }
  }
  for (Index weight = 0; weight < format.gguf_length(); ++weight) {
    const Index step = format.header_words() + (first_step + weight / kStepLength) * format.bits();
    for (Index bit = 0; bit < format.bits(); ++bit) {
      add(place_in(format.low, format.high, weight, bit),
          32 * step + place_of_code(format, weight % kStepLength, bit),
          bit == 7 && format.has_signed_codes);
    }
  }
}

std::vector<BitMove> gather(const std::vector<BitPair>& pairs, Index BitPair::* from,
                            Index BitPair::* to) {
  std::map<std::tuple<Index, Index, Index>, BitMove> by_path;
  for (const BitPair& pair : pairs) {
    const Index shift = pair.*to % 32 - pair.*from % 32;
    BitMove& move = by_path[{pair.*to / 32, pair.*from / 32, shift}];
    move.from_byte = static_cast<int>(pair.*from / 32 * kLineBytes);
    move.to_byte = static_cast<int>(pair.*to / 32 * kLineBytes);
    move.shift = static_cast<int>(shift);
    move.mask |= 1U << pair.*to % 32;
    move.flips |= static_cast<std::uint32_t>(pair.flips) << pair.*to % 32;
  }
  std::vector<BitMove> moves;
  for (const auto& [path, move] : by_path) {
    const bool is_first = moves.empty() || moves.back().to_byte != move.to_byte;
    moves.emplace_back(move).is_first = is_first;
  }
  return moves;
}

Translations work_out(const BlockFormat& format) {
  const auto bytes_of = [&](Index length) {
    return length / format.gguf_length() * format.gguf_bytes;
  };
  Index length = format.block_length();
  while (bytes_of(length) % 4 != 0) length += format.block_length();
  std::vector<BitPair> pairs;
  for (Index first = 0; first < length; first += format.gguf_length()) {
    add_block(format, first, pairs);
  }
  const Index theirs = bytes_of(length) / 4;
  const Index ours = format.words_for(length);
  return {length,
          {theirs, ours, gather(pairs, &BitPair::in_gguf, &BitPair::in_ours)},
          {ours, theirs, gather(pairs, &BitPair::in_ours, &BitPair::in_gguf)}};
}

}  // namespace

const Translations& translations_of(DType format) {
  static std::array<Translations, kBlockFormatCount> known;
  static std::array<std::once_flag, kBlockFormatCount> is_known;
  Translations& translations = known[format_number(format)];
  std::call_once(is_known[format_number(format)],
                 [&] { translations = work_out(format_of(format)); });
  return translations;
}

}  // namespace tilegemm::cpu
