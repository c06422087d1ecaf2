// The types that a matrix can hold: plain elements, and quantised weights in blocks.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <limits>

#include "core/block_formats.hpp"
#include "lists/element_types.inc"
#include "lists/small_types.inc"

namespace tilegemm {

#define TILEGEMM_ENUMERATOR(_, number, name, ...) name = (number),
enum class DType : std::uint8_t {
  ELEMENT_TYPES(TILEGEMM_ENUMERATOR, ) SMALL_TYPES(TILEGEMM_ENUMERATOR, )
      FirstBlockFormat,  // They follow in the order of kBlockFormats.
};

// In the order of NumPy's "same_kind" rule: a value may be cast to its own kind or a later one.
enum class Kind : std::uint8_t { Bool, Unsigned, Signed, Real, Complex };

struct DTypeInfo {
  const char* name;
  Index size;  // A block format has 1, because its addresses and strides count weights.
  Kind kind;
  Index block_length;
  DType counts_as;  // For a small type, the element type that holds its values. Else itself.
};

#define TILEGEMM_ELEMENT_INFO(_, number, id, name, size, kind) \
  {#name, size, Kind::kind, 1, DType::id},
#define TILEGEMM_SMALL_INFO(_, number, id, name, wide, ...) \
  {#name, 1, kElementTypes[static_cast<int>(DType::wide)].kind, 1, DType::wide},
inline constexpr DTypeInfo kElementTypes[]{ELEMENT_TYPES(TILEGEMM_ELEMENT_INFO, )};
inline constexpr DTypeInfo kSmallTypes[]{SMALL_TYPES(TILEGEMM_SMALL_INFO, )};
inline constexpr int kElementTypeCount = std::size(kElementTypes);
inline constexpr int kFirstBlockFormat = static_cast<int>(DType::FirstBlockFormat);
inline constexpr int kDTypeCount = kFirstBlockFormat + kBlockFormatCount;

inline constexpr auto kDTypes = [] {
  std::array<DTypeInfo, kDTypeCount> all{};
  auto next = std::ranges::copy(kSmallTypes, std::ranges::copy(kElementTypes, all.begin()).out).out;
  for (const BlockFormat& format : kBlockFormats) {
    *next = {format.name, 1, Kind::Real, format.block_length(),
             static_cast<DType>(next - all.begin())};
    ++next;
  }
  return all;
}();

TILEGEMM_INLINE constexpr int format_number(DType type) {
  return static_cast<int>(type) - kFirstBlockFormat;
}
TILEGEMM_INLINE constexpr const BlockFormat& format_of(DType type) {
  return kBlockFormats[format_number(type)];
}

constexpr const DTypeInfo& info_of(DType type) { return kDTypes[static_cast<int>(type)]; }
constexpr const char* name_of(DType type) { return info_of(type).name; }
constexpr Index size_of(DType type) { return info_of(type).size; }
constexpr Kind kind_of(DType type) { return info_of(type).kind; }
constexpr Index block_length(DType type) { return info_of(type).block_length; }
constexpr bool has_blocks(DType type) { return static_cast<int>(type) >= kFirstBlockFormat; }
constexpr DType counts_as(DType type) { return info_of(type).counts_as; }
constexpr bool is_small(DType type) { return counts_as(type) != type; }
constexpr bool is_complex(DType type) { return kind_of(type) == Kind::Complex; }
constexpr bool is_floating(DType type) { return kind_of(type) >= Kind::Real; }
constexpr bool is_integer(DType type) { return type != DType::Bool && !is_floating(type); }

constexpr Index reals_in(DType type) { return is_complex(type) ? 2 : 1; }

constexpr DType real_type(DType type) {
  return type == DType::C64 ? DType::F32 : type == DType::C128 ? DType::F64 : type;
}

constexpr bool is_byte(DType type) { return size_of(type) == 1 && !is_floating(type); }

// Whether int32 holds any sum of `k` products of these byte types.
constexpr bool sums_fit_int32(DType a, DType b, Index k) {
  const auto magnitude = [](DType type) {
    return type == DType::Bool ? 1 : kind_of(type) == Kind::Signed ? 128 : 255;
  };
  return k <= std::numeric_limits<std::int32_t>::max() / (magnitude(a) * magnitude(b));
}

// Whether a cast between the types leaves every bit as it is.
constexpr bool same_bits(DType from, DType to) {
  return from == to || (is_integer(from) && is_integer(to) && size_of(from) == size_of(to) &&
                        !is_small(from) && !is_small(to));
}

}  // namespace tilegemm
