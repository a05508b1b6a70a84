find_package(Python 3.10 REQUIRED COMPONENTS Interpreter Development.Module OPTIONAL_COMPONENTS ${SKBUILD_SABI_COMPONENT})
execute_process(COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir OUTPUT_VARIABLE nanobind_folder
                OUTPUT_STRIP_TRAILING_WHITESPACE ERROR_QUIET)
find_package(nanobind CONFIG REQUIRED HINTS ${nanobind_folder} NO_CMAKE_FIND_ROOT_PATH)

if(CMAKE_CXX_COMPILER_ID MATCHES Clang AND NOT MSVC)
  # nanobind uses stderr, which neither the stable ABI's Python.h nor libc++ brings along.
  add_compile_options("SHELL:-include stdio.h")
endif()

# The stable ABI takes effect in a wheel for Python 3.12 or later.
nanobind_add_module(_native STABLE_ABI NOMINSIZE NB_STATIC NB_SUPPRESS_WARNINGS buffers.cpp device_call.cpp gil.cpp lm.cpp native.cpp
                    thread_exit.cpp)
if(NOT WIN32)
  set_source_files_properties(thread_exit.cpp PROPERTIES COMPILE_OPTIONS -fno-exceptions)
endif()
target_link_libraries(_native PRIVATE litefuse_core)
target_compile_definitions(_native PRIVATE LITEFUSE_VERSION="${PROJECT_VERSION}")
nanobind_add_module(_command STABLE_ABI NOMINSIZE NB_STATIC NB_SUPPRESS_WARNINGS command.cpp)
target_link_libraries(_command PRIVATE litefuse_commands)
add_dependencies(_native _command)  # The package needs both.
foreach(extension _native _command)
  if(CMAKE_SYSTEM_NAME STREQUAL Linux)
    litefuse_export_only(${extension} PyInit_${extension})
  endif()
  install(TARGETS ${extension} LIBRARY DESTINATION litefuse COMPONENT python EXCLUDE_FROM_ALL)
endforeach()
install(TARGETS litefuse_delegate LIBRARY DESTINATION litefuse COMPONENT python EXCLUDE_FROM_ALL)

# So that PYTHONPATH=build/python imports the package.
set_target_properties(_native _command PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/litefuse)
file(MAKE_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/litefuse/lm)
file(GLOB modules CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} litefuse/*.py litefuse/lm/*.py)
foreach(module IN LISTS modules)
  file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR}/${module} ${CMAKE_CURRENT_BINARY_DIR}/${module} SYMBOLIC COPY_ON_ERROR)
endforeach()
if(NOT WIN32)  # There, a link takes a privilege.
  file(CREATE_LINK ${PROJECT_BINARY_DIR}/liblitefuse_delegate.so
       ${CMAKE_CURRENT_BINARY_DIR}/litefuse/liblitefuse_delegate.so SYMBOLIC)
endif()
