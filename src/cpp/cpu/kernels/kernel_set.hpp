// Builds a KernelSet from an instruction set's traits.
#pragma once

#include "cpu/kernels/dot_product.hpp"
#include "cpu/kernels/outer_product.hpp"
#include "cpu/kernels/q8_times_vector.hpp"
#include "cpu/kernels/quantised.hpp"
#include "cpu/kernels/rebias.hpp"
#include "cpu/vectors/convert.hpp"
#include "cpu/vectors/exponents.hpp"
#include "cpu/vectors/peak.hpp"
#include "cpu/vectors/rearrange.hpp"
#include "cpu/vectors/sum_functions.hpp"

namespace tilegemm::cpu {

template <class Isa, Format F>
inline constexpr Kernel kVectorKernel = [] {
  using K = Microkernel<Isa, F>;
  // Vectors that are multiplied and added in two cycles, by format.
  constexpr std::array<Index, kFormatCount> kSpeeds{4, 4, 2, 2, 3, 4, 4, 3, 3};
  Kernel kernel{
      .format = F,
      .vector_lanes = K::kLanes,
      .tile_rows = K::kRows,
      .tile_cols = K::kVectors * K::kLanes,
      .depth_step = 1,
      .lanes_per_cycle = K::kLanes * kSpeeds[static_cast<int>(F)] / 2,
  };
  unroll<static_cast<int>(Reader::Q8)>([&](auto number) {
    constexpr auto kReader = static_cast<Reader>(number());
    if constexpr (kReader == Reader::Plain ||
                  (F == Format::F32 && (kReader != Reader::F16 || Isa::kConvertsFloat16))) {
      kernel.outer[number] = &outer_product<K, kReader>;
      if constexpr (!is_scaled(F)) kernel.dot[number] = &dot_product<K, kReader>;
    }
  });
  if constexpr (F == Format::F32) kernel.dot[static_cast<int>(Reader::Q8)] = &q8_dot_product<K>;
  if constexpr (F == Format::I8x4 || F == Format::Q8x4) kernel.rebias = &rebias<Isa>;
  if constexpr (is_scaled(F)) {
    kernel.quantise_block = &Quantiser<Isa>::template quantise_block < F == Format::Q8x4 ? 4 : 2 > ;
  }
  return kernel;
}();

template <class Isa>
inline constexpr VectorFunctions kVectorFunctions{
    .converter = &Converter<Isa>::find,
    .transposer = &Rearranger<Isa>::transposer,
    .interleaver = &Rearranger<Isa>::interleaver,
    .complex_expander = &Rearranger<Isa>::complex_expander,
    .dequantise = &Quantiser<Isa>::dequantise,
    .quantise = &Quantiser<Isa>::quantise,
    .least_exponent = &least_exponent<Isa>,
    .sum_functions = &sum_functions<Isa>,
    .spin_multiply_adds = &spin_multiply_adds<Isa>,
    .read_memory = &read_memory<Isa>,
};

// An extension adds only the kernels for `Formats`.
template <class Isa, Format... Formats>
constexpr KernelSet extension_set() {
  KernelSet set{};
  ((set.kernels[static_cast<int>(Formats)] = &kVectorKernel<Isa, Formats>), ...);
  return set;
}

// A base set has every function, and the kernels that any type can fall back on.
template <class Isa, Format... MoreFormats>
constexpr KernelSet base_set() {
  using enum Format;
  KernelSet set = extension_set<Isa, F32, F64, I32, I64, MoreFormats...>();
  set.functions = &kVectorFunctions<Isa>;
  return set;
}

}  // namespace tilegemm::cpu
