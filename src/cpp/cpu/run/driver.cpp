// Cuts a product into tasks, chunks and strips, and calls the packers and the kernel on them.
#include <cassert>
#include <cstring>
#include <optional>

#include "core/work_sharing.hpp"
#include "cpu/pack/copy_matrix.hpp"
#include "cpu/run/range_guard.hpp"
#include "cpu/run/slice_sums.hpp"

namespace tilegemm::cpu {
namespace {

struct Place {
  Index item, slice, row, col;
};

// Tasks share nothing that they write, so no thread waits for another until the tasks run out.
class Tasks {
 public:
  Tasks(const Problem& problem, const Plan& plan)
      : problem_(problem),
        plan_(plan),
        guard_(problem, plan),
        sum_size_(size_of(plan.total_type)),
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
    if (plan_.slices > 1) slice_sums_.finish();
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
    KernelCall call{};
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

  [[nodiscard]] bool widens_sums() const { return plan_.kernel->sum != plan_.total_type; }

  [[nodiscard]] Index buffer_bytes(Role role, Index lines) const {
    const Packer* packer = plan_.packer(role);
    return packer != nullptr ? packer->bytes(*plan_.kernel, lines, plan_.chunk_depth) : 0;
  }

  // Rows of `a` or columns of `b`, as the kernel reads them.
  Operand load(Role role, const Chunk& chunk, Index first, Index lines, std::byte* buffer) const {
    const Matrix operand = role == kA ? chunk.item[kA] : chunk.item[kB].transposed();
    const PackJob job{problem_, *plan_.kernel, role,        operand, first,
                      chunk.k,  lines,         chunk.depth, buffer};
    const Packer* packer = plan_.packer(role);
    if (packer == nullptr) return unpacked_operand(problem_, plan_, role, job.at(0, 0));
    assert(reinterpret_cast<Index>(buffer) % kCacheLine == 0);
    assert(packer->bytes(job.kernel, lines, job.depth) <=
           buffer_bytes(role, role == kA ? plan_.strip_rows : plan_.block_cols));
    return packer->pack(job);
  }

  // The driver's side of kernels/kernel.hpp.
  void check_contract([[maybe_unused]] const KernelCall& call) const {
    [[maybe_unused]] const Kernel& kernel = *plan_.kernel;
    assert((kernel.accepts.a & set_of(problem_.matrices[kA].type)) != 0);
    assert((kernel.accepts.b & set_of(problem_.matrices[kB].type)) != 0);
    assert(!kernel.accepts.is_shortcut || problem_.allows_shortcuts);
    assert(!plan_.walks_weights() || call.rows <= kMostPanelRows);
    assert(call.rows > 0 && call.cols > 0 && call.depth % kernel.depth_step == 0);
    assert(call.depth <= kernel.steps_for(kMaxChunkDepth));
    assert(call.rows == 1 || std::abs(call.sums_stride) >= call.cols * kernel.lane_size());
    assert(call.addend != call.sums || call.addend_stride == call.sums_stride);
  }

  void multiply(TaskSource& source, WorkSharing<Chunk>& sharing) const {
    const StandardFloatMode mode;
    const Index a_bytes = buffer_bytes(kA, plan_.strip_rows);
    const Index b_bytes = buffer_bytes(kB, plan_.block_cols);
    const Index sum_rows = has_many_chunks() ? plan_.block_rows : plan_.strip_rows;
    const Index sum_bytes =
        plan_.keeps_sums(problem_.k) ? sum_rows * (plan_.block_cols * sum_size_ + kCacheLine) : 0;
    const Index widening_bytes =
        widens_sums() ? plan_.strip_rows * plan_.block_cols * 2 * sum_size_ : 0;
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
        multiply_unpacked(problem_, plan_, place.item, last);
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
    if (plan_.mirrors) chunk.rows = lesser(chunk.rows, place.col + chunk.cols - place.row);
    if (chunk.rows <= 0) return;
    chunk.call.cols = chunk.cols * reals_in(problem_.accumulator);
    chunk.call.conjugates_a = problem_.conjugates_a;
    chunk.call.conjugates_b = problem_.conjugates_b;
    chunk.call.is_lone_tile = plan_.is_lone_tile;
    do {  // An empty K still gives one chunk, of zeros.
      chunk.depth = lesser(plan_.chunk_depth, end - chunk.k);
      chunk.is_first = chunk.k == first;
      chunk.is_last = chunk.k + chunk.depth == end;
      chunk.call.depth = plan_.kernel->steps_for(chunk.depth);
      chunk.call.b = load(kB, chunk, place.col, chunk.cols, worker.b);
      if (worker.sharing) {
        worker.sharing->share(chunk, ceil_div(chunk.rows, plan_.shared_rows),
                              shared_rows_runner(worker));
      } else {
        multiply_rows(chunk, 0, chunk.rows, worker);
      }
      if (plan_.needs_range_guard && place.row == 0) guard_.check_b(chunk.call);
      chunk.k += chunk.depth;
    } while (chunk.k < end);
  }

