# Without LITEFUSE_SANITIZE these are only compiled, on request, for the linters' sake.
add_library(fuzz_model_target OBJECT EXCLUDE_FROM_ALL model.cpp)
target_link_libraries(fuzz_model_target PUBLIC litefuse_core)
add_library(fuzz_litertlm_target OBJECT EXCLUDE_FROM_ALL litertlm.cpp)
target_link_libraries(fuzz_litertlm_target PUBLIC litefuse_core)
add_library(fuzz_npy_target OBJECT EXCLUDE_FROM_ALL npy.cpp)
target_include_directories(fuzz_npy_target PUBLIC ../cli)
target_link_libraries(fuzz_npy_target PUBLIC litefuse_core)
if(NOT LITEFUSE_SANITIZE)
  return()
endif()

add_executable(fuzz_model)
target_link_libraries(fuzz_model PRIVATE fuzz_model_target -fsanitize=fuzzer)
add_executable(fuzz_litertlm)
target_link_libraries(fuzz_litertlm PRIVATE fuzz_litertlm_target -fsanitize=fuzzer)
add_executable(fuzz_npy ../cli/npy.cpp ../cli/zip.cpp)
target_link_libraries(fuzz_npy PRIVATE fuzz_npy_target libzip::zip -fsanitize=fuzzer)

# The tests that need no driver, no emulator and no compiler at run time.
if(LITEFUSE_TESTS)
  file(GLOB host_tests CONFIGURE_DEPENDS ../tests/base/*.cpp ../tests/compiler/*.cpp ../tests/graph/*.cpp ../tests/ir/*.cpp
       ../tests/litert/*.cpp ../tests/passes/*.cpp ../tests/reference/*.cpp ../tests/runtime/*.cpp ../tests/tuning/*.cpp)
  list(FILTER host_tests EXCLUDE REGEX op_table_test)  # It checks the docs.
  add_executable(host_tests ${host_tests})
  target_include_directories(host_tests PRIVATE ../tests ${litefuse_generated})
  target_link_libraries(host_tests PRIVATE litefuse_core GTest::gtest_main)
  target_compile_definitions(host_tests PRIVATE LITEFUSE_HOST_TESTS)  # They have no test devices.
  target_compile_options(host_tests PRIVATE -O0)  # Their time goes to the code that they test.
  litefuse_unity(host_tests)
  litefuse_precompile(host_tests <gtest/gtest.h>)
endif()
