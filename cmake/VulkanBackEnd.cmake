# The part of the back end that talks to a driver. The loader is opened at run time, not linked.
include(cmake/VulkanDependencies.cmake)
include(cmake/Shaders.cmake)

file(GLOB runtime_sources CONFIGURE_DEPENDS src/cpp/vulkan/runtime/*.cpp)
set(kompute_sources Algorithm.cpp OpAlgoDispatch.cpp Sequence.cpp Tensor.cpp)
list(TRANSFORM kompute_sources PREPEND ${PATCHED_KOMPUTE}/src/)
add_library(kompute OBJECT ${kompute_sources})
target_include_directories(kompute SYSTEM PUBLIC ${PATCHED_KOMPUTE}/src/include
                                                 ${VULKAN_INCLUDE_DIR} ${FMT_INCLUDE_DIR})
target_compile_definitions(
  kompute PUBLIC FMT_HEADER_ONLY KOMPUTE_OPT_LOG_LEVEL_DISABLED=1 VK_NO_PROTOTYPES
                 VULKAN_HPP_DISPATCH_LOADER_DYNAMIC=1)
target_compile_options(kompute PRIVATE -w)

add_library(vulkan_runtime STATIC ${runtime_sources})
add_dependencies(vulkan_runtime shaders)
target_include_directories(vulkan_runtime PRIVATE ${SHADER_BINARY_DIR})
target_compile_options(vulkan_runtime PRIVATE ${TILEGEMM_WARNINGS})
target_link_libraries(vulkan_runtime PRIVATE kompute tilegemm ${CMAKE_DL_LIBS})

# vulkan.hpp takes seconds to parse, so each target parses it once.
set_target_properties(kompute vulkan_runtime PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
