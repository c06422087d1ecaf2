cmake_minimum_required(VERSION 3.24)
project(tilegemm LANGUAGES CXX)

option(TILEGEMM_VULKAN "Build the Vulkan back end" ON)
option(TILEGEMM_PYTHON "Build the Python extension, rather than the native self-check" ON)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_VISIBILITY_INLINES_HIDDEN ON)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)

if(NOT CMAKE_CXX_COMPILER_ID MATCHES "GNU|Clang" OR MSVC)
  message(FATAL_ERROR "tilegemm's kernels need GCC 11+ or Clang 16+; on Windows, set CXX=clang++")
endif()

# A fused multiply-add rounds differently, so only the kernels may choose one.
add_compile_options(-ffp-contract=off -fno-math-errno -fno-trapping-math)
# GCC would clear small structures with an instruction that takes as long as a tiny product.
include(CheckCXXCompilerFlag)
check_cxx_compiler_flag(-mstringop-strategy=libcall HAS_STRINGOP_STRATEGY)
if(HAS_STRINGOP_STRATEGY)
  add_compile_options(-mstringop-strategy=libcall)
endif()
set(TILEGEMM_WARNINGS -Wall -Wextra -Wno-missing-field-initializers)

find_package(Threads REQUIRED)
add_library(tilegemm STATIC)
target_include_directories(tilegemm PUBLIC src/cpp src)
target_compile_options(tilegemm PRIVATE ${TILEGEMM_WARNINGS})
target_link_libraries(tilegemm PUBLIC Threads::Threads)

file(GLOB_RECURSE portable_sources CONFIGURE_DEPENDS src/cpp/*.cpp)
list(FILTER portable_sources EXCLUDE REGEX "src/cpp/(cpu/arch/|vulkan/runtime/|vulkan/absent)")
target_sources(tilegemm PRIVATE ${portable_sources})

# Only these files are compiled for more than the baseline; cpu/machine.cpp picks among them.
function(add_instruction_set name)
  target_sources(tilegemm PRIVATE src/cpp/cpu/arch/${name}.cpp)
  set_source_files_properties(src/cpp/cpu/arch/${name}.cpp PROPERTIES COMPILE_OPTIONS "${ARGN}")
endfunction()

include(CheckCXXSymbolExists)
check_cxx_symbol_exists(__x86_64__ "" TARGET_IS_X86_64)
check_cxx_symbol_exists(__aarch64__ "" TARGET_IS_AARCH64)

add_instruction_set(generic)
if(TARGET_IS_X86_64)
  set(avx2 -mavx2 -mfma -mf16c -mprfchw)
  set(avx512 ${avx2} -mavx512f -mavx512bw -mavx512dq -mavx512vl -mprefer-vector-width=512)
  add_instruction_set(avx2 ${avx2})
  add_instruction_set(avx2_vnni ${avx2} -mavxvnni)
  add_instruction_set(avx512 ${avx512})
  add_instruction_set(avx512_vnni ${avx512} -mavx512vnni)
  add_instruction_set(avx512_bf16 ${avx512} -mavx512bf16)
  add_instruction_set(amx ${avx512} -mavx512vnni -mamx-tile -mamx-int8 -mamx-bf16)
elseif(TARGET_IS_AARCH64)
  # GCC's early scheduler moves loads so far up that a full tile no longer fits in the registers.
  if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU")
    set(neon -fno-schedule-insns)
  endif()
  add_instruction_set(neon ${neon})
  add_instruction_set(neon_dot ${neon} -march=armv8.2-a+dotprod)
  add_instruction_set(neon_bf16 ${neon} -march=armv8.2-a+bf16)
  add_instruction_set(neon_i8mm ${neon} -march=armv8.2-a+dotprod+i8mm)
endif()

if(TILEGEMM_PYTHON)
  include(cmake/Extension.cmake)
else()
  include(cmake/SelfCheck.cmake)
endif()
