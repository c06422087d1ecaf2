// How many threads a call may use. Each call reads it once, so it may change at any time.
#pragma once

#include <atomic>

namespace tilegemm {

inline std::atomic<int> thread_limit{1};

inline int thread_count() { return thread_limit.load(std::memory_order_relaxed); }
inline void set_thread_count(int count) { thread_limit.store(count, std::memory_order_relaxed); }

}  // namespace tilegemm