  // Packed weights are fetched a panel ahead, by the first strip to read them. Any other `b` is
  // fetched a chunk ahead, where it lies.
  [[nodiscard]] Lookahead lookahead(const Chunk& chunk, Index strip, Index rows) const {
    const KernelCall& call = chunk.call;
    if (problem_.has_packed_b() && !plan_.packs_b && strip == 0) {
      return {call.b.data + call.b.panel_stride, call.b.stride, call.b.panel_stride, 0, rows};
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

    // The kernel's stores hide their cache misses behind its arithmetic, as a copy cannot. But an
    // epilogue then goes row by row, which takes long rows.
    const bool sums_go_to_out =
        plan_.kernel_finishes() || (plan_.out_can_hold_sums && row_bytes >= 8 * kCacheLine);

    // Rows a power of two apart would share a cache set, each time that a chunk visits them.
    const bool pads = has_many_chunks() && row_bytes % kKiB == 0 && !widens_sums();
    const Index pitch = row_bytes + (pads ? kCacheLine : 0);

    KernelCall call = chunk.call;
    call.addend_stride = pitch;
    for (Index strip = first; strip < end; strip += plan_.strip_rows) {
      const Index row = place.row + strip;
      std::byte* running = has_many_chunks() ? chunk.sums + strip * pitch : worker.sums;
      Matrix sums = Matrix::rows_at(running, pitch, plan_.total_type);
      if (chunk.is_last && plan_.slices > 1) {
        sums = slice_sums_.of(place.item, place.slice).at(row, place.col);
      } else if (chunk.is_last && sums_go_to_out) {
        sums =
            Matrix::rows_at(item[kOut].at(row, place.col).data(), item[kOut].row_stride, sums.type);
        call.prefetches_sums = plan_.prefetches_out;
      }
      call.rows = lesser(plan_.strip_rows, end - strip);
      call.ahead = lookahead(chunk, strip, call.rows);
      call.addend = chunk.is_first ? nullptr : running;
      call.sums = sums.data();
      call.sums_stride = sums.row_stride;
      if (plan_.kernel_addend) {
        call.addend = item[*plan_.kernel_addend].at(row, place.col).data();
        call.addend_stride = item[*plan_.kernel_addend].row_stride;
      }
      if (plan_.mirrors) skip_lower_triangle(call, chunk, row, sums);
      call.a = load(kA, chunk, row, call.rows, worker.a);
      worker.source.checkpoint(call.rows * (chunk.cols + 16) * (chunk.depth + 16));
      if (!only_checks_range_) multiply_strip(call, worker);
      if (plan_.needs_range_guard) {
        const bool is_first_visit = plan_.mirrors ? row + call.rows > place.col : place.col == 0;
        guard_.check_a(call, is_first_visit, !only_checks_range_);
      }
      if (chunk.is_last && plan_.slices == 1 && !plan_.kernel_finishes() && !only_checks_range_) {
        finish_sums(problem_, item, row, place.col, sums, call.rows, chunk.cols);
      }
    }
  }

  // Sums that the kernel skips still pass through the later steps, so they must not be left as any
  // bits at all: those could be slow to compute with, and raise the floating-point flags.
  void skip_lower_triangle(KernelCall& call, const Chunk& chunk, Index row,
                           const Matrix& sums) const {
    call.diagonal = chunk.place.col - row;
    const bool is_final = chunk.is_last && plan_.slices == 1 && plan_.writes_out_directly;
    if (is_final || call.sums == call.addend) return;
    for (Index r = greater(call.diagonal + 1, 0); r < call.rows; ++r) {
      std::memset(sums.at(r, 0).data(), 0, lesser(r - call.diagonal, chunk.cols) * sum_size_);
    }
  }

  void multiply_strip(const KernelCall& call, const Worker& worker) const {
    check_contract(call);
    if (!widens_sums()) {
      plan_.loop->multiply(call);
      return;
    }
    const DType type = plan_.total_type;
    const Matrix wide = Matrix::rows_at(worker.widening, call.cols * sum_size_, type);
    const Matrix narrow = Matrix::rows_at(wide.at(call.rows, 0).data(),
                                          call.cols * plan_.kernel->lane_size(), plan_.kernel->sum);
    KernelCall exact = call;
    exact.addend = nullptr;
    exact.diagonal = kNoDiagonal;
    exact.sums = narrow.data();
    exact.sums_stride = narrow.row_stride;
    plan_.loop->multiply(exact);
    copy_matrix(narrow, wide, call.rows, call.cols);
    if (call.addend != nullptr) {
      vectors->sum_functions(type).add(wide.data(), call.rows * call.cols, call.addend, {});
    }
    copy_matrix(wide, Matrix::rows_at(call.sums, call.sums_stride, type), call.rows, call.cols);
  }

  const Problem& problem_;
  const Plan& plan_;
  mutable RangeGuard guard_;
  bool only_checks_range_ = false;
  Index sum_size_;
  Index items_;
  Index blocks_down_;
  Index blocks_across_;
  SliceSums slice_sums_;
};

}  // namespace

void run(const Problem& problem, const Plan& plan) {
  if (plan.path == Path::Small && problem.batch_rank == 0) {
    const StandardFloatMode mode;
    multiply_unpacked(problem, plan, 0, 1);
  } else if (plan.path == Path::Across) {
    multiply_across(problem, plan);
  } else {
    Tasks(problem, plan).run();
  }
  if (plan.mirrors) mirror(problem.mirror());
}

}  // namespace tilegemm::cpu
