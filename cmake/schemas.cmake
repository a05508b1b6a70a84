# Usage: litefuse_compile_schemas(TARGET FOLDER SCHEMA...)
# Has flatc write generated/FOLDER/NAME_generated.h for each NAME.fbs before TARGET is compiled.
set(litefuse_generated ${PROJECT_BINARY_DIR}/generated)

add_custom_target(litefuse_schemas)  # All such headers, for the linters.

function(litefuse_compile_schemas target folder)
  set(headers "")
  foreach(schema IN LISTS ARGN)
    cmake_path(GET schema STEM name)
    list(APPEND headers ${litefuse_generated}/${folder}/${name}_generated.h)
  endforeach()
  add_custom_command(
    OUTPUT ${headers}
    COMMAND ${litefuse_flatc} --cpp --scoped-enums --no-warnings -o ${litefuse_generated}/${folder} ${ARGN}
    DEPENDS ${litefuse_flatc} ${ARGN}
    VERBATIM)
  add_custom_target(${target}_schemas DEPENDS ${headers})
  add_dependencies(${target} ${target}_schemas)
  add_dependencies(litefuse_schemas ${target}_schemas)
endfunction()
