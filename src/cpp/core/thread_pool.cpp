#include "core/thread_pool.hpp"

#include <condition_variable>
#include <exception>
#include <mutex>
#include <system_error>
#include <thread>

#include "core/fork.hpp"
#include "core/spin.hpp"

namespace tilegemm {
namespace {

class Job {
 public:
  Job(Index tasks, void (*work)(const void*, TaskSource&), const void* context)
      : shared_{tasks}, work_(work), context_(context) {}

  void take_part(InterruptPoller* poller) {
    guarded([&] {
      TaskSource source(shared_, poller);
      work_(context_, source);
    });
  }

  template <class Step>
  void guarded(const Step& step) {
    try {
      step();
    } catch (...) {
      shared_.next = shared_.count;
      if (!shared_.cancelled.exchange(true)) failure_ = std::current_exception();
    }
  }

  [[nodiscard]] bool cancelled() const { return shared_.cancelled; }

  void rethrow_failure() const {
    if (failure_) std::rethrow_exception(failure_);
  }

 private:
  TaskSource::Shared shared_;
  void (*work_)(const void*, TaskSource&);
  const void* context_;
  std::exception_ptr failure_;
};

// The caller offers seats and starts work at once. It waits only for workers that took a seat, so
// a sleeping or descheduled worker delays nobody.
class Pool {
 public:
  bool try_run(Job& job, int helpers, InterruptPoller& poller) {
    if (in_use_.exchange(true)) return false;
    grow_to(helpers);
    job_ = &job;
    finished_ = 0;
    seats_ = helpers;
    wake(helpers);
    job.take_part(&poller);
    await(helpers - seats_.exchange(0), job, poller);
    in_use_ = false;
    return true;
  }

 private:
  void grow_to(int helpers) {
    try {
      for (; workers_ < helpers; ++workers_) std::thread([this] { serve(); }).detach();
    } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch)
      // The system has no more threads to give; the ones we have do the same work.
    }
  }

  void wake(int helpers) {
    const int missing = helpers - (workers_ - sleepers_);
    if (missing <= 0) return;
    const std::scoped_lock lock(mutex_);
    if (missing >= sleepers_) {
      seat_offered_.notify_all();
    } else {
      for (int i = 0; i < missing; ++i) seat_offered_.notify_one();
    }
  }

  void await(int seated, Job& job, InterruptPoller& poller) {
    const auto all_finished = [&] { return finished_ == seated; };
    if (spin_until(all_finished)) return;
    caller_sleeps_ = true;
    while (!all_finished()) {
      if (!job.cancelled()) job.guarded([&] { poller.poll(); });
      std::unique_lock lock(mutex_);
      worker_finished_.wait_for(lock, InterruptPoller::kPeriod, all_finished);
    }
    caller_sleeps_ = false;
  }

  bool take_seat() {
    int seats = seats_;
    while (seats > 0 && !seats_.compare_exchange_weak(seats, seats - 1)) {
    }
    return seats > 0;
  }

  [[noreturn]] void serve() {
    const auto seated = [this] { return take_seat(); };
    while (true) {
      if (!spin_until(seated)) {
        std::unique_lock lock(mutex_);
        ++sleepers_;
        if (seats_ == 0) seat_offered_.wait(lock);
        --sleepers_;
        continue;
      }
      job_->take_part(nullptr);
      ++finished_;
      if (caller_sleeps_) {
        const std::scoped_lock lock(mutex_);
        worker_finished_.notify_one();
      }
    }
  }

  std::atomic<bool> in_use_{false};
  int workers_ = 0;
  Job* job_ = nullptr;
  std::atomic<int> seats_{0};
  std::atomic<int> finished_{0};
  std::atomic<int> sleepers_{0};
  std::atomic<bool> caller_sleeps_{false};
  std::mutex mutex_;
  std::condition_variable seat_offered_;
  std::condition_variable worker_finished_;
};

// Never destroyed: workers outlive static destructors, and a forked child, which has none of the
// threads and may hold a locked mutex, simply starts over.
Pool* pool = new Pool;
[[maybe_unused]] const bool kForkHandled = in_forked_child([] { pool = new Pool; });

}  // namespace

void detail::run_parallel(Index tasks, int threads, void (*work)(const void*, TaskSource&),
                          const void* context) {
  Job job(tasks, work, context);
  InterruptPoller poller;
  const int helpers = static_cast<int>(lesser(threads, tasks)) - 1;
  if (helpers <= 0 || !pool->try_run(job, helpers, poller)) job.take_part(&poller);
  job.rethrow_failure();
}

}  // namespace tilegemm
