# Also a project of its own, against an installed litefuse: cmake -S examples -B out -DCMAKE_PREFIX_PATH=PREFIX
cmake_minimum_required(VERSION 3.22)
project(litefuse_examples LANGUAGES C CXX)

if(PROJECT_IS_TOP_LEVEL)
  find_package(litefuse 0.1 REQUIRED)
endif()

add_executable(generate generate.cpp)
add_executable(run_model run_model.cpp)
add_executable(run_model_c run_model.c)
add_executable(try_variants try_variants.cpp)
foreach(example generate run_model run_model_c try_variants)
  target_link_libraries(${example} PRIVATE litefuse::litefuse)
  set_target_properties(${example} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_BINARY_DIR})
endforeach()
