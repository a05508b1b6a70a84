# Each library comes from the system if it is there, and else from its repository at a pinned release. Those for pictures
# must be installed.
include(FetchContent)

macro(litefuse_fetch name repository tag)
  message(STATUS "${name} is not installed; fetching ${tag}")
  FetchContent_Declare(${name} GIT_REPOSITORY https://github.com/${repository}.git GIT_TAG ${tag} GIT_SHALLOW ON)
  FetchContent_MakeAvailable(${name})
endmacro()

# Usage: litefuse_import(TARGET HEADER LIBRARY). Makes TARGET if the library is installed. It is for libexif, which has no
# CMake package, and for libzip, whose package in Debian and Ubuntu fails unless libzip's programs are installed too.
function(litefuse_import target header library)
  string(TOUPPER LITEFUSE_${library} prefix)
  find_path(${prefix}_INCLUDE ${header})
  find_library(${prefix}_LIBRARY ${library})
  if(${prefix}_INCLUDE AND ${prefix}_LIBRARY AND NOT TARGET ${target})
    add_library(${target} UNKNOWN IMPORTED)
    set_target_properties(${target} PROPERTIES IMPORTED_LOCATION ${${prefix}_LIBRARY}
                                               INTERFACE_INCLUDE_DIRECTORIES ${${prefix}_INCLUDE})
  endif()
endfunction()

set(CMAKE_POLICY_DEFAULT_CMP0077 NEW)  # So that the variables below override the libraries' options.
find_package(Threads REQUIRED)

find_package(fmt 8 QUIET)
if(NOT fmt_FOUND)
  set(FMT_INSTALL OFF)
  litefuse_fetch(fmt fmtlib/fmt 11.0.2)
endif()

# A wheel must run where fmt is not installed, and some systems have it only as a shared library.
set(litefuse_fmt fmt::fmt)
if(SKBUILD AND fmt_FOUND)
  set(litefuse_fmt fmt::fmt-header-only)
endif()

set(LITEFUSE_FLATC "" CACHE FILEPATH "A flatc for this machine, of the FlatBuffers headers' version, to spare building one")
find_package(FlatBuffers CONFIG QUIET NAMES FlatBuffers Flatbuffers flatbuffers)
if(TARGET flatbuffers::flatbuffers AND (LITEFUSE_FLATC OR TARGET flatbuffers::flatc))
  set(litefuse_flatbuffers flatbuffers::flatbuffers)
  set(litefuse_flatc flatbuffers::flatc)
else()
  set(FLATBUFFERS_BUILD_TESTS OFF)
  set(FLATBUFFERS_BUILD_FLATHASH OFF)
  set(FLATBUFFERS_INSTALL OFF)
  if(LITEFUSE_FLATC OR CMAKE_CROSSCOMPILING)
    set(FLATBUFFERS_BUILD_FLATC OFF)
  endif()
  litefuse_fetch(flatbuffers google/flatbuffers v24.3.25)
  set(litefuse_flatbuffers flatbuffers)
  set(litefuse_flatc flatc)
  if(CMAKE_CROSSCOMPILING AND NOT LITEFUSE_FLATC)
    # A project of its own gets this machine's compiler.
    include(ExternalProject)
    set(litefuse_flatc ${PROJECT_BINARY_DIR}/host_flatc/flatc)
    if(CMAKE_HOST_WIN32)
      string(APPEND litefuse_flatc .exe)
    endif()
    ExternalProject_Add(litefuse_host_flatc SOURCE_DIR ${flatbuffers_SOURCE_DIR} BINARY_DIR ${PROJECT_BINARY_DIR}/host_flatc
                        CMAKE_ARGS -DFLATBUFFERS_BUILD_TESTS=OFF -DFLATBUFFERS_BUILD_FLATLIB=OFF -DFLATBUFFERS_BUILD_FLATHASH=OFF
                        INSTALL_COMMAND "" BUILD_BYPRODUCTS ${litefuse_flatc})
  endif()
endif()
if(LITEFUSE_FLATC)
  set(litefuse_flatc ${LITEFUSE_FLATC})
endif()

# Only headers. It reads the metadata of .litertlm files.
find_path(LITEFUSE_PROTOZERO_INCLUDE protozero/pbf_reader.hpp)
if(NOT LITEFUSE_PROTOZERO_INCLUDE)
  message(STATUS "protozero is not installed; fetching v1.7.1")
  # Its own build would add tests and tools, so the folder named here has none.
  FetchContent_Declare(protozero GIT_REPOSITORY https://github.com/mapbox/protozero.git GIT_TAG v1.7.1 GIT_SHALLOW ON
                                 SOURCE_SUBDIR include)
  FetchContent_MakeAvailable(protozero)
  set(LITEFUSE_PROTOZERO_INCLUDE ${protozero_SOURCE_DIR}/include)
endif()

# Only Khronos's headers: the loaders are opened at run time.
if(LITEFUSE_VULKAN)
  find_path(LITEFUSE_VULKAN_INCLUDE vulkan/vulkan_core.h PATHS ENV VULKAN_SDK PATH_SUFFIXES include)
  if(LITEFUSE_VULKAN_INCLUDE)
    file(STRINGS ${LITEFUSE_VULKAN_INCLUDE}/vulkan/vulkan_core.h litefuse_recent_vulkan REGEX "^#define VK_ARM_shader_core_builtins ")  # From 1.3.230 on.
  endif()
  if(NOT litefuse_recent_vulkan)
    litefuse_fetch(vulkan_headers KhronosGroup/Vulkan-Headers v1.3.290)
    set(LITEFUSE_VULKAN_INCLUDE ${vulkan_headers_SOURCE_DIR}/include)
  endif()
endif()
find_path(LITEFUSE_SPIRV_INCLUDE spirv/unified1/spirv.hpp PATHS ENV VULKAN_SDK PATH_SUFFIXES include)
if(NOT LITEFUSE_SPIRV_INCLUDE)
  litefuse_fetch(spirv_headers KhronosGroup/SPIRV-Headers vulkan-sdk-1.3.290.0)
  set(LITEFUSE_SPIRV_INCLUDE ${spirv_headers_SOURCE_DIR}/include)
endif()
if(LITEFUSE_OPENCL)
  find_path(LITEFUSE_OPENCL_INCLUDE CL/cl.h)
  if(NOT LITEFUSE_OPENCL_INCLUDE)
    litefuse_fetch(opencl_headers KhronosGroup/OpenCL-Headers v2024.05.08)
    set(LITEFUSE_OPENCL_INCLUDE ${opencl_headers_SOURCE_DIR})
  endif()
endif()

litefuse_import(libzip::zip zip.h zip)
if(NOT TARGET libzip::zip)
  foreach(option BUILD_TOOLS BUILD_REGRESS BUILD_OSSFUZZ BUILD_EXAMPLES BUILD_DOC BUILD_SHARED_LIBS LIBZIP_DO_INSTALL
                 ENABLE_BZIP2 ENABLE_LZMA ENABLE_ZSTD ENABLE_COMMONCRYPTO ENABLE_GNUTLS ENABLE_MBEDTLS ENABLE_OPENSSL
                 ENABLE_WINDOWS_CRYPTO)
    set(${option} OFF)
  endforeach()
  litefuse_fetch(libzip nih-at/libzip v1.11.3)
  set(litefuse_static_libzip libzip::zip)
endif()
find_package(nlohmann_json 3 QUIET)
if(NOT nlohmann_json_FOUND)
  litefuse_fetch(nlohmann_json nlohmann/json v3.11.3)
endif()

if((LITEFUSE_CLI OR LITEFUSE_PYTHON) AND LITEFUSE_PICTURES)
  find_package(PNG 1.6.32)
  find_package(JPEG)
  litefuse_import(libexif::exif libexif/exif-data.h exif)
  find_path(LITEFUSE_STB_INCLUDE stb_image_resize.h PATH_SUFFIXES stb)
  if(NOT (PNG_FOUND AND JPEG_FOUND AND TARGET libexif::exif AND LITEFUSE_STB_INCLUDE))
    message(FATAL_ERROR "Pictures need libpng, libjpeg, libexif and stb_image_resize.h: on Debian, libpng-dev libjpeg-dev "
                        "libexif-dev libstb-dev. Install those, or build with -DLITEFUSE_PICTURES=OFF.")
  endif()
endif()

if(LITEFUSE_CLI OR LITEFUSE_PYTHON)
  find_path(LITEFUSE_UTF8_INCLUDE utf8.h PATH_SUFFIXES utf8cpp)
  if(NOT LITEFUSE_UTF8_INCLUDE)
    litefuse_fetch(utfcpp nemtrif/utfcpp v4.0.6)
    set(LITEFUSE_UTF8_INCLUDE ${utfcpp_SOURCE_DIR}/source)
  endif()
  find_package(CLI11 2 QUIET)
  if(NOT CLI11_FOUND)
    litefuse_fetch(CLI11 CLIUtils/CLI11 v2.4.2)
  endif()
endif()

if(LITEFUSE_TESTS)
  find_package(GTest QUIET)
  if(NOT GTest_FOUND)
    set(INSTALL_GTEST OFF)
    set(BUILD_GMOCK OFF)
    litefuse_fetch(googletest google/googletest v1.15.2)
  endif()
endif()
