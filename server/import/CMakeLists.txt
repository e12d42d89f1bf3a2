add_library(pd_import_launch STATIC launch.c)
target_link_libraries(pd_import_launch PUBLIC pd_common)
add_dependencies(pd_import_launch predictd-import)

# HDF5 is linked statically: its shared library loads over thirty others, which triples the program's start-up.
pkg_check_modules(import_libraries REQUIRED IMPORTED_TARGET json-c libzip)
pkg_check_modules(hdf5 REQUIRED hdf5)
foreach(name hdf5 sz aec z)
  find_library(STATIC_${name} lib${name}.a HINTS ${hdf5_LIBRARY_DIRS} REQUIRED)
  list(APPEND hdf5_archives ${STATIC_${name}})
endforeach()

file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.c)
list(FILTER sources EXCLUDE REGEX "/import/(launch|main)\\.c$")
add_library(pd_import STATIC ${sources})
target_include_directories(pd_import SYSTEM PRIVATE ${hdf5_INCLUDE_DIRS})
target_link_libraries(pd_import PUBLIC pd_common pd_onnx_messages PRIVATE PkgConfig::import_libraries ${hdf5_archives})

add_executable(predictd-import main.c)
target_link_libraries(predictd-import PRIVATE pd_import)
