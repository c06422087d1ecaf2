#include "cpu/host.hpp"

#include <array>
#include <cstring>
#include <fstream>
#include <thread>

#ifdef __x86_64__
#include <cpuid.h>
#endif
#ifdef __linux__
#include <sys/auxv.h>
#include <sys/syscall.h>
#include <unistd.h>
#endif
#ifdef __APPLE__
#include <sys/sysctl.h>
#endif
#ifdef _WIN32
#define NOMINMAX
#include <windows.h>
#endif

namespace tilegemm::cpu {
namespace {

template <class... Positions>
bool has_bits(unsigned word, Positions... positions) {
  return (((word >> positions & 1U) != 0) && ...);
}

#ifdef __APPLE__
bool read_setting(const char* name, void* value, std::size_t size) {
  return sysctlbyname(name, value, &size, nullptr, 0) == 0;
}

bool is_set(const char* name) {
  int value = 0;
  return read_setting(name, &value, sizeof value) && value != 0;
}
#endif

#ifdef __x86_64__

// All zero for a leaf that the processor lacks.
Registers cpuid(unsigned leaf, unsigned subleaf = 0) {
  Registers r;
  __get_cpuid_count(leaf, subleaf, &r.eax, &r.ebx, &r.ecx, &r.edx);
  return r;
}

bool is_amd() { return cpuid(0).ebx == signature_AMD_ebx; }

unsigned read_features() {
  const bool has_fma_osxsave_avx_f16c = has_bits(cpuid(1).ecx, 12, 27, 28, 29);
  if (!has_fma_osxsave_avx_f16c) return 0;
  unsigned saved_state = 0;  // NOLINT(misc-const-correctness)
  asm("xgetbv" : "=a"(saved_state) : "c"(0) : "edx");
#ifdef __APPLE__
  // macOS saves a thread's AVX-512 registers only from their first use on.
  if (is_set("hw.optional.avx512f")) saved_state |= 0xE0;
#endif
  const Registers leaf7 = cpuid(7);
  const Registers leaf7_1 = leaf7.eax >= 1 ? cpuid(7, 1) : Registers{};
  if (!has_bits(saved_state, 1, 2) || !has_bits(leaf7.ebx, 5)) return 0;

  unsigned features = kHasAvx2;
  if (has_bits(leaf7_1.eax, 4)) features |= kHasAvx2Vnni;
  if (!has_bits(saved_state, 5, 6, 7) || !has_bits(leaf7.ebx, 16, 17, 30, 31)) return features;
  features |= kHasAvx512;
  if (has_bits(leaf7.ecx, 11)) features |= kHasAvx512Vnni;
  // Intel's cores run the bfloat16 dot product no faster than float32 multiply-adds.
  if (has_bits(leaf7_1.eax, 5) && is_amd()) features |= kHasFastAvx512Bf16;
  if (has_bits(saved_state, 17, 18) && has_bits(leaf7.edx, 22, 24, 25)) features |= kHasAmx;
  return features;
}

void read_processor(Host& host) {
  host.features = read_features();
  if (!is_amd()) {
    host.profile.prefetches_out = true;
    host.profile.store_bound_depth = 16;
  }

  const std::array brand{cpuid(0x80000002), cpuid(0x80000003), cpuid(0x80000004), Registers{}};
  if (brand[0].eax != 0) host.name = reinterpret_cast<const char*>(brand.data());

  read_x86_caches(cpuid, is_amd(), host.profile);
}

#else

[[maybe_unused]] unsigned arm_features(bool has_dot, bool has_bf16, bool has_i8mm) {
  return (has_dot ? kHasNeonDot : 0) | (has_bf16 ? kHasNeonBf16 : 0) |
         (has_i8mm ? kHasNeonI8mm : 0);
}

#ifdef __APPLE__

void read_processor(Host& host) {
  host.features =
      arm_features(is_set("hw.optional.arm.FEAT_DotProd"), is_set("hw.optional.arm.FEAT_BF16"),
                   is_set("hw.optional.arm.FEAT_I8MM"));
  std::array<char, 128> brand{};
  if (read_setting("machdep.cpu.brand_string", brand.data(), brand.size() - 1))
    host.name = brand.data();
  read_setting("hw.l1dcachesize", &host.profile.level1_bytes, sizeof(Index));
  read_setting("hw.l2cachesize", &host.profile.level2_bytes, sizeof(Index));
}

#elif defined(_WIN32)

void read_processor(Host& host) {
  // By number, since older headers lack the names. The second of each pair is the SVE form, which
  // implies the other and which Windows has reported for longer.
  const auto has = [](DWORD feature) { return IsProcessorFeaturePresent(feature) != 0; };
  host.features = arm_features(has(43), has(68) || has(52), has(66) || has(57));
}

#else

void read_processor(Host& host) {
#if defined(__linux__) && defined(__aarch64__)
  const auto second = static_cast<unsigned>(getauxval(AT_HWCAP2));
  host.features =
      arm_features(has_bits(getauxval(AT_HWCAP), 20), has_bits(second, 14), has_bits(second, 13));
#endif
  const auto read = [](const std::string& index, Index& bytes) {
    Index kibibytes = 0;
    std::ifstream("/sys/devices/system/cpu/cpu0/cache/index" + index + "/size") >> kibibytes;
    if (kibibytes > 0) bytes = kibibytes * kKiB;
  };
  read("0", host.profile.level1_bytes);
  read("2", host.profile.level2_bytes);
}

#endif
#endif

}  // namespace

void read_x86_caches(Registers (*cpuid)(unsigned leaf, unsigned subleaf), bool is_amd,
                     Profile& profile) {
  // Where fast and slow cores are mixed, each would answer for itself. Cache sizes decide the order
  // of sums, so all such processors get those of a typical fast core.
  if (const bool is_hybrid = has_bits(cpuid(7, 0).edx, 15); is_hybrid) {
    profile.level1_bytes = 48 * kKiB;
    profile.level2_bytes = 1280 * kKiB;
    return;
  }
  for (unsigned index = 0; index < 4; ++index) {
    const Registers cache = cpuid(is_amd ? 0x8000001D : 4, index);
    const bool holds_data = has_bits(cache.eax, 0);
    const unsigned level = cache.eax >> 5 & 7;
    const Index bytes = Index{(cache.ebx >> 22) + 1} * ((cache.ebx >> 12 & 0x3FF) + 1) *
                        ((cache.ebx & 0xFFF) + 1) * (Index{cache.ecx} + 1);
    if (holds_data && level == 1) profile.level1_bytes = bytes;
    if (holds_data && level == 2) profile.level2_bytes = bytes;
  }
}

Host describe_host() {
  Host host;
  host.profile.cores = greater(std::thread::hardware_concurrency(), 1);
  read_processor(host);
  if (const bool has_few_ways = host.profile.level1_bytes <= 32 * kKiB; has_few_ways) {
    host.profile.stream_depth = host.profile.conflicting_stream_depth = 8;
  }
  // A small cache cannot hold a wide block beside the next one.
  if (host.profile.level2_bytes <= 512 * kKiB) host.profile.least_prefetched_depth = 256;
  return host;
}

bool request_amx() {
#if defined(__linux__) && defined(__x86_64__)
  constexpr int kRequestPermission = 0x1023;
  constexpr int kTileData = 18;
  return syscall(SYS_arch_prctl, kRequestPermission, kTileData) == 0;
#else
  return true;
#endif
}

}  // namespace tilegemm::cpu
