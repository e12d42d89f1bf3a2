# What the fuzzers of model files share.
pkg_check_modules(sketch_libraries REQUIRED IMPORTED_TARGET GLOBAL json-c libzip)
file(GLOB sources CONFIGURE_DEPENDS *.c)
add_library(pd_fuzz_model STATIC ${sources})
target_include_directories(pd_fuzz_model SYSTEM PRIVATE ${hdf5_INCLUDE_DIRS})
target_link_libraries(pd_fuzz_model PUBLIC pd_agent pd_engine pd_import pd_import_launch PkgConfig::sketch_libraries)

# Nowhere else do the importer and the engine share a program, and both have functions of these names.
if(PREDICTD_FUZZ)
  foreach(name axis cast channels_first constant emit expand reduce reshape transpose)
    target_compile_definitions(pd_import PRIVATE pd_${name}=pd_import_${name})
  endforeach()
endif()
