// Casts between element types, written so that the compiler vectorises them.
#pragma once

#include <tuple>

#include "cpu/vectors/functions.hpp"
#include "cpu/vectors/small_types.hpp"
#include "cpu/vectors/vector.hpp"

namespace tilegemm::cpu {

template <class T>
struct Complex {
  T real;
  T imag;
};

template <DType Type>
using StorageOf = std::tuple_element_t<
    static_cast<int>(Type),
    std::tuple<std::uint8_t, std::uint8_t, std::uint16_t, std::uint32_t, std::uint64_t, std::int8_t,
               std::int16_t, std::int32_t, std::int64_t, std::uint16_t, std::uint16_t, float,
               double, Complex<float>, Complex<double>>>;

template <class Isa>
struct Converter {
  static constexpr std::uint32_t kFloatInfinity = 0x7F800000;
  static constexpr std::uint32_t kExponentGap = (127 - 15) << 23;  // float32's bias over float16's

  TILEGEMM_INLINE static float from_float16(std::uint32_t half) {
    const std::uint32_t magnitude = half & 0x7FFF;
    const std::uint32_t normal = (magnitude << 13) + (magnitude >= 0x7C00 ? 2 : 1) * kExponentGap;
    const float subnormal = static_cast<float>(static_cast<std::int32_t>(magnitude)) * 0x1p-24F;
    const std::uint32_t bits = magnitude < 0x0400 ? bits_as<std::uint32_t>(subnormal) : normal;
    return bits_as<float>(bits | (half & 0x8000) << 16);
  }

  TILEGEMM_INLINE static std::uint32_t shift_to_nearest_even(std::uint32_t bits, int shift) {
    return (bits + (1U << (shift - 1)) - 1 + (bits >> shift & 1)) >> shift;
  }

  TILEGEMM_INLINE static std::uint16_t to_float16(float value) {
    const auto bits = bits_as<std::uint32_t>(value);
    const std::uint32_t magnitude = bits & 0x7FFFFFFF;
    // At 0.5 a float32's last place is a float16 subnormal's, so the addition does the rounding.
    const std::uint32_t subnormal =
        bits_as<std::uint32_t>(bits_as<float>(magnitude) + 0.5F) - bits_as<std::uint32_t>(0.5F);
    std::uint32_t half = shift_to_nearest_even(magnitude - kExponentGap, 13);
    half = half > 0x7C00 ? 0x7C00 : half;
    half = magnitude < bits_as<std::uint32_t>(0x1p-14F) ? subnormal : half;
    half = magnitude > kFloatInfinity ? 0x7E00 : half;
    return static_cast<std::uint16_t>(half | (bits >> 16 & 0x8000));
  }

  TILEGEMM_INLINE static std::uint16_t to_bfloat16(float value) {
    const auto bits = bits_as<std::uint32_t>(value);
    const bool is_nan = (bits & 0x7FFFFFFF) > kFloatInfinity;
    return static_cast<std::uint16_t>(is_nan ? bits >> 16 | 0x40 : shift_to_nearest_even(bits, 16));
  }

  // On the way to 16 bits. Rounding to odd keeps the second rounding from seeing a false tie.
  template <class T>
  TILEGEMM_INLINE static float to_float_for_narrowing(T value) {
    if constexpr (std::is_same_v<T, float> || sizeof(T) < 4) {
      return static_cast<float>(value);
    } else {
      constexpr std::uint64_t kDropped = (std::uint64_t{1} << 29) - 1;
      const auto bits = bits_as<std::uint64_t>(static_cast<double>(value));
      return static_cast<float>(
          bits_as<double>((bits | ((bits & kDropped) + kDropped)) & ~kDropped));
    }
  }

  template <DType From>
  TILEGEMM_INLINE static auto decode(StorageOf<From> stored) {
    if constexpr (From == DType::Bool) {
      return static_cast<std::uint8_t>(stored != 0);
    } else if constexpr (From == DType::F16) {
      return from_float16(stored);
    } else if constexpr (From == DType::BF16) {
      return bits_as<float>(std::uint32_t{stored} << 16);
    } else {
      return stored;
    }
  }

