# Usage: litefuse_compile_schemas(TARGET FOLDER SCHEMA...)
# Has flatc write generated/FOLDER/NAME_generated.h for each NAME.fbs before TARGET is compiled.
set(litefuse_generated ${PROJECT_BINARY_DIR}/generated)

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
  target_sources(${target} PRIVATE ${headers})
endfunction()
