add_subdirectory(tensor_file)

pkg_check_modules(json_c REQUIRED IMPORTED_TARGET json-c)

add_library(pd_ctl_output STATIC save.c text.c)
target_link_libraries(pd_ctl_output PUBLIC pd_common)

file(GLOB commands CONFIGURE_DEPENDS commands/*.c)
add_executable(predictctl main.c report.c table.c tensor_text.c ${commands})
target_link_libraries(predictctl PRIVATE pd_client pd_ctl_output pd_import_launch pd_tensor_file PkgConfig::json_c)
install(TARGETS predictctl)
