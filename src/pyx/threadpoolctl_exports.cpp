// threadpoolctl finds a library by the C functions that it exports.
#include "core/thread_pool.hpp"

#ifdef _WIN32
#define TILEGEMM_EXPORT extern "C" __declspec(dllexport)
#else
#define TILEGEMM_EXPORT extern "C" __attribute__((visibility("default")))
#endif

TILEGEMM_EXPORT int tilegemm_get_num_threads() { return tilegemm::thread_count(); }
