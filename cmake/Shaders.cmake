# Compiles each shader once for each of its variants, and lists the results in embedded_shaders.inc.
# Everything else about a kernel is a specialisation constant.
#
# A shader names its variants in a comment. "// For Vulkan 1.3: I8_F32 F32" builds two: one with
# ELEMENT_I8 and SUM_F32 defined, and one with ELEMENT_F32 and SUM_F32.
set(SHADER_BINARY_DIR ${PROJECT_BINARY_DIR}/shaders)
file(GLOB_RECURSE shader_sources CONFIGURE_DEPENDS shaders/* src/lists/*)
file(GLOB_RECURSE shaders CONFIGURE_DEPENDS shaders/*.comp)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${shaders})

foreach(path IN LISTS shaders)
  cmake_path(GET path STEM shader)
  file(STRINGS ${path} declaration REGEX "^// For Vulkan")
  if(NOT declaration)
    message(FATAL_ERROR "${path} has no line that starts with \"// For Vulkan\"")
  endif()
  string(REGEX MATCH "1[.][0-9]" version "${declaration}")
  string(REGEX MATCHALL "[A-Z]+[0-9][A-Z0-9_]*" variants "${declaration}")
  foreach(variant IN LISTS variants)
    string(REGEX MATCH "^(([A-Z0-9]+)_)?([A-Z0-9]+)$" _ ${variant})
    set(sum ${CMAKE_MATCH_3})
    set(element ${sum})
    if(CMAKE_MATCH_2)
      set(element ${CMAKE_MATCH_2})
    endif()
    set(name ${shader}_${variant})
    # No -O: it would inline code that specialisation removes, and drivers optimise anyway.
    add_custom_command(
      OUTPUT ${SHADER_BINARY_DIR}/${name}.inc
      COMMAND ${GLSLC} --target-env=vulkan${version} -Werror -mfmt=c -DELEMENT_${element} -DSUM_${sum}
              -I${PROJECT_SOURCE_DIR}/shaders -I${PROJECT_SOURCE_DIR}/src
              ${path} -o ${SHADER_BINARY_DIR}/${name}.inc
      DEPENDS ${shader_sources}
      VERBATIM)
    list(APPEND SHADER_BINARIES ${SHADER_BINARY_DIR}/${name}.inc)
    string(APPEND arrays "constexpr std::uint32_t ${name}[] =\n#include \"${name}.inc\"\n;\n")
    string(APPEND table "{{\"${shader}\", DType::${element}, DType::${sum}}, ${name}},\n")
  endforeach()
endforeach()
add_custom_target(shaders DEPENDS ${SHADER_BINARIES})

file(CONFIGURE OUTPUT ${SHADER_BINARY_DIR}/embedded_shaders.inc
     CONTENT "${arrays}constexpr EmbeddedShader kEmbeddedShaders[]{\n${table}};\n")
