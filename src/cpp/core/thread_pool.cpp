#include "core/thread_pool.hpp"

#include <cfenv>
#include <condition_variable>
#include <exception>
#include <memory>
#include <mutex>
#include <thread>
#include <vector>

#include "core/fork.hpp"
#include "core/spin.hpp"
#include "core/thread_storage.hpp"

namespace tilegemm {
namespace {

class Job {
 public:
  Job(Index tasks, void (*work)(const void*, TaskSource&), const void* context)
      : tasks_(tasks), work_(work), context_(context) {
    divide({&whole_, 1});
  }

  // There must be a task for each range.
  void divide(std::span<TaskSource::Range> ranges) {
    const Index count = std::ssize(ranges);
    Index first = 0;
    for (Index i = 0; i < count; ++i) {
      ranges[i].next.store(first, std::memory_order_relaxed);
      first += tasks_ / count + (i < tasks_ % count ? 1 : 0);
      ranges[i].end = first;
    }
    shared_.ranges = ranges;
    shared_.unfinished_ranges.store(count, std::memory_order_relaxed);
  }

  void take_part(Index own_range, InterruptPoller* poller) {
    guarded([&] {
      TaskSource source(shared_, own_range, poller);
      work_(context_, source);
    });
  }

  // A worker's floating-point flags go to the caller, as if that had done all the work.
  void help(Index own_range) {
    if (std::fetestexcept(kFloatErrors) != 0) std::feclearexcept(kFloatErrors);
    take_part(own_range, nullptr);
    if (const int raised = std::fetestexcept(kFloatErrors); raised != 0) float_errors_ |= raised;
  }

  template <class Step>
  void guarded(const Step& step) {
    try {
      step();
    } catch (...) {
      if (!shared_.cancelled.exchange(true)) failure_ = std::current_exception();
    }
  }

  [[nodiscard]] bool cancelled() const { return shared_.cancelled; }

  [[nodiscard]] bool has_lost_its_threads() const { return fork_watch_.has_forked(); }

  void rethrow_failure() const {
    if (failure_) std::rethrow_exception(failure_);
    if (has_lost_its_threads()) throw ForkedDuringCall();
    if (float_errors_ != 0) std::feraiseexcept(float_errors_);
  }

 private:
  static constexpr int kFloatErrors = FE_INVALID | FE_OVERFLOW | FE_UNDERFLOW;

  TaskSource::Range whole_;
  TaskSource::Shared shared_;
  Index tasks_;
  void (*work_)(const void*, TaskSource&);
  const void* context_;
  std::exception_ptr failure_;
  std::atomic<int> float_errors_{0};
  ForkWatch fork_watch_;
};

// The caller offers the job to some workers and starts work at once. It waits only for those that
// accepted, so a sleeping or descheduled worker delays nobody.
class Pool {
 public:
  bool try_run(Job& job, int helpers, InterruptPoller& poller) {
    if (in_use_.exchange(true)) return false;
    grow_to(helpers);
    const std::span invited = std::span(workers_).first(lesser(helpers, std::ssize(workers_)));
    if (!invited.empty()) job.divide(std::span(ranges_).first(invited.size() + 1));
    finished_ = 0;
    invited_ = std::ssize(invited);
    for (const auto& worker : invited) worker->offer = &job;
    wake_followers(0);
    job.take_part(0, &poller);
    int accepted = 0;
    for (const auto& worker : invited)
      accepted += worker->offer.exchange(nullptr) == nullptr ? 1 : 0;
    await(accepted, job, poller);
    in_use_ = false;
    return true;
  }

 private:
  struct alignas(2 * kCacheLine) Worker {
    std::atomic<Job*> offer{nullptr};
    std::atomic<bool> sleeps{false};
    std::mutex mutex;
    std::condition_variable job_offered;
  };

  void grow_to(int helpers) {
    try {
      if (std::ssize(ranges_) <= helpers) ranges_ = std::vector<TaskSource::Range>(helpers + 1);
      workers_.reserve(helpers);
      while (std::ssize(workers_) < helpers) {
        auto worker = std::make_unique<Worker>();
        std::thread(&Pool::serve, this, std::ref(*worker), std::ssize(workers_) + 1).detach();
        workers_.push_back(std::move(worker));
      }
    } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch)
      // The system has no more threads to give; the ones we have do the same work.
    }
  }

