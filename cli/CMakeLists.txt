# A library, because the Python package has the command too.
file(GLOB command_sources CONFIGURE_DEPENDS *.cpp)
list(FILTER command_sources EXCLUDE REGEX "/main.cpp$")
add_library(litefuse_commands STATIC ${command_sources})
target_include_directories(litefuse_commands PUBLIC .)
target_compile_definitions(litefuse_commands PRIVATE LITEFUSE_VERSION="${PROJECT_VERSION}")
target_link_libraries(litefuse_commands PUBLIC litefuse_core PRIVATE CLI11::CLI11 nlohmann_json::nlohmann_json ZLIB::ZLIB)

# These two are opened at run time, by name or else where the build found them.
target_include_directories(litefuse_commands SYSTEM PRIVATE ${PNG_INCLUDE_DIRS} ${JPEG_INCLUDE_DIRS})
set_source_files_properties(png.cpp PROPERTIES COMPILE_DEFINITIONS LITEFUSE_PNG_LIBRARY="${PNG_LIBRARY}")
set_source_files_properties(jpeg.cpp PROPERTIES COMPILE_DEFINITIONS LITEFUSE_JPEG_LIBRARY="${JPEG_LIBRARY}")

add_executable(litefuse main.cpp)
set_target_properties(litefuse PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
target_link_libraries(litefuse PRIVATE litefuse_commands)
if(LITEFUSE_CLI)
  install(TARGETS litefuse)
endif()
