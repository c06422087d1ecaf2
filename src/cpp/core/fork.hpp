// Repairs state that does not survive fork().
#pragma once

#ifndef _WIN32
#include <pthread.h>
#endif

namespace tilegemm {

// Arranges for `repair` to run in every child. Returns whether the platform forks.
inline bool in_forked_child([[maybe_unused]] void (*repair)()) noexcept {
#ifdef _WIN32
  return false;
#else
  return pthread_atfork(nullptr, nullptr, repair) == 0;
#endif
}

}  // namespace tilegemm