  // Each wake-up is a system call, so every thread that takes part passes on only a few. The caller
  // is number zero.
  void wake_followers(Index number) {
    constexpr Index kFollowers = 3;
    const Index end = lesser((number + 1) * kFollowers, invited_);
    for (Index i = number * kFollowers; i < end; ++i) wake(*workers_[i]);
  }

  static void wake(Worker& worker) {
    if (!worker.sleeps) return;
    // Once it has let go of the lock, it is sure to be waiting.
    worker.mutex.lock();
    worker.mutex.unlock();
    worker.job_offered.notify_one();
  }

  void await(int accepted, Job& job, InterruptPoller& poller) {
    const auto all_finished = [&] { return finished_ == accepted; };
    if (spin_until(all_finished)) return;
    caller_sleeps_ = true;
    while (!all_finished()) {
      if (!job.cancelled()) job.guarded([&] { poller.poll(); });
      if (job.has_lost_its_threads()) return;
      std::unique_lock lock(mutex_);
      worker_finished_.wait_for(lock, InterruptPoller::kPeriod, all_finished);
    }
    caller_sleeps_ = false;
  }

  [[noreturn]] void serve(Worker& worker, Index own_range) {
    const auto has_offer = [&] { return worker.offer != nullptr; };
    // Until then, the offers that it leaves lying are done by the other threads.
    while (!claim_thread_storage()) std::this_thread::sleep_for(InterruptPoller::kPeriod);
    while (true) {
      if (!spin_until(has_offer)) {
        std::unique_lock lock(worker.mutex);
        worker.sleeps = true;
        // Even if the offer is gone by now, another call is likely to follow.
        if (!has_offer()) worker.job_offered.wait(lock);
        worker.sleeps = false;
      }
      Job* job = worker.offer.exchange(nullptr);
      if (job == nullptr) continue;
      wake_followers(own_range);
      job->help(own_range);
      ++finished_;
      if (caller_sleeps_) {
        const std::scoped_lock lock(mutex_);
        worker_finished_.notify_one();
      }
    }
  }

  std::atomic<bool> in_use_{false};
  std::vector<std::unique_ptr<Worker>> workers_;
  std::vector<TaskSource::Range> ranges_;
  Index invited_ = 0;
  std::atomic<int> finished_{0};
  std::atomic<bool> caller_sleeps_{false};
  std::mutex mutex_;
  std::condition_variable worker_finished_;
};

// The whole team is always started, because a smaller one would make OpenMP end the other threads.
void run_on_openmp(Job& job, int threads) {
  std::vector<TaskSource::Range> ranges(lesser(threads, openmp_team_size));
  job.divide(ranges);
  auto work = [&] {
    const Index number = openmp.thread_number();
    if (number < std::ssize(ranges)) job.take_part(number, nullptr);
  };
  openmp.parallel([](void* context) { (*static_cast<decltype(work)*>(context))(); }, &work,
                  openmp_team_size, 0);
}

// Never destroyed: workers outlive static destructors, and a forked child, which has none of the
// threads and may hold a locked mutex, simply starts over.
Pool* pool = new Pool;
[[maybe_unused]] const bool kForkHandled = in_forked_child([] {
  pool = new Pool;
  openmp = {};  // It would wait for ever for the parent's threads.
});

}  // namespace

void detail::run_parallel(Index tasks, int threads, void (*work)(const void*, TaskSource&),
                          const void* context) {
  Job job(tasks, work, context);
  InterruptPoller poller;
  const int helpers = static_cast<int>(lesser(threads, tasks)) - 1;
  if (helpers > 0 && openmp.parallel != nullptr && openmp_team_size > 1) {
    run_on_openmp(job, helpers + 1);
  } else if (helpers <= 0 || !pool->try_run(job, helpers, poller)) {
    job.take_part(0, &poller);
  }
  job.rethrow_failure();
}

}  // namespace tilegemm
