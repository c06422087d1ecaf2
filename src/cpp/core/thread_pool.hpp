// The lasting pool of worker threads.
#pragma once

#include <atomic>
#include <span>

#include "core/index.hpp"
#include "core/interrupt.hpp"

namespace tilegemm {

// How many threads a call may use. Each call reads it once, so it may change at any time.
inline std::atomic<int> thread_limit{1};
inline int thread_count() { return thread_limit.load(std::memory_order_relaxed); }
inline void set_thread_count(int count) { thread_limit.store(count, std::memory_order_relaxed); }

// One thread's share of a parallel loop: it hands out tasks until none is left.
//
// Each thread starts on its own range of the tasks, and then moves on to the others. So from one
// call to the next it meets the data that is in its own cache.
class TaskSource {
 public:
  struct alignas(2 * kCacheLine) Range {
    std::atomic<Index> next{0};
    Index end = 0;
  };

  struct Shared {
    std::span<Range> ranges;
    std::atomic<Index> unfinished_ranges{0};
    std::atomic<bool> cancelled{false};
  };

  // Only the calling thread has a `poller`.
  TaskSource(Shared& shared, Index own_range, InterruptPoller* poller)
      : shared_(shared), range_(own_range), poller_(poller) {}

  bool next(Index& task) {
    const Index ranges = std::ssize(shared_.ranges);
    for (; tried_ < ranges && shared_.unfinished_ranges > 0 && !shared_.cancelled; ++tried_) {
      const Index place = range_ + tried_;
      Range& range = shared_.ranges[place < ranges ? place : place - ranges];
      task = range.next.fetch_add(1, std::memory_order_relaxed);
      if (task == range.end - 1) --shared_.unfinished_ranges;
      if (task < range.end) return true;
    }
    return false;
  }

  // Call between pieces of a task, with their rough count of operations. Throws once the loop is
  // cancelled.
  void checkpoint(Index operations) {
    constexpr Index kOperationsBetweenChecks = Index{1} << 22;
    unchecked_ += operations;
    if (unchecked_ < kOperationsBetweenChecks) return;
    unchecked_ = 0;
    if (shared_.cancelled.load(std::memory_order_relaxed)) throw Interrupted();
    if (poller_ != nullptr) poller_->poll();
  }

 private:
  Shared& shared_;
  Index range_;
  Index tried_ = 0;
  InterruptPoller* poller_;
  Index unchecked_ = 0;
};

// The threads of an OpenMP runtime spin for milliseconds after each job, on the cores that ours
// would need. So a caller that alternates with such jobs can have its work done by those very
// threads. Like OpenMP's own work, that cannot be interrupted.
struct OpenMp {
  void (*parallel)(void (*work)(void*), void* context, unsigned threads, unsigned flags) = nullptr;
  int (*thread_number)() = nullptr;
};
inline OpenMp openmp;
// For the calls of this thread, the size of OpenMP's team, or zero to use our own pool.
inline thread_local int openmp_team_size = 0;

namespace detail {
void run_parallel(Index tasks, int threads, void (*work)(const void*, TaskSource&),
                  const void* context);
}

// Calls `work(TaskSource&)` on this thread and on up to `threads - 1` others, and rethrows the
// first exception. While another caller has the pool, this thread does all the tasks itself.
template <class Work>
void run_parallel(Index tasks, int threads, const Work& work) {
  const auto call = [](const void* context, TaskSource& source) {
    (*static_cast<const Work*>(context))(source);
  };
  detail::run_parallel(tasks, threads, call, &work);
}

}  // namespace tilegemm
