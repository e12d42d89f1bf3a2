pkg_check_modules(json_c REQUIRED IMPORTED_TARGET json-c)

add_library(pd_fuzz_http STATIC verdict.c)
target_link_libraries(pd_fuzz_http PUBLIC pd_fuzz_rig pd_http PRIVATE PkgConfig::json_c)
