// The loop over rows that norms and RoPE share.
#include <vector>

#include "core/thread_pool.hpp"
#include "cpu/backend.hpp"
#include "cpu/layers/functions.hpp"
#include "cpu/machine.hpp"
#include "cpu/pack/copy_matrix.hpp"
#include "cpu/run/float_mode.hpp"
#include "cpu/run/scratch.hpp"

namespace tilegemm::cpu {
namespace {

// The elements of the rows that are converted together, and of a task.
constexpr Index kPieceElements = 2048;
constexpr Index kTaskElements = 16 * kKiB;

// A piece is a few neighbouring rows of one item. A task is the same piece of several items, which
// for RoPE share their angles.
struct Pieces {
  Index rows;
  Index items;
  Index down;
  Index tasks;

  explicit Pieces(const RowWork& work)
      : rows(std::clamp<Index>(kPieceElements / work.n, 1, work.m)),
        items(greater(4 * kTaskElements / (rows * work.n), 1)),
        down(ceil_div(work.m, rows)),
        tasks(down * ceil_div(work.batch_count(), items)) {}
};

class Norm {
 public:
  explicit Norm(const RowWork& work)
      : work_(work), weight_(as_floats(kWeight)), shift_(as_floats(kShift)) {}

  [[nodiscard]] static Index table_bytes(Index /*rows*/) { return 0; }
  void fill_table(std::byte* /*table*/, Index /*first*/, Index /*rows*/) const {}

  void apply(const std::byte* from, std::byte* to, const std::byte* /*table*/,
             Index /*row*/) const {
    vectors->layers->normalise({from, to, work_.n, weight_, shift_},
                               work_.operation == RowOperation::LayerNorm, work_.epsilon);
  }

 private:
  const std::byte* as_floats(Role role) {
    const Matrix& list = work_.matrices[role];
    if (!work_.uses[role]) return nullptr;
    if (list.holds_rows_of(DType::F32)) return list.data();
    copies_[role].resize(4 * work_.n);
    copy_matrix(list, Matrix::rows_at(copies_[role].data(), 0, DType::F32), 1, work_.n);
    return copies_[role].data();
  }

  const RowWork& work_;
  std::array<std::vector<std::byte>, kShift + 1> copies_;
  const std::byte* weight_;
  const std::byte* shift_;
};

// Its table has the sines and then the cosines of each row.
class Rope {
 public:
  explicit Rope(const RowWork& work)
      : work_(work), is_interleaved_(work.operation == RowOperation::InterleavedRope) {
    steps_.reserve(work.n);
    const double slowdown = work.slowdown();
    double turns = kTurnsInARadian;
    for (Index pair = 0; pair < work.n / 2; ++pair, turns *= slowdown) {
      // The first of a pair loses the second times the sine, as it would gain it turning backwards.
      steps_.push_back(-as_fraction(turns));
      if (is_interleaved_) steps_.push_back(as_fraction(turns));
    }
  }

  [[nodiscard]] Index table_bytes(Index rows) const { return 2 * rows * list_bytes(); }

  void fill_table(std::byte* table, Index first, Index rows) const {
    for (Index row = 0; row < rows; ++row) {
      std::uint64_t position = static_cast<std::uint64_t>(work_.first_position) + first + row;
      if (work_.uses[kPositions]) {
        copy_matrix(work_.matrices[kPositions].at(first + row, 0),
                    Matrix::rows_at(reinterpret_cast<std::byte*>(&position), 0, DType::U64), 1, 1);
      }
      std::byte* sines = table + table_bytes(row);
      std::ranges::transform(steps_, reinterpret_cast<std::uint32_t*>(sines),
                             [position](std::uint64_t step) { return position * step >> 32; });
      vectors->layers->sines_and_cosines(sines, sines + list_bytes(), std::ssize(steps_));
    }
  }

  void apply(const std::byte* from, std::byte* to, const std::byte* table, Index row) const {
    const std::byte* sines = table + table_bytes(row);
    vectors->layers->rotate({from, to, work_.n, sines + list_bytes(), sines}, is_interleaved_);
  }

 private:
  [[nodiscard]] Index list_bytes() const { return 4 * std::ssize(steps_); }

  const RowWork& work_;
  bool is_interleaved_;
  std::vector<std::uint64_t> steps_;  // The angle of each element at position 1.
};

template <class Operation>
void for_each_row(const RowWork& work, const Operation& operation) {
  const Pieces pieces(work);
  const Index items = work.batch_count();
  const bool reads_in_place = work.matrices[kRows].holds_rows_of(DType::F32);
  const bool writes_in_place = work.matrices[kOut].holds_rows_of(DType::F32);
  const Index floats_bytes = reads_in_place && writes_in_place ? 0 : pieces.rows * work.n * 4;
  const Index table_bytes = operation.table_bytes(pieces.rows);
  const Index threads = lesser(thread_count(), 1 + items * work.m * work.n / (2 * kTaskElements));
  run_parallel(pieces.tasks, static_cast<int>(threads), [&](TaskSource& source) {
    const StandardFloatMode mode;
    Scratch scratch(Scratch::footprint(floats_bytes) + table_bytes);
    const Matrix floats = Matrix::rows_at(scratch.take(floats_bytes), 4 * work.n, DType::F32);
    std::byte* table = scratch.take(table_bytes);
    for (Index task = 0; source.next(task);) {
      const Index first = task % pieces.down * pieces.rows;
      const Index rows = lesser(pieces.rows, work.m - first);
      const Index first_item = task / pieces.down * pieces.items;
      operation.fill_table(table, first, rows);
      for (Index item = first_item; item < lesser(first_item + pieces.items, items); ++item) {
        const Matrices matrices = work.item(item);
        const Matrix x = matrices[kRows].at(first, 0);
        const Matrix out = matrices[kOut].at(first, 0);
        const Matrix& from = reads_in_place ? x : floats;
        const Matrix& to = writes_in_place ? out : floats;
        if (!reads_in_place) copy_matrix(x, floats, rows, work.n);
        for (Index row = 0; row < rows; ++row) {
          operation.apply(from.at(row, 0).data(), to.at(row, 0).data(), table, row);
        }
        if (!writes_in_place) copy_matrix(floats, out, rows, work.n);
        source.checkpoint(16 * rows * (work.n + 64));
      }
    }
  });
}

}  // namespace

void transform_rows(const RowWork& work) {
  machine();  // Throws if no instruction set could be selected.
  const StandardFloatMode mode;
  work.rotates() ? for_each_row(work, Rope(work)) : for_each_row(work, Norm(work));
}

}  // namespace tilegemm::cpu
