// The kernel for an instruction that multiplies two rows of eight bytes by two such columns, and
// adds to a square of four sums.
//
// Its operands are packed and corrected as for byte_quads.hpp, and then shuffled in place. Two
// lines of `a` take turns, eight bytes at a time, and so do two columns of a panel of `b`.
#pragma once

#include "cpu/kernels/byte_quads.hpp"

namespace tilegemm::cpu {

// The first halves of both vectors of four lanes, or the second.
template <class Isa, int Half, class V>
TILEGEMM_INLINE V halves(V x, V y) {
  return shuffle<Isa, 2 * Half, 2 * Half + 1, 2 * Half + 4, 2 * Half + 5>(x, y);
}

template <class Isa>
class ByteSquares {
  using Quads = ByteQuads<Isa>;
  using Vector = Quads::Vector;
  static_assert(sizeof(Vector) == 16);
  static constexpr int kPairs = 3;  // Of rows, in a tile.
  static constexpr int kVectors = Quads::kVectors;
  static constexpr Index kCols = 4 * kVectors;

  static Operand paired_lines(const PackJob& job) {
    const Operand packed = Quads::corrected_lines(job);
    const Index bytes = 4 * job.kernel.steps_for(job.depth);
    for (Index line = 0; line < job.lines; line += 2) {
      std::byte* upper = job.buffer + line * packed.stride;
      for (Index at = 0; at < bytes; at += sizeof(Vector)) {
        const auto x = load<Vector>(upper + at);
        const auto y = line + 1 < job.lines ? load<Vector>(upper + packed.stride + at) : Vector{};
        store(upper + at, halves<Isa, 0>(x, y));
        store(upper + packed.stride + at, halves<Isa, 1>(x, y));
      }
    }
    return packed;
  }

  static Operand paired_panels(const PackJob& job) {
    const Operand packed = Quads::corrected_panels(job);
    const Index steps = job.kernel.steps_for(job.depth);
    for (Index panel = 0; panel < ceil_div(job.lines, kCols); ++panel) {
      for (Index step = 0; step < steps; step += 2) {
        std::byte* first = job.buffer + panel * packed.panel_stride + step * packed.stride;
        unroll<kVectors>(TILEGEMM_UNROLLED(v) {
          std::byte* at = first + v * sizeof(Vector);
          const auto x = load<Vector>(at);
          const auto y = load<Vector>(at + packed.stride);
          store(at, zip<Isa, 0>(x, y));
          store(at + packed.stride, zip<Isa, 2>(x, y));
        });
      }
    }
    return packed;
  }

  template <int Pairs>
  [[gnu::noinline]] static void multiply_tile(const KernelCall& call, Index row, Index col) {
    constexpr Index kRowBytes = kVectors * sizeof(Vector);
    const Index a_stride = call.a.stride;
    const std::byte* a = call.a.data + row * a_stride;
    const std::byte* b = call.b.data + col / kCols * call.b.panel_stride;
    Vector squares[Pairs][2][kVectors] = {};
    for (Index steps = call.depth; steps > 0; steps -= 4, a += sizeof(Vector)) {
      unroll<2>(TILEGEMM_UNROLLED(line) {
        Vector rows[Pairs];
        unroll<Pairs>(
            TILEGEMM_UNROLLED(p) { rows[p] = load<Vector>(a + (2 * p + line) * a_stride); });
        unroll<2 * kVectors>(TILEGEMM_UNROLLED(i) {
          const auto cols = load<Vector>(b + i * sizeof(Vector));
          unroll<Pairs>(TILEGEMM_UNROLLED(p) {
            Vector& square = squares[p][i / kVectors][i % kVectors];
            square = Isa::multiply_byte_squares(rows[p], cols, square);
          });
        });
        b += 2 * kRowBytes;
      });
    }
    unroll<2 * Pairs * kVectors>(TILEGEMM_UNROLLED(i) {
      constexpr int kRow = i / kVectors;
      constexpr int kVector = i % kVectors;
      const Vector sums =
          halves<Isa, kRow % 2>(squares[kRow / 2][0][kVector], squares[kRow / 2][1][kVector]) +
          load<Vector>(b + kVector * sizeof(Vector));
      if (row + kRow < call.rows) {
        write(call, row + kRow, col + 4 * kVector, sums + Quads::broadcast(a + kRow * a_stride));
      }
    });
  }

  TILEGEMM_INLINE static void write(const KernelCall& call, Index row, Index col, Vector sums) {
    const std::byte* addend =
        call.addend != nullptr ? call.addend + row * call.addend_stride + 4 * col : nullptr;
    std::byte* to = call.sums + row * call.sums_stride + 4 * col;
    if (const Index left = call.cols - col; left >= 4) {
      store(to, addend != nullptr ? sums + load<Vector>(addend) : sums);
    } else if (left > 0) {
      write_first(addend, to, sums, static_cast<int>(left));
    }
  }

  [[gnu::noinline]] static void write_first(const std::byte* addend, std::byte* to, Vector sums,
                                            int lanes) {
    if (addend != nullptr) sums += Quads::template read<true>(addend, lanes);
    Quads::template write<true>(to, sums, lanes);
  }

  static void multiply(const KernelCall& call) {
    static constexpr std::array kTiles{&multiply_tile<1>, &multiply_tile<2>,
                                       &multiply_tile<kPairs>};
    for (Index col = 0; col < call.cols; col += kCols) {
      const Index end = call.rows_before(col + kCols);
      for (Index row = 0; row < end; row += 2 * kPairs) {
        kTiles[lesser(ceil_div(end - row, 2), kPairs) - 1](call, row, col);
      }
    }
  }

  static constexpr Packer kPairedLines{&bytes_of_lines, &paired_lines};
  static constexpr Packer kPairedPanels{&bytes_of_panels, &paired_panels};
  static constexpr Loop kOuter[]{{&multiply, {&kPairedLines}, {&kPairedPanels}}};

 public:
  static constexpr Kernel kernel() {
    Kernel kernel = vector_kernel<Quads>(
        "i8x8_squares", DType::I32, {.a = kBytes, .b = kBytes, .least_side = 12, .least_depth = 32},
        kOuter, {});
    kernel.tile_rows = 2 * kPairs;
    kernel.depth_step = 4;
    kernel.lanes_per_cycle *= 2;
    return kernel;
  }
};

}  // namespace tilegemm::cpu
