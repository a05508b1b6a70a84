# The compiler as WebAssembly: a project of its own, for Emscripten. scripts/web builds it with the package and the page.
cmake_minimum_required(VERSION 3.22)
project(litefuse_web LANGUAGES CXX)
if(NOT EMSCRIPTEN)
  message(FATAL_ERROR "Configure this folder with emcmake, or run scripts/web.")
endif()

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
cmake_path(GET PROJECT_SOURCE_DIR PARENT_PATH root)
include(${root}/cmake/schemas.cmake)

# Both libraries serve as headers alone. Links to their folders keep the host's other headers out of reach.
file(MAKE_DIRECTORY ${PROJECT_BINARY_DIR}/headers)
foreach(header fmt/core.h flatbuffers/flatbuffers.h)
  cmake_path(GET header PARENT_PATH library)
  find_path(LITEFUSE_${library}_INCLUDE ${header} PATHS /usr/local/include /usr/include REQUIRED NO_CMAKE_FIND_ROOT_PATH)
  file(CREATE_LINK ${LITEFUSE_${library}_INCLUDE}/${library} ${PROJECT_BINARY_DIR}/headers/${library} SYMBOLIC)
endforeach()
find_program(litefuse_flatc flatc REQUIRED)

# Of src/, what leads from a model's bytes to WGSL.
set(patterns compiler/* graph/* ir/* kernels/* litert/* passes/* print/wgsl/* reference/* target/* tensor/*
             base/block base/files base/interrupt base/parallel base/text device/submissions
             runtime/exec/probes runtime/model_file runtime/settings)
list(TRANSFORM patterns REPLACE ".+" "${root}/src/\\0.cpp")
file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${patterns} compiler/*.cpp)
list(FILTER sources EXCLUDE REGEX "/litert/file/(bundle|litertlm).cpp$")
add_executable(compiler ${sources})
file(GLOB schemas ${root}/src/litert/file/*.fbs)
litefuse_compile_schemas(compiler litert/file ${schemas})
target_include_directories(compiler PRIVATE ${root}/src ${root}/include)
target_include_directories(compiler SYSTEM PRIVATE ${PROJECT_BINARY_DIR}/headers ${litefuse_generated})
target_compile_definitions(compiler PRIVATE FMT_HEADER_ONLY)
target_compile_options(compiler PRIVATE -Os -fwasm-exceptions -Wall -Wextra -Wno-missing-field-initializers)
target_link_options(compiler PRIVATE -Os -fwasm-exceptions -lembind -sMODULARIZE -sEXPORT_ES6 -sENVIRONMENT=worker
                    -sFILESYSTEM=0 -sDYNAMIC_EXECUTION=0 -sALLOW_MEMORY_GROWTH -sMAXIMUM_MEMORY=4GB -sSTACK_SIZE=8MB)

set(LITEFUSE_UNITY ON)
include(${root}/cmake/unity.cmake)
set(PROJECT_SOURCE_DIR ${root})  # Where the unity build looks for the project's headers.
litefuse_unity(compiler)
# It configures FlatBuffers before including it.
set_source_files_properties(${root}/src/litert/model/custom_options.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
