// Reads and writes elements of any type without the library's own converters.
#pragma once

#include <bit>
#include <cmath>
#include <complex>
#include <cstring>

#include "core/dtype.hpp"

namespace tilegemm::check {

using Number = std::complex<double>;

template <class T>
T load_as(const std::byte* from) {
  T value;
  std::memcpy(&value, from, sizeof value);
  return value;
}

template <class T>
void store_as(std::byte* to, T value) {
  std::memcpy(to, &value, sizeof value);
}

inline double from_float16(std::uint16_t bits) {
  const int exponent = bits >> 10 & 31;
  const double size =
      std::ldexp((bits & 1023) + (exponent > 0 ? 1024 : 0), std::max(exponent, 1) - 25);
  return bits >> 15 != 0 ? -size : size;
}

inline Number read_element(DType type, const std::byte* from) {
  switch (type) {
    case DType::F16: return from_float16(load_as<std::uint16_t>(from));
    case DType::BF16:
      return std::bit_cast<float>(std::uint32_t{load_as<std::uint16_t>(from)} << 16);
    case DType::F32: return load_as<float>(from);
    case DType::F64: return load_as<double>(from);
    case DType::C64: return load_as<std::complex<float>>(from);
    case DType::C128: return load_as<Number>(from);
    default: {
      std::uint64_t bits = 0;
      std::memcpy(&bits, from, size_of(type));
      if (kind_of(type) != Kind::Signed) return static_cast<double>(bits);
      const Index spare = 64 - 8 * size_of(type);
      return static_cast<double>(static_cast<std::int64_t>(bits << spare) >> spare);
    }
  }
}

// The type must hold the value exactly, and not as a subnormal.
inline void write_element(DType type, std::byte* to, Number value) {
  const auto bits = std::bit_cast<std::uint32_t>(static_cast<float>(value.real()));
  const std::uint32_t half_size = value == 0.0 ? 0 : ((bits & 0x7FFFFFFF) >> 13) - (112 << 10);
  const auto whole = static_cast<std::int64_t>(value.real());
  switch (type) {
    case DType::F16: store_as<std::uint16_t>(to, (bits >> 16 & 0x8000) | half_size); break;
    case DType::BF16: store_as<std::uint16_t>(to, bits >> 16); break;
    case DType::F32: store_as(to, bits); break;
    case DType::F64: store_as(to, value.real()); break;
    case DType::C64: store_as(to, std::complex<float>(value)); break;
    case DType::C128: store_as(to, value); break;
    default: std::memcpy(to, &whole, size_of(type));
  }
}

}  // namespace tilegemm::check
