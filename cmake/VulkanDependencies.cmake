# Finds glslc, the Vulkan and fmt headers and Kompute's sources, fetching any that are missing.
# To build offline, install the first three and set KOMPUTE_SOURCE_DIR.
set(KOMPUTE_VERSION 0.9.0)
set(KOMPUTE_SHA256 98e583dc6e9731ff6d7a3e3317817e4d93f7b2945929619e29a56325db279949)
set(OLDEST_VULKAN_SDK 1.4.321) # The first with bfloat16 matrices.
set(download_dir ${PROJECT_BINARY_DIR}/downloads)

function(fetch what)
  message(STATUS "Fetching ${what}")
  execute_process(COMMAND ${Python_EXECUTABLE} ${ARGN} RESULT_VARIABLE status
                  OUTPUT_VARIABLE output ERROR_VARIABLE output)
  if(NOT status EQUAL 0)
    message(FATAL_ERROR "${output}\nCould not fetch ${what}, which the Vulkan back end needs. "
                        "Check the network, or build for the CPU alone with\n"
                        "  pip install . -C cmake.define.TILEGEMM_VULKAN=OFF")
  endif()
endfunction()

find_package(Vulkan ${OLDEST_VULKAN_SDK} QUIET COMPONENTS glslc)
find_path(FMT_INCLUDE_DIR fmt/format.h)
if(Vulkan_FOUND AND FMT_INCLUDE_DIR)
  set(GLSLC ${Vulkan_GLSLC_EXECUTABLE})
  set(VULKAN_INCLUDE_DIR ${Vulkan_INCLUDE_DIR})
else()
  set(sdk ${download_dir}/sdk)
  if(NOT EXISTS ${sdk}/complete)
    if(Python_SOABI MATCHES "[0-9]t-")  # Free-threaded; see pyproject.toml.
      set(in_another_python -m uv run --no-project --python 3+gil --with py-rattler>=0.15)
    endif()
    fetch("the shader compiler and headers" ${in_another_python} ${PROJECT_SOURCE_DIR}/tools/conda_install.py ${sdk}
          "shaderc=2026" "libvulkan-headers=1.4.341" "fmt=12")
  endif()
  if(CMAKE_HOST_WIN32)
    set(sdk ${sdk}/Library)
  endif()
  set(GLSLC ${sdk}/bin/glslc)
  set(VULKAN_INCLUDE_DIR ${sdk}/include)
  set(FMT_INCLUDE_DIR ${sdk}/include)
endif()

if(NOT KOMPUTE_SOURCE_DIR)
  set(KOMPUTE_SOURCE_DIR ${download_dir}/kp-${KOMPUTE_VERSION})
  if(NOT EXISTS ${KOMPUTE_SOURCE_DIR})
    # With the hash among the requirements, pip checks the archive before it runs any of it.
    file(WRITE ${download_dir}/kompute.txt "kp==${KOMPUTE_VERSION} --hash=sha256:${KOMPUTE_SHA256}\n")
    fetch("Kompute" -m pip download --no-deps --no-build-isolation --no-binary kp
          --requirement ${download_dir}/kompute.txt --dest ${download_dir})
    file(ARCHIVE_EXTRACT INPUT ${KOMPUTE_SOURCE_DIR}.tar.gz DESTINATION ${download_dir})
  endif()
endif()

# The patch goes on a copy, which leaves the sources that a user supplied as they are.
set(patch ${PROJECT_SOURCE_DIR}/cmake/kompute.patch)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${patch})
set(PATCHED_KOMPUTE ${PROJECT_BINARY_DIR}/kompute)
file(REMOVE_RECURSE ${PATCHED_KOMPUTE})
file(COPY ${KOMPUTE_SOURCE_DIR}/src DESTINATION ${PATCHED_KOMPUTE})
execute_process(COMMAND ${Python_EXECUTABLE} -m patch_ng --directory ${PATCHED_KOMPUTE} ${patch}
                COMMAND_ERROR_IS_FATAL ANY)
