// The element types and what each one is.
#pragma once

#include <array>
#include <cstdint>

#include "core/index.hpp"

namespace tilegemm {

// shaders/include/dtypes.glsl repeats these numbers.
enum class DType : std::uint8_t {
  Bool,
  U8,
  U16,
  U32,
  U64,
  I8,
  I16,
  I32,
  I64,
  F16,
  BF16,
  F32,
  F64,
  C64,
  C128
};
inline constexpr int kDTypeCount = 15;

// In the order of NumPy's "same_kind" rule: a value may be cast to its own kind or a later one.
enum class Kind : std::uint8_t { Bool, Unsigned, Signed, Real, Complex };

struct DTypeInfo {
  const char* name;
  Index size;
  Kind kind;
};

inline constexpr std::array<DTypeInfo, kDTypeCount> kDTypes{{
    {"bool", 1, Kind::Bool},
    {"uint8", 1, Kind::Unsigned},
    {"uint16", 2, Kind::Unsigned},
    {"uint32", 4, Kind::Unsigned},
    {"uint64", 8, Kind::Unsigned},
    {"int8", 1, Kind::Signed},
    {"int16", 2, Kind::Signed},
    {"int32", 4, Kind::Signed},
    {"int64", 8, Kind::Signed},
    {"float16", 2, Kind::Real},
    {"bfloat16", 2, Kind::Real},
    {"float32", 4, Kind::Real},
    {"float64", 8, Kind::Real},
    {"complex64", 8, Kind::Complex},
    {"complex128", 16, Kind::Complex},
}};

constexpr const char* name_of(DType type) { return kDTypes[static_cast<int>(type)].name; }
constexpr Index size_of(DType type) { return kDTypes[static_cast<int>(type)].size; }
constexpr Kind kind_of(DType type) { return kDTypes[static_cast<int>(type)].kind; }
constexpr bool is_complex(DType type) { return kind_of(type) == Kind::Complex; }
constexpr bool is_floating(DType type) { return kind_of(type) >= Kind::Real; }
constexpr bool is_integer(DType type) { return type != DType::Bool && !is_floating(type); }

// Real numbers in one element.
constexpr Index reals_in(DType type) { return is_complex(type) ? 2 : 1; }

constexpr DType real_type(DType type) {
  return type == DType::C64 ? DType::F32 : type == DType::C128 ? DType::F64 : type;
}

// Whether a cast between the types leaves every bit as it is.
constexpr bool same_bits(DType from, DType to) {
  return from == to || (is_integer(from) && is_integer(to) && size_of(from) == size_of(to));
}

}  // namespace tilegemm
