// The lasting pool of worker threads.
#pragma once

#include <atomic>

#include "core/index.hpp"
#include "core/interrupt.hpp"

namespace tilegemm {

// One thread's share of a parallel loop: it hands out tasks until none is left.
class TaskSource {
 public:
  struct Shared {
    Index count;
    std::atomic<Index> next{0};
    std::atomic<bool> cancelled{false};
  };

  // Only the calling thread has a `poller`.
  TaskSource(Shared& shared, InterruptPoller* poller) : shared_(shared), poller_(poller) {}

  bool next(Index& task) {
    task = shared_.next.fetch_add(1, std::memory_order_relaxed);
    return task < shared_.count;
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
  InterruptPoller* poller_;
  Index unchecked_ = 0;
};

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
