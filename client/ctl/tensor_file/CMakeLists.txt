pkg_check_modules(json_c REQUIRED IMPORTED_TARGET json-c)
pkg_check_modules(libzip REQUIRED IMPORTED_TARGET libzip)
find_library(LIBCSV csv REQUIRED)

add_library(pd_tensor_file STATIC cell.c csv.c elements.c fit.c input.c json.c npy.c npz.c)
target_link_libraries(pd_tensor_file PUBLIC pd_common PRIVATE PkgConfig::json_c PkgConfig::libzip ${LIBCSV})
