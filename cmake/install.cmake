# The shared library, and what other projects need to find it once it is installed.
include(CMakePackageConfigHelpers)

add_library(litefuse_shared SHARED $<TARGET_OBJECTS:litefuse_core>)
target_link_libraries(litefuse_shared PRIVATE ${litefuse_core_dependencies})
target_include_directories(litefuse_shared INTERFACE $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
# A C project need not have C++ enabled.
target_compile_features(litefuse_shared INTERFACE $<$<BOOL:$<CXX_COMPILER_ID>>:cxx_std_20>)
set_target_properties(litefuse_shared PROPERTIES OUTPUT_NAME litefuse EXPORT_NAME litefuse VERSION ${PROJECT_VERSION}
                                                 SOVERSION ${PROJECT_VERSION_MAJOR})
# The public classes, functions and namespaces, as their names are mangled.
set(exports litefuse_*)
foreach(name 7devices 11find_device 16set_cache_folder 10TensorInfo 7Options 14InterruptScope 5Model 13DeviceContext 12TensorBuffer 7Session
             12cuda_interop 11diagnostics 2lm 12experimental12GraphBuilder)
  list(APPEND exports _ZN8litefuse${name}* _ZNK8litefuse${name}*)
endforeach()
if(WIN32)
  # Only the C API: there, C++ objects and exceptions cross between libraries only if one compiler built both.
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS include/litefuse/c_api.h)
  file(READ include/litefuse/c_api.h header)
  string(REGEX MATCHALL "litefuse_[a-z_0-9]+\\(" exports "${header}")
  list(TRANSFORM exports REPLACE "\\(" "")
  list(REMOVE_DUPLICATES exports)
endif()
litefuse_export_only(litefuse_shared ${exports})

set(package_folder ${CMAKE_INSTALL_LIBDIR}/cmake/litefuse)
install(TARGETS litefuse_shared EXPORT litefuse)
install(DIRECTORY include/litefuse TYPE INCLUDE)
install(FILES LICENSE NOTICE TYPE DOC)
install(EXPORT litefuse NAMESPACE litefuse:: FILE litefuseConfig.cmake DESTINATION ${package_folder})
write_basic_package_version_file(litefuseConfigVersion.cmake COMPATIBILITY SameMajorVersion)
install(FILES ${PROJECT_BINARY_DIR}/litefuseConfigVersion.cmake DESTINATION ${package_folder})

# Its paths are relative to the file, so that any --prefix works.
file(RELATIVE_PATH to_includes ${CMAKE_INSTALL_FULL_LIBDIR} ${CMAKE_INSTALL_FULL_INCLUDEDIR})
configure_file(cmake/litefuse.pc.in litefuse.pc @ONLY)
install(FILES ${PROJECT_BINARY_DIR}/litefuse.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
