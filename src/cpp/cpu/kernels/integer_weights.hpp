// The shortcut for quantised weights: activations are rounded to bytes. Each run is then summed in
// integers, and only its total is scaled and added in float32.
#pragma once

#include "cpu/kernels/integer_sums.hpp"
#include "cpu/kernels/rounded_activations.hpp"

namespace tilegemm::cpu {

template <class Isa, class Sums>
struct IntegerWeights {
  using Activations = RoundedActivations<Isa, Sums>;
  using RoundedStep = Activations::Step;
  static constexpr Index kRoundedPieceBytes = Activations::kPieceBytes;
  static constexpr int kStepTerms = Sums::kParts * kStepQuads;
  using Lanes = WeightLanes<Isa>;
  using Floats = Lanes::Floats;
  using Words = Lanes::Words;
  static constexpr int kVectors = Lanes::kPanelVectors;
  static constexpr Index kRowBytes = Lanes::kPanelCols * 4;
  static constexpr Index kShortGroupBytes = 32 * kKiB;

  // A step of weights in the form that is multiplied. This one unpacks them as it is read.
  template <int Format, int Vectors = kVectors>
  struct Reader : StepReader<Isa, Format, Vectors> {
    using Base = StepReader<Isa, Format, Vectors>;
    using Base::Base;

    static constexpr bool kHoldsCodes = Sums::kTakesCodes;
    static constexpr bool kHoldsSquares = false;

    // As codes, or else less their centre.
    template <int Term, bool AsCodes = kHoldsCodes>
    [[nodiscard]] TILEGEMM_INLINE Words term(int vector) const {
      constexpr int kBias = Base::kFormat.zero - (AsCodes ? 0 : centre_of(Base::kFormat));
      return Sums::template part<Term / kStepQuads>(
          Base::template quad<Term % kStepQuads, kBias>(vector));
    }
    [[nodiscard]] TILEGEMM_INLINE Floats centred_offset(int run, int vector) const {
      constexpr float kShift = centre_of(Base::kFormat) - Base::kFormat.zero;
      if constexpr (kShift == 0) return Base::offset(run, vector);
      return Isa::multiply_add(Base::scale(run, vector), splat<Floats>(kShift),
                               Base::offset(run, vector));
    }
  };

  // This one has been unpacked for several rows, so that many formats share their kernels.
  template <int Runs, bool HasOffsets>
  struct Unpacked {
    static constexpr int kRuns = Runs;
    static constexpr bool kHasOffsets = HasOffsets;
    // Where bytes may be signed, taking the centre out here spares every row its start.
    static constexpr bool kHoldsCodes = Sums::kTakesCodes && !Isa::kDotsSignedBytes;
    static constexpr bool kHoldsSquares = Sums::kMultipliesSquares;

    Words terms[kStepTerms][kVectors];
    Floats floats[Runs][HasOffsets ? 2 : 1][kVectors];

    template <int Term>
    [[nodiscard]] TILEGEMM_INLINE Words term(int vector) const {
      return terms[Term][vector];
    }
    [[nodiscard]] TILEGEMM_INLINE Floats scale(int run, int vector) const {
      return floats[run][0][vector];
    }
    [[nodiscard]] TILEGEMM_INLINE Floats centred_offset(int run, int vector) const {
      return floats[run][1][vector];
    }
  };

  template <int Lane>
  TILEGEMM_INLINE static Words add_term(Words sum, Words weights, Words activations) {
    if constexpr (Isa::kMultipliesByLane) {
      return Isa::template dot_byte_quads_by_lane<Lane>(activations, weights, sum);
    } else {
      return Sums::add(sum, weights, activations);
    }
  }

  TILEGEMM_INLINE static Words broadcast(const std::byte* a, int row, Index at) {
    return splat<Words>(load<std::uint32_t>(a + row * kRoundedPieceBytes + at));
  }

