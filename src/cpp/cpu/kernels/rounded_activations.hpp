// Rounds activations to bytes for precision="fast", as Q8_0 with float32 scales would.
#pragma once

#include "cpu/formats/byte_rounding.hpp"
#include "cpu/kernels/weight_panels.hpp"
#include "cpu/pack/copy_matrix.hpp"

namespace tilegemm::cpu {

// The integer kernels multiply unsigned codes, and subtract this from them.
TILEGEMM_INLINE constexpr int centre_of(const BlockFormat& format) {
  // With 16, a run of five-bit codes sums to within 16 bits.
  return format.has_offsets() && format.bits() == 5 ? 16 : format.zero;
}

// `Sums` is one of those in integer_sums.hpp.
template <class Isa, class Sums>
struct RoundedActivations {
  // A step of one row. In the buffer, a piece of every row comes before the next piece of any.
  struct Step {
    std::uint32_t terms[Sums::kParts * kStepQuads];
    float scale;
    std::uint32_t starts[2];  // This and the next are for each run.
    float sums[2];
  };
  static constexpr Index kPieceBytes = kPieceSteps * sizeof(Step);

  using Lanes = WeightLanes<Isa>;
  using Floats = Lanes::Floats;
  using Integers = Lanes::Integers;
  using Rounding = ByteRounding<Isa>;
  static constexpr int kStepVectors = kStepLength / Lanes::kLanes;

  static Index bytes(const Kernel& /*kernel*/, Index lines, Index depth) {
    return lines * ceil_div(depth, kPieceDepth) * kPieceBytes;
  }

  [[gnu::flatten]] static Operand pack(const PackJob& job) {
    const BlockFormat& format = format_of(job.problem.matrices[kB].type);
    const Matrix a = job.at(0, 0);
    const auto round = format.run == kStepLength ? &round_piece<1> : &round_piece<2>;
    if (a.holds_rows_of(DType::F32) && job.depth % kStepLength == 0) {
      for (Index row = 0; row < job.lines; ++row) {
        for (Index k = 0; k < job.depth; k += kPieceDepth) {
          round(a.at(row, k).data(), lesser(kPieceDepth, job.depth - k) / kStepLength,
                centre_of(format), piece_at(job, row, k));
        }
      }
      return {job.buffer};
    }
    constexpr Index kRows = 16;
    alignas(kCacheLine) std::byte buffer[kRows * kPieceDepth * 4];
    const Matrix floats = Matrix::rows_at(buffer, kPieceDepth * 4, DType::F32);
    for (Index first = 0; first < job.lines; first += kRows) {
      const Index rows = lesser(kRows, job.lines - first);
      for (Index k = 0; k < job.depth; k += kPieceDepth) {
        const Index depth = lesser(kPieceDepth, job.depth - k);
        if (depth % kStepLength != 0) std::memset(buffer, 0, rows * floats.row_stride);
        copy_matrix(a.at(first, k), floats, rows, depth);
        for (Index row = 0; row < rows; ++row) {
          round(floats.at(row, 0).data(), ceil_div(depth, kStepLength), centre_of(format),
                piece_at(job, first + row, k));
        }
      }
    }
    return {job.buffer};
  }

  TILEGEMM_INLINE static std::byte* piece_at(const PackJob& job, Index row, Index k) {
    return job.buffer + (k / kPieceDepth * job.lines + row) * kPieceBytes;
  }

  template <int Runs>
  static void round_piece(const std::byte* from, Index steps, int centre, std::byte* to) {
    for (Index first = 0; first < steps; first += Lanes::kLanes) {
      round_steps<Runs>(from + first * kStepLength * 4, lesser(steps - first, Lanes::kLanes),
                        centre, to + first * sizeof(Step));
    }
  }

  template <int Runs>
  TILEGEMM_INLINE static void round_steps(const std::byte* from, Index steps, int centre,
                                          std::byte* to) {
    const auto values = [&](Index step, int vector) __attribute__((always_inline)) {
      return load<Floats>(from + (step * kStepVectors + vector) * Lanes::kVectorSize);
    };
    // Each step has a lane, so that one division serves them all.
    Integers largest{};
    for (Index step = 0; step < steps; ++step) {
      Integers by_lane{};
      unroll<kStepVectors>(
          TILEGEMM_UNROLLED(v) { by_lane = Rounding::larger_magnitude(by_lane, values(step, v)); });
      largest[step] = largest_lane<Isa>(by_lane);
    }
    const auto roundings = Rounding::up_to(largest, true);
    for (int step = 0; step < steps; ++step, to += sizeof(Step)) {
      const Rounding round = roundings.of_lane(step);
      Integers rounded[kStepVectors];
      Integers totals[Runs] = {};
      unroll<kStepVectors>(TILEGEMM_UNROLLED(v) {
        rounded[v] = round(values(step, v));
        totals[v * Runs / kStepVectors] += rounded[v];
      });
      Isa::store_as_bytes(to, rounded);
      if constexpr (Sums::kParts == 2) {
        const auto quads = load<typename Lanes::Words>(to);
        static_assert(sizeof quads == kStepLength);
        store(to, Sums::template part<0>(quads));
        store(to + sizeof quads, Sums::template part<1>(quads));
      }
      store(to + offsetof(Step, scale), round.scale[0]);
      unroll<Runs>(TILEGEMM_UNROLLED(run) {
        const auto by_byte = fold<Isa, 4>(totals[run]);
        const std::int32_t low = by_byte[0] + by_byte[1];
        const std::int32_t high = by_byte[2] + by_byte[3];
        const auto start = [&](std::int32_t sum) {
          return static_cast<std::uint32_t>(-centre * sum);
        };
        store(to + offsetof(Step, starts) + 4 * run,
              Sums::kSumsHalves ? (start(low) & 0xFFFF) | start(high) << 16 : start(low + high));
        store(to + offsetof(Step, sums) + 4 * run, static_cast<float>(low + high));
      });
    }
  }

  static constexpr Packer kPacker{&bytes, &pack};
};

}  // namespace tilegemm::cpu
