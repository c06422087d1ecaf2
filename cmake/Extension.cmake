# The Python extension: the CPU library, the Vulkan back end and the Cython layer.
find_package(Python REQUIRED COMPONENTS Interpreter Development.Module NumPy)

if(TILEGEMM_VULKAN)
  include(cmake/VulkanBackEnd.cmake)
else()
  target_sources(tilegemm PRIVATE src/cpp/vulkan/absent.cpp)
endif()

set(pyx ${PROJECT_SOURCE_DIR}/src/pyx)
file(GLOB cython_sources CONFIGURE_DEPENDS ${pyx}/*.p*)
add_custom_command(
  OUTPUT _tilegemm.cpp
  COMMAND Python::Interpreter -m cython --cplus --module-name tilegemm._tilegemm -I ${pyx}
          ${pyx}/_tilegemm.pyx -o _tilegemm.cpp
  DEPENDS ${cython_sources}
  VERBATIM)
# Without a target of its own, Cython would wait for every library that the extension links.
add_custom_target(cython DEPENDS _tilegemm.cpp)

Python_add_library(_tilegemm MODULE WITH_SOABI _tilegemm.cpp ${pyx}/threadpoolctl_exports.cpp)
add_dependencies(_tilegemm cython)
target_include_directories(_tilegemm PRIVATE ${pyx})
target_compile_definitions(_tilegemm PRIVATE NPY_NO_DEPRECATED_API=NPY_1_23_API_VERSION
                                             NPY_TARGET_VERSION=NPY_1_23_API_VERSION)
target_link_libraries(_tilegemm PRIVATE Python::NumPy tilegemm)
if(TILEGEMM_VULKAN)
  target_link_libraries(_tilegemm PRIVATE vulkan_runtime)
endif()
install(TARGETS _tilegemm DESTINATION tilegemm)
# The benchmark times the very model that users read.
install(FILES examples/llama.py DESTINATION tilegemm/_bench)
