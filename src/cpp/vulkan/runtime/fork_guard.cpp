#include "vulkan/runtime/fork_guard.hpp"

#include <algorithm>
#include <csignal>
#include <cstdlib>
#include <span>
#include <string_view>

#if defined(__linux__) && (defined(__x86_64__) || defined(__aarch64__))
#define TILEGEMM_CAN_DISABLE_LIBRARIES
#include <link.h>
#include <sys/mman.h>
#include <ucontext.h>
#include <unistd.h>
#endif

#include "core/errors.hpp"
#include "core/fork.hpp"
#include "core/index.hpp"

namespace tilegemm::vulkan {
namespace {

// In a child, the exit handlers of a driver close the device that the parent is still using, and
// those of a layer wait for threads that are gone. Every other library's handlers must still run,
// and the C library cannot leave some out. So as the child exits, the driver's code is made
// non-executable, and each call into it returns at once.
#ifdef TILEGEMM_CAN_DISABLE_LIBRARIES

// NOLINTBEGIN(performance-no-int-to-ptr)
void return_to_caller(int signal, siginfo_t* fault, void* context) {
  mcontext_t& registers = static_cast<ucontext_t*>(context)->uc_mcontext;
#ifdef __x86_64__
  greg_t& next = registers.gregs[REG_RIP];
  const auto take_return_address = [&] {
    registers.gregs[REG_RSP] += sizeof(greg_t);
    return reinterpret_cast<const greg_t*>(registers.gregs[REG_RSP])[-1];
  };
#else
  auto& next = registers.pc;
  const auto take_return_address = [&] { return registers.regs[30]; };
#endif
  if (fault->si_code == SEGV_ACCERR && fault->si_addr == reinterpret_cast<void*>(next)) {
    next = take_return_address();
  } else {
    std::signal(signal, SIG_DFL);  // A real fault, which now recurs and ends the process.
  }
}

int disable_if_driver(dl_phdr_info* library, std::size_t /*size*/, void* /*data*/) {
  std::string_view name = library->dlpi_name;
  name.remove_prefix(name.rfind('/') + 1);
  constexpr std::string_view kDrivers[]{"libvulkan", "libVkLayer",    "libnvidia-",
                                        "amdvlk",    "libGLX_nvidia", "libEGL_nvidia"};
  if (std::ranges::none_of(kDrivers, [&](auto prefix) { return name.starts_with(prefix); })) {
    return 0;
  }
  for (const auto& segment : std::span(library->dlpi_phdr, library->dlpi_phnum)) {
    if (segment.p_type != PT_LOAD || (segment.p_flags & PF_X) == 0) continue;
    const auto start = static_cast<Index>(library->dlpi_addr + segment.p_vaddr);
    const Index page = round_down(start, sysconf(_SC_PAGESIZE));
    mprotect(reinterpret_cast<void*>(page), start - page + segment.p_memsz, PROT_READ);
  }
  return 0;
}
// NOLINTEND(performance-no-int-to-ptr)

void disable_driver() {
  struct sigaction action = {};
  action.sa_sigaction = return_to_caller;
  action.sa_flags = SA_SIGINFO;
  sigaction(SIGSEGV, &action, nullptr);
  dl_iterate_phdr(disable_if_driver, nullptr);
}

#else
void disable_driver() {}
#endif

}  // namespace

void watch_for_fork() {
  [[maybe_unused]] static const bool kWatching = in_forked_child([] {
    inherited_by_fork = true;
    std::atexit(disable_driver);  // Handlers run newest first, so this precedes the driver's.
  });
}

void refuse_after_fork() {
  if (!inherited_by_fork) return;
  throw DeviceError(
      "this process was forked from one that had opened Vulkan, so it cannot use a GPU; "
      "start workers with multiprocessing's 'spawn' or 'forkserver' method, or use device='cpu'");
}

}  // namespace tilegemm::vulkan