  template <int Run, int Rows, int Vectors, class Step>
  TILEGEMM_INLINE static void sum_run(const Step& weights, const std::byte* a,
                                      Words (&sums)[Rows][Vectors]) {
    constexpr int kTerms = kStepTerms / Step::kRuns;
    Words activations[Rows];
    unroll<kTerms>(TILEGEMM_UNROLLED(q) {
      constexpr Index kAt = 4 * (Run * kTerms + q);
      constexpr int kLane = q % Lanes::kLanes;
      Words terms[Vectors];
      unroll<Vectors>(
          TILEGEMM_UNROLLED(v) { terms[v] = weights.template term<Run * kTerms + q>(v); });
      unroll<Rows>(TILEGEMM_UNROLLED(r) {
        if constexpr (!Isa::kMultipliesByLane) {
          activations[r] = broadcast(a, r, kAt);
        } else if constexpr (kLane == 0) {
          activations[r] = load<Words>(a + r * kRoundedPieceBytes + kAt);
        }
        const Words start =
            Step::kHoldsCodes ? broadcast(a, r, offsetof(RoundedStep, starts) + 4 * Run) : Words{};
        unroll<Vectors>(TILEGEMM_UNROLLED(v) {
          // The compiler would regroup integer sums, and run out of registers.
          sums[r][v] =
              opaque(add_term<kLane>(q == 0 ? start : sums[r][v], terms[v], activations[r]));
        });
      });
    });
  }

  template <int Rows, int Vectors, class Step>
  TILEGEMM_INLINE static void add_step(const Step& weights, const std::byte* a,
                                       Floats (&totals)[Rows][Vectors]) {
    unroll<Step::kRuns>(TILEGEMM_UNROLLED(run) {
      Words sums[Rows][Vectors];
      if constexpr (Step::kHoldsSquares) {
        Sums::template sum_squares<run, Step::kRuns>(weights.terms, a, kRoundedPieceBytes, sums);
      } else {
        sum_run<run>(weights, a, sums);
      }
      Floats scales[Vectors];
      unroll<Vectors>(TILEGEMM_UNROLLED(v) { scales[v] = weights.scale(run, v); });
      unroll<Rows>(TILEGEMM_UNROLLED(r) {
        const auto scale = bits_as<Floats>(broadcast(a, r, offsetof(RoundedStep, scale)));
        const auto count = bits_as<Floats>(broadcast(a, r, offsetof(RoundedStep, sums) + 4 * run));
        unroll<Vectors>(TILEGEMM_UNROLLED(v) {
          // The weights' scale comes first: it is known not to make a sum overflow.
          Floats sum = Lanes::to_floats(Sums::total(sums[r][v])) * scales[v];
          if constexpr (Step::kHasOffsets) {
            sum = Isa::multiply_add(weights.centred_offset(run, v), count, sum);
          }
          totals[r][v] = Isa::multiply_add(sum, scale, totals[r][v]);
        });
      });
    });
  }

  template <int Rows>
  using Totals = Floats[Rows][kVectors];

  template <class Step, int Rows>
  [[gnu::noinline]] static void add_tile(const Step* piece, Index steps, const std::byte* a,
                                         std::byte* sums) {
    // With few registers, the integer sums take them all, and the totals wait in memory.
    constexpr bool kHoldsTotals = 2 * Rows * kVectors + 6 <= Isa::kRegisters;
    auto& stored = *reinterpret_cast<Totals<Rows>*>(sums);
    Totals<Rows> held;
    const auto copy = [](const auto& from, auto& to) __attribute__((always_inline)) {
      unroll<kHoldsTotals ? Rows * kVectors : 0>(TILEGEMM_UNROLLED(i) {
        to[i / kVectors][i % kVectors] = from[i / kVectors][i % kVectors];
      });
    };
    copy(stored, held);
    for (; steps > 0; --steps, ++piece, a += sizeof(RoundedStep)) {
      add_step<Rows>(*piece, a, kHoldsTotals ? held : stored);
      if constexpr (!kHoldsTotals) asm volatile("" ::: "memory");
    }
    copy(held, stored);
  }

  template <class Step>
  [[gnu::noinline]] static void add_tiles(const Step* piece, Index steps, const std::byte* a,
                                          Index rows, std::byte* sums) {
    constexpr int kRowStep = Step::kHoldsSquares ? 2 : 1;
    constexpr int kRows = ceil_div(Isa::kTileRows, kRowStep) * kRowStep;
    static constexpr auto kTiles = []<int... I>(std::integer_sequence<int, I...>) {
      return std::array{&add_tile<Step, I + 1>...};
    }(std::make_integer_sequence<int, kRows>{});
    for (Index row = 0, height = 0; row < rows; row += height) {
      height = lesser(round_up(tile_height(rows - row, kRows), kRowStep), rows - row);
      kTiles[height - 1](piece, steps, a + row * kRoundedPieceBytes, sums + row * kRowBytes);
    }
  }

