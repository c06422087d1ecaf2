// Builds a KernelSet from an instruction set's traits.
#pragma once

#include "cpu/kernels/convert.hpp"
#include "cpu/kernels/dot_product.hpp"
#include "cpu/kernels/outer_product.hpp"
#include "cpu/kernels/peak.hpp"
#include "cpu/kernels/rearrange.hpp"
#include "cpu/kernels/rebias.hpp"
#include "cpu/kernels/sum_functions.hpp"

namespace tilegemm::cpu {

template <class Isa, Format F, class K = Microkernel<Isa, F>>
inline constexpr Kernel kVectorKernel{
    .format = F,
    .vector_lanes = K::kLanes,
    .tile_rows = K::kRows,
    .tile_cols = K::kVectors * K::kLanes,
    .depth_step = 1,
    .lanes_per_cycle =
        K::kLanes * (std::is_floating_point_v<typename K::Lane> || F == Format::I8x4 ? 2 : 1),
    .outer = &outer_product<K>,
    .dot = &dot_product<K>,
    .rebias =
        [] {
          if constexpr (K::kHasCorrections)
            return &rebias<Isa>;
          else
            return nullptr;
        }(),
};

template <class Isa>
inline constexpr VectorFunctions kVectorFunctions{
    .converter = &Converter<Isa>::find,
    .transposer = &Rearranger<Isa>::transposer,
    .interleaver = &Rearranger<Isa>::interleaver,
    .complex_expander = &Rearranger<Isa>::complex_expander,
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