  template <DType To, class T>
  TILEGEMM_INLINE static StorageOf<To> encode(T value) {
    if constexpr (To == DType::Bool) {
      return value != 0;
    } else if constexpr (To == DType::F16) {
      return to_float16(to_float_for_narrowing(value));
    } else if constexpr (To == DType::BF16) {
      return to_bfloat16(to_float_for_narrowing(value));
    } else if constexpr (is_complex(To)) {
      return {static_cast<decltype(StorageOf<To>::real)>(value), 0};
    } else {
      return static_cast<StorageOf<To>>(value);  // NOLINT(bugprone-signed-char-misuse)
    }
  }

  template <DType From, DType To>
  static void convert_run(const std::byte* __restrict from, std::byte* __restrict to, Index count) {
    constexpr Index kFromSize = sizeof(StorageOf<From>);
    constexpr Index kToSize = sizeof(StorageOf<To>);
    constexpr Index kFloats = Isa::kVectorBytes / 4;
    Index i = 0;
    if constexpr (Isa::kConvertsFloat16 && From == DType::F16 && To == DType::F32) {
      for (; i + kFloats <= count; i += kFloats) {
        store(to + 4 * i, Isa::widen_float16(from + 2 * i));
      }
    } else if constexpr (Isa::kConvertsFloat16 && From == DType::F32 && To == DType::F16) {
      for (; i + kFloats <= count; i += kFloats) Isa::narrow_to_float16(from + 4 * i, to + 2 * i);
    }
    for (; i < count; ++i) {
      store(to + i * kToSize,
            encode<To>(decode<From>(load<StorageOf<From>>(from + i * kFromSize))));
    }
  }

  template <DType From, DType To>
  static void convert(const RowSpan& span) {
    for (Index row = 0; row < span.rows; ++row) {
      const std::byte* from = span.from + row * span.from_stride;
      std::byte* to = span.to + row * span.to_stride;
      if constexpr (is_complex(From)) {
        constexpr bool kWidens = To == DType::C128;
        convert_run<kWidens ? DType::F32 : DType::F64, kWidens ? DType::F64 : DType::F32>(
            from, to, 2 * span.cols);
      } else {
        convert_run<From, To>(from, to, span.cols);
      }
    }
  }

  // Rows are often a few vectors long, where a call to memcpy would cost more than the copy.
  template <Index Size>
  static void copy(const RowSpan& span) {
    using Vector = VectorOf<std::uint32_t, Isa::kVectorBytes>;
    const Index bytes = span.cols * Size;
    const Index whole = round_down(bytes, sizeof(Vector));
    const RowSpan local = span;
    for (Index row = 0; row < local.rows; ++row) {
      const std::byte* from = local.from + row * local.from_stride;
      std::byte* to = local.to + row * local.to_stride;
      for (Index i = 0; i < whole; i += sizeof(Vector)) store(to + i, load<Vector>(from + i));
      if (whole == bytes) continue;
      if constexpr (Size >= 4) {
        const int lanes = static_cast<int>(bytes - whole) / 4;
        Isa::store_first(to + whole, Isa::template load_first<Vector>(from + whole, lanes), lanes);
      } else {
        std::memcpy(to + whole, from + whole, bytes - whole);
      }
    }
  }

  // Null for the casts that no call needs: those that drop a fraction or an imaginary part. Only
  // sums of integers go from float64 to int64.
  template <DType From, DType To>
  static constexpr RowFunction function() {
    constexpr int kToSigned = static_cast<int>(DType::I8) - static_cast<int>(DType::U8);
    if constexpr (same_bits(From, To) && From != DType::Bool) {
      return &copy<size_of(From)>;
    } else if constexpr (kind_of(To) == Kind::Unsigned) {
      return function<From, static_cast<DType>(static_cast<int>(To) + kToSigned)>();
    } else if constexpr (is_floating(From) && kind_of(To) < kind_of(From) &&
                         (From != DType::F64 || To != DType::I64)) {
      return nullptr;
    } else {
      return &convert<From, To>;
    }
  }

  static RowFunction find(DType from, DType to) {
    if (is_small(from)) return to == from ? &copy<1> : small_type_widener<Isa>(from);
    return [&]<int... I>(std::integer_sequence<int, I...>) {
      static constexpr RowFunction kTable[]{
          function<static_cast<DType>(I / kElementTypeCount),
                   static_cast<DType>(I % kElementTypeCount)>()...};
      return kTable[static_cast<int>(from) * kElementTypeCount + static_cast<int>(to)];
    }(std::make_integer_sequence<int, kElementTypeCount * kElementTypeCount>{});
  }
};

}  // namespace tilegemm::cpu
