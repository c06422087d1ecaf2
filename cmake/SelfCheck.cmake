# The native test program, with the sanitizers that TILEGEMM_SANITIZE lists.
add_executable(self_check tests/native/self_check.cpp)
if(TILEGEMM_COMPILE_RUNTIME)
  # The check does not use it, but its target shows that it builds for another system.
  find_package(Python REQUIRED COMPONENTS Interpreter)
  include(cmake/VulkanBackEnd.cmake)
endif()
target_sources(tilegemm PRIVATE src/cpp/vulkan/absent.cpp)
target_compile_options(self_check PRIVATE ${TILEGEMM_WARNINGS})
target_link_libraries(self_check PRIVATE tilegemm)

if(TILEGEMM_SANITIZE)
  # Instrumented kernels take minutes to compile. These two sets use the templates that all share,
  # and the rest meet the guard pages just as they ship.
  set(kernels src/cpp/cpu/arch/generic.cpp src/cpp/cpu/arch/avx2_vnni.cpp)
  set_property(
    SOURCE ${portable_sources} ${kernels} tests/native/self_check.cpp APPEND
    PROPERTY COMPILE_OPTIONS -O1 -UNDEBUG -fsanitize=${TILEGEMM_SANITIZE} -fno-sanitize-recover=all
             -fno-sanitize-address-use-after-scope)
  # These checks would test each captured reference of each unrolled lambda, which triples the
  # time to compile. The address sanitizer still sees every access.
  set_property(
    SOURCE ${kernels} APPEND
    PROPERTY COMPILE_OPTIONS -fno-sanitize=null,alignment,object-size,pointer-overflow,vptr)
  target_link_options(self_check PRIVATE -fsanitize=${TILEGEMM_SANITIZE})
endif()