  template <int Format, int Vectors>
  [[gnu::noinline]] static void add_row(const WeightPanel& panel, const std::byte* a, Index steps,
                                        std::byte* sums) {
    Reader<Format, Vectors> reader(panel);
    Floats totals[1][Vectors] = {};
    reader.template for_each_step<kWeightsAhead>(steps, [&]() __attribute__((always_inline)) {
      add_step<1>(reader, a, totals);
      a += sizeof(RoundedStep);
    });
    unroll<Vectors>(TILEGEMM_UNROLLED(v) { store(sums + v * Lanes::kVectorSize, totals[0][v]); });
  }

  template <int Format>
  static void add_panel(const KernelCall& call, const WeightPanel& panel, std::byte* sums) {
    using Packed = Reader<Format>;
    using Step = Unpacked<Packed::kRuns, Packed::kHasOffsets>;
    const std::byte* a = call.a.data;
    const Index steps = ceil_div(call.depth, kStepLength);
    if (call.rows == 1) {
      // Short groups are read one after the other, so that memory sees one long stream.
      if (kVectors > Lanes::kGroupVectors && panel.group_gap <= kShortGroupBytes) {
        add_row<Format, Lanes::kGroupVectors>(panel, a, steps, sums);
        if (panel.group_gap == 0) return;
        add_row<Format, Lanes::kGroupVectors>({panel.block + panel.group_gap, 0}, a, steps,
                                              sums + kLineBytes);
      } else {
        add_row<Format, kVectors>(panel, a, steps, sums);
      }
      return;
    }
    Packed reader(panel);
    Step piece[kPieceSteps];
    // With few rows, memory has to work while they are multiplied. So each turn asks it for no more
    // lines than the core can wait for at once.
    constexpr Index kShortTurn = Packed::kFormat.bits() * kRowBytes <= 5 * kLineBytes ? 4 : 2;
    const Index turn = call.rows <= 16 ? kShortTurn : kPieceSteps;
    for (Index first = 0; first < steps; first += turn) {
      Step* step = piece;
      reader.template for_each_step<kWeightsAhead>(
          lesser(steps - first, turn), [&]() __attribute__((always_inline)) {
            unroll<kVectors>(TILEGEMM_UNROLLED(v) {
              unroll<kStepTerms>(TILEGEMM_UNROLLED(q) {
                step->terms[q][v] = reader.template term<q(), Step::kHoldsCodes>(v);
              });
              if constexpr (Step::kHoldsSquares) Sums::make_squares(step->terms, v);
              unroll<Step::kRuns>(TILEGEMM_UNROLLED(run) {
                step->floats[run][0][v] = reader.scale(run, v);
                if constexpr (Step::kHasOffsets) {
                  step->floats[run][1][v] = reader.centred_offset(run, v);
                }
              });
            });
            ++step;
          });
      add_tiles(piece, step - piece,
                a + first / kPieceSteps * call.rows * kRoundedPieceBytes +
                    first % kPieceSteps * sizeof(RoundedStep),
                call.rows, sums);
    }
  }

  template <int Format>
  static constexpr auto of() {
    void (*add)(const KernelCall&, const WeightPanel&, std::byte*) = nullptr;
    if constexpr (Sums::takes(kBlockFormats[Format])) add = &add_panel<Format>;
    return add;
  }

  static void multiply(const KernelCall& call) {
    const auto add = kByFormat<IntegerWeights>[format_number(call.b.format)];
    for_each_weight_panel<Isa>(
        call, [&](const WeightPanel& panel, std::byte* sums) { add(call, panel, sums); });
  }

  static constexpr Loop kLoop[]{{&multiply, {&Activations::kPacker}, {nullptr, kWeightTypes}}};
};

template <class Sums, class Isa = Sums::Isa>
constexpr Kernel integer_weights_kernel() {
  Accepts accepts{.b = 0, .is_shortcut = true};
  for (int number = 0; number < kBlockFormatCount; ++number) {
    if (Sums::takes(kBlockFormats[number])) accepts.b |= TypeSet{1} << (kFirstBlockFormat + number);
  }
  return weights_kernel<Isa>(Sums::kName, accepts, Sums::kLanesInACycle * WeightLanes<Isa>::kLanes,
                             IntegerWeights<Isa, Sums>::kLoop);
}

}  // namespace tilegemm::cpu
