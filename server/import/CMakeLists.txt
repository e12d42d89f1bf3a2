# What needs no library of others, and so may run in the daemon too.
file(GLOB onnx_sources CONFIGURE_DEPENDS onnx/*.c)
add_library(pd_import_onnx STATIC folder.c job.c map.c ${onnx_sources})
target_link_libraries(pd_import_onnx PUBLIC pd_flat)

add_library(pd_import_launch STATIC launch.c read.c)
target_link_libraries(pd_import_launch PUBLIC pd_import_onnx)
add_dependencies(pd_import_launch predictd-import)

# HDF5 is linked statically: its shared library loads over thirty others, which triples the program's start-up.
pkg_check_modules(import_libraries REQUIRED IMPORTED_TARGET json-c libzip)
pkg_check_modules(hdf5 REQUIRED hdf5)
foreach(name hdf5 sz aec z)
  find_library(STATIC_${name} lib${name}.a HINTS ${hdf5_LIBRARY_DIRS} REQUIRED)
  list(APPEND hdf5_archives ${STATIC_${name}})
endforeach()

file(GLOB_RECURSE keras_sources CONFIGURE_DEPENDS graph/*.c keras/*.c)
add_library(pd_import STATIC foreign.c import.c unzip.c ${keras_sources})
target_include_directories(pd_import SYSTEM PRIVATE ${hdf5_INCLUDE_DIRS})
target_link_libraries(pd_import PUBLIC pd_import_onnx PRIVATE PkgConfig::import_libraries ${hdf5_archives})

add_executable(predictd-import main.c)
target_link_libraries(predictd-import PRIVATE pd_import)
