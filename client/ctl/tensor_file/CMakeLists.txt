pkg_check_modules(libzip REQUIRED IMPORTED_TARGET libzip)
find_library(LIBCSV csv REQUIRED)

add_library(pd_tensor_file STATIC arguments.c cell.c columns.c csv.c elements.c fit.c formats.c json.c npy.c npz.c)
target_link_libraries(pd_tensor_file PUBLIC pd_common PRIVATE PkgConfig::libzip ${LIBCSV} ${LIBUNISTRING})
