# Compiles each shader once for each accumulator or matrix-unit type, and lists the results in
# embedded_shaders.inc. Everything else about a kernel is a specialisation constant.
set(SHADER_BINARY_DIR ${PROJECT_BINARY_DIR}/shaders)
file(GLOB_RECURSE shader_sources CONFIGURE_DEPENDS shaders/* src/lists/*)
file(MAKE_DIRECTORY ${SHADER_BINARY_DIR})

# No -O: it would inline code that specialisation removes, and drivers optimise anyway.
macro(add_shader source name vulkan_version)
  file(GLOB path shaders/*/${source}.comp)
  add_custom_command(
    OUTPUT ${SHADER_BINARY_DIR}/${name}.inc
    COMMAND ${GLSLC} --target-env=vulkan${vulkan_version} -Werror -mfmt=c ${ARGN}
            -I${PROJECT_SOURCE_DIR}/shaders -I${PROJECT_SOURCE_DIR}/src ${path} -o ${SHADER_BINARY_DIR}/${name}.inc
    DEPENDS ${shader_sources}
    VERBATIM)
  list(APPEND SHADER_BINARIES ${SHADER_BINARY_DIR}/${name}.inc)
  string(APPEND shader_arrays "constexpr std::uint32_t ${name}[] =\n#include \"${name}.inc\"\n;\n")
  string(APPEND shader_table "{\"${name}\", ${name}},\n")
endmacro()

set(sum_names int32 int64 float32 float64 complex64 complex128)
set(sum_macros I32 I64 F32 F64 C64 C128)
foreach(type macro IN ZIP_LISTS sum_names sum_macros)
  foreach(source register direct finish)
    add_shader(${source} ${source}_${type} 1.1 -DSUM_${macro})
  endforeach()
  if(NOT type MATCHES complex)
    add_shader(coopmat coopmat_int8_${type} 1.3 -DELEMENT_I8 -DSUM_${macro})
    add_shader(coopmat coopmat_uint8_${type} 1.3 -DELEMENT_U8 -DSUM_${macro})
  endif()
endforeach()
add_shader(coopmat coopmat_float16_float32 1.3 -DELEMENT_F16 -DSUM_F32)
add_shader(coopmat coopmat_bfloat16_float32 1.3 -DELEMENT_BF16 -DSUM_F32)
add_custom_target(shaders DEPENDS ${SHADER_BINARIES})

file(CONFIGURE OUTPUT ${SHADER_BINARY_DIR}/embedded_shaders.inc
     CONTENT "${shader_arrays}constexpr EmbeddedShader kEmbeddedShaders[]{\n${shader_table}};\n")
