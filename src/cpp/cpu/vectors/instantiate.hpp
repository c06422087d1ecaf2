// The VectorFunctions of an instruction set.
#pragma once

#include "cpu/formats/weight_functions.hpp"
#include "cpu/vectors/exponents.hpp"
#include "cpu/vectors/peak.hpp"
#include "cpu/vectors/rearrange.hpp"
#include "cpu/vectors/sum_functions.hpp"

namespace tilegemm::cpu {

template <class Isa>
inline constexpr VectorFunctions kVectorFunctions{
    .converter = &Converter<Isa>::find,
    .transposer = &Rearranger<Isa>::transposer,
    .interleaver = &Rearranger<Isa>::interleaver,
    .byte_swapper = &Rearranger<Isa>::byte_swapper,
    .weights_of = &weight_functions<Isa>,
    .move_bits = &move_bits<Isa>,
    .least_exponent = &least_exponent<Isa>,
    .sum_functions = &sum_functions<Isa>,
    .spin_multiply_adds = &spin_multiply_adds<Isa>,
    .read_memory = &read_memory<Isa>,
};

}  // namespace tilegemm::cpu
