file(GLOB_RECURSE test_sources CONFIGURE_DEPENDS *.cpp)
file(GLOB tool_sources CONFIGURE_DEPENDS tools/*.cpp)
list(FILTER test_sources EXCLUDE REGEX /compatibility/)
if(WIN32)
  list(FILTER test_sources EXCLUDE REGEX "/emulator/(fiber|host_compiler).cpp$")
else()
  list(FILTER test_sources EXCLUDE REGEX /emulator/no_host_compiler.cpp$)
endif()
list(REMOVE_ITEM test_sources ${tool_sources})

add_executable(litefuse_tests ${test_sources})
add_executable(litefuse_write_code ${tool_sources})
set_target_properties(litefuse_tests litefuse_write_code PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
set(generated ${PROJECT_BINARY_DIR}/generated)
target_include_directories(litefuse_tests PRIVATE . ${generated})
target_include_directories(litefuse_write_code PRIVATE . ${generated})
target_link_libraries(litefuse_tests PRIVATE litefuse_core GTest::gtest_main)
target_link_libraries(litefuse_write_code PRIVATE litefuse_core)

# __FILE__ would not do: ccache can make it relative to the build folder.
set_source_files_properties(litert/op_table_test.cpp PROPERTIES COMPILE_DEFINITIONS LITEFUSE_OP_TABLE="${PROJECT_SOURCE_DIR}/docs/ops.md")

if(LITEFUSE_WEBGPU)
  set_source_files_properties(ops/test_devices.cpp PROPERTIES COMPILE_DEFINITIONS LITEFUSE_WITH_WEBGPU)
endif()

# With a CUDA toolkit at hand, one test holds litefuse's declarations of the driver against it.
find_path(LITEFUSE_CUDA_INCLUDE nvrtc.h PATHS ENV CUDA_HOME /usr/local/cuda PATH_SUFFIXES include)
if(LITEFUSE_CUDA_INCLUDE AND NOT MSVC)
  set_source_files_properties(backends/declarations_test.cpp PROPERTIES COMPILE_OPTIONS -idirafter${LITEFUSE_CUDA_INCLUDE})
endif()

# Their time goes to the code that they test, and -O2 would make their build half as long again.
if(CMAKE_BUILD_TYPE STREQUAL Release AND CMAKE_CXX_FLAGS_RELEASE MATCHES -O2)
  target_compile_options(litefuse_tests PRIVATE -O1)
  target_compile_options(litefuse_write_code PRIVATE -O1)
endif()
litefuse_unity(litefuse_tests)
litefuse_precompile(litefuse_tests <gtest/gtest.h>)
include(emulator/emulator.cmake)
add_test(NAME litefuse_tests COMMAND litefuse_tests)
