#include "cpu/run/driver.hpp"

#include <optional>

#include "core/thread_pool.hpp"
#include "core/work_sharing.hpp"
#include "cpu/pack/copy_matrix.hpp"
#include "cpu/pack/packing.hpp"
#include "cpu/run/epilogue.hpp"
#include "cpu/run/float_mode.hpp"
#include "cpu/run/range_guard.hpp"
#include "cpu/run/scratch.hpp"
#include "cpu/run/slice_sums.hpp"
#include "cpu/run/unpacked.hpp"

namespace tilegemm::cpu {
namespace {

// Tasks share nothing that they write, so no thread waits for another until the tasks run out.
class Tasks {
 public:
  Tasks(const Problem& problem, const Plan& plan, const VectorFunctions& functions)
      : problem_(problem),
        plan_(plan),
        functions_(functions),
        packer_(problem, plan, functions),
        guard_(problem, plan, functions),
        sum_size_(size_of(problem.accumulator)),
        items_(problem.batch_count()),
        blocks_down_(ceil_div(problem.m, plan.block_rows)),
        blocks_across_(ceil_div(problem.n, plan.block_cols)),
        slice_sums_(problem, plan) {}

  void run() {
    // A product that the guard stops is redone, which it cannot be once it has overwritten `c`.
    only_checks_range_ = plan_.needs_range_guard && problem_.out_is_c();
    if (only_checks_range_) run_tasks();
    only_checks_range_ = false;
    run_tasks();
    if (plan_.slices > 1) slice_sums_.finish(functions_);
  }

 private:
  // One chunk of K for one block, with its part of `b` ready for the kernel.
  struct Chunk {
    Matrices item;
    Place place;
    Index rows;
    Index cols;
    Index k;
    std::byte* sums;  // Where the block's sums wait for the next chunk.
    Index depth = 0;
    bool is_first = false;
    bool is_last = false;
    Block block{};
  };

  // What one thread works with.
  struct Worker {
    TaskSource& source;
    std::byte* a;
    std::byte* b;
    std::byte* sums;
    std::byte* widening;
    std::optional<WorkSharing<Chunk>::Member> sharing;
  };

  void run_tasks() const {
    const Index count =
        ceil_div(items_, plan_.block_items) * plan_.slices * blocks_down_ * blocks_across_;
    WorkSharing<Chunk> sharing(shares_rows() ? plan_.threads : 0);
    run_parallel(count, plan_.threads, [&](TaskSource& source) { multiply(source, sharing); });
  }

  [[nodiscard]] auto shared_rows_runner(const Worker& worker) const {
    return [this, &worker](const Chunk& chunk, Index piece) {
      const Index first = piece * plan_.shared_rows;
      multiply_rows(chunk, first, lesser(first + plan_.shared_rows, chunk.rows), worker);
    };
  }

  [[nodiscard]] bool has_many_chunks() const { return problem_.k > plan_.chunk_depth; }
  [[nodiscard]] bool shares_rows() const { return plan_.shared_rows > 0; }

  void multiply(TaskSource& source, WorkSharing<Chunk>& sharing) const {
    const StandardFloatMode mode;
    const Index a_bytes = packer_.a_bytes(plan_.strip_rows, plan_.chunk_depth);
    const Index b_bytes = packer_.b_bytes(plan_.chunk_depth, plan_.block_cols);
    const Index sum_rows = has_many_chunks() ? plan_.block_rows : plan_.strip_rows;
    const Index sum_bytes =
        plan_.keeps_sums(problem_.k) ? sum_rows * plan_.block_cols * sum_size_ : 0;
    const Index widening_bytes =
        plan_.widens_sums ? plan_.strip_rows * plan_.block_cols * (sum_size_ + 4) : 0;
    Scratch scratch(Scratch::footprint(a_bytes) + Scratch::footprint(b_bytes) +
                    Scratch::footprint(sum_bytes) + widening_bytes);
    Worker worker{source, scratch.take(a_bytes), scratch.take(b_bytes), scratch.take(sum_bytes),
                  scratch.take(widening_bytes)};
    if (shares_rows()) worker.sharing.emplace(sharing);

    for (Index task = 0; source.next(task);) {
      Place place{};
      place.col = task % blocks_across_ * plan_.block_cols;
      task /= blocks_across_;
      place.row = task % blocks_down_ * plan_.block_rows;
      task /= blocks_down_;
      place.slice = task % plan_.slices;
      place.item = task / plan_.slices * plan_.block_items;
      const Index last = lesser(place.item + plan_.block_items, items_);
      if (plan_.path == Path::Small) {
        multiply_in_place(problem_, plan_, place.item, last);
        source.checkpoint((last - place.item) * (problem_.m * problem_.n * problem_.k + 1000));
        continue;
      }
      for (; place.item < last; ++place.item) multiply_block(place, worker);
    }
    if (worker.sharing) worker.sharing->help(shared_rows_runner(worker));
  }

