// The VectorFunctions of an instruction set.
#pragma once

#include "cpu/formats/weight_functions.hpp"
#include "cpu/layers/row_vectors.hpp"
#include "cpu/layers/softmax_vectors.hpp"
#include "cpu/vectors/exponents.hpp"
#include "cpu/vectors/peak.hpp"
#include "cpu/vectors/rearrange.hpp"
#include "cpu/vectors/sum_functions.hpp"

namespace tilegemm::cpu {

template <class Isa>
inline constexpr LayerFunctions kLayerFunctions{
    .by_columns = {&Softmax<Isa>::weigh_columns, &Softmax<Isa>::divide_columns},
    .by_rows = {&Softmax<Isa>::weigh_rows, &Softmax<Isa>::divide_rows},
    .hides_all = &Softmax<Isa>::hides_all,
    .apply_mask = &Softmax<Isa>::apply_mask,
    .normalise = &RowArithmetic<Isa>::normalise,
    .sines_and_cosines = &RowArithmetic<Isa>::sines_and_cosines,
    .rotate = &RowArithmetic<Isa>::rotate,
};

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
    .layers = &kLayerFunctions<Isa>,
    .spin_multiply_adds = &spin_multiply_adds<Isa>,
    .read_memory = &read_memory<Isa>,
};

}  // namespace tilegemm::cpu