  void multiply_block(const Place& place, Worker& worker) const {
    const Index first = place.slice * plan_.slice_depth;
    const Index end = lesser(first + plan_.slice_depth, problem_.k);
    Chunk chunk{.item = problem_.item(place.item),
                .place = place,
                .rows = lesser(plan_.block_rows, problem_.m - place.row),
                .cols = lesser(plan_.block_cols, problem_.n - place.col),
                .k = first,
                .sums = worker.sums};
    chunk.block.cols = chunk.cols * reals_in(problem_.accumulator);
    do {  // An empty K still gives one chunk, of zeros.
      chunk.depth = lesser(plan_.chunk_depth, end - chunk.k);
      chunk.is_first = chunk.k == first;
      chunk.is_last = chunk.k + chunk.depth == end;
      chunk.block.depth = packer_.lanes(chunk.depth);
      packer_.load_b(chunk.item[kB], chunk.k, place.col, chunk.depth, chunk.cols, worker.b,
                     chunk.block);
      if (worker.sharing) {
        worker.sharing->share(chunk, ceil_div(chunk.rows, plan_.shared_rows),
                              shared_rows_runner(worker));
      } else {
        multiply_rows(chunk, 0, chunk.rows, worker);
      }
      if (plan_.needs_range_guard && place.row == 0) guard_.check_b(chunk.block);
      chunk.k += chunk.depth;
    } while (chunk.k < end);
  }

  // Packed weights are fetched a panel ahead, by the first strip to read them. Any other `b` is
  // fetched a chunk ahead, where it lies.
  [[nodiscard]] Lookahead lookahead(const Chunk& chunk, Index strip, Index rows) const {
    const Block& block = chunk.block;
    if (problem_.has_packed_b() && !plan_.packs_b && strip == 0) {
      return {block.b + block.b_panel_stride, block.b_stride, block.b_panel_stride, 0, rows};
    }
    if (!plan_.prefetches_b || chunk.is_last) return {};
    const Matrix next = chunk.item[kB].at(chunk.k + chunk.depth, chunk.place.col);
    return {next.data(), next.row_stride, plan_.kernel->tile_cols * next.col_stride, strip,
            chunk.rows};
  }

  void multiply_rows(const Chunk& chunk, Index first, Index end, const Worker& worker) const {
    const Matrices& item = chunk.item;
    const Place& place = chunk.place;
    const Index row_bytes = chunk.cols * sum_size_;

    // The kernel's stores hide their cache misses behind its arithmetic, as a copy cannot. But the
    // epilogue then goes row by row, which takes long rows.
    const bool finishes_in_out = plan_.out_can_hold_sums && !plan_.writes_out_directly &&
                                 plan_.slices == 1 && row_bytes >= 8 * kCacheLine;

    Block block = chunk.block;
    block.addend_stride = row_bytes;
    for (Index strip = first; strip < end; strip += plan_.strip_rows) {
      const Index row = place.row + strip;
      std::byte* running = has_many_chunks() ? chunk.sums + strip * row_bytes : worker.sums;
      block.rows = lesser(plan_.strip_rows, end - strip);
      block.ahead = lookahead(chunk, strip, block.rows);
      block.addend = chunk.is_first ? nullptr : running;
      block.sums = running;
      block.sums_stride = row_bytes;
      if (chunk.is_last && plan_.slices > 1) {
        block.sums = slice_sums_.at({place.item, place.slice, row, place.col});
        block.sums_stride = slice_sums_.row_stride();
      } else if (chunk.is_last && (plan_.writes_out_directly || finishes_in_out)) {
        block.sums = item[kOut].at(row, place.col).data();
        block.sums_stride = item[kOut].row_stride;
        block.prefetches_sums = plan_.prefetches_out;
      }
      packer_.load_a(item[kA].at(row, chunk.k), block.rows, chunk.depth, worker.a, block);
      worker.source.checkpoint(block.rows * (chunk.cols + 16) * (chunk.depth + 16));
      if (!only_checks_range_) multiply_strip(block, worker);
      if (plan_.needs_range_guard) guard_.check_a(block, place.col, !only_checks_range_);
      if (only_checks_range_) continue;
      if (chunk.is_last && finishes_in_out) {
        finish_in_out(problem_, functions_, item, row, place.col, block.rows, chunk.cols);
      } else if (chunk.is_last && plan_.slices == 1 && !plan_.writes_out_directly) {
        finish_sums(problem_, functions_, item, row, place.col, running, block.rows, chunk.cols);
      }
    }
  }

  void multiply_strip(const Block& block, const Worker& worker) const {
    if (!plan_.widens_sums) {
      plan_.multiply()(block);
      return;
    }
    const DType type = problem_.accumulator;
    const Matrix wide = Matrix::rows_at(worker.widening, block.cols * sum_size_, type);
    const Matrix narrow =
        Matrix::rows_at(wide.at(block.rows, 0).data(), block.cols * 4, DType::I32);
    Block exact = block;
    exact.addend = nullptr;
    exact.sums = narrow.data();
    exact.sums_stride = narrow.row_stride;
    plan_.multiply()(exact);
    copy_matrix(functions_, narrow, wide, block.rows, block.cols);
    if (block.addend != nullptr) {
      functions_.sum_functions(type).add(wide.data(), block.rows * block.cols, block.addend, {});
    }
    copy_matrix(functions_, wide, Matrix::rows_at(block.sums, block.sums_stride, type), block.rows,
                block.cols);
  }

  const Problem& problem_;
  const Plan& plan_;
  const VectorFunctions& functions_;
  Packer packer_;
  mutable RangeGuard guard_;
  bool only_checks_range_ = false;
  Index sum_size_;
  Index items_;
  Index blocks_down_;
  Index blocks_across_;
  SliceSums slice_sums_;
};

}  // namespace

void run(const Problem& problem, const Plan& plan, const VectorFunctions& functions) {
  if (plan.path == Path::Small && problem.batch_rank == 0) {
    const StandardFloatMode mode;
    multiply_in_place(problem, plan, 0, 1);
  } else {
    Tasks(problem, plan, functions).run();
  }
}

}  // namespace tilegemm::cpu
