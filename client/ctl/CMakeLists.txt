add_subdirectory(tensor_file)

pkg_check_modules(json_c REQUIRED IMPORTED_TARGET json-c)

# predictload links this too.
add_library(pd_ctl_output STATIC report.c save.c tensor_text.c)
target_link_libraries(pd_ctl_output PUBLIC pd_common PkgConfig::json_c)

file(GLOB commands CONFIGURE_DEPENDS commands/*.c)
add_executable(predictctl limit_options.c local_model.c main.c model_report.c profiler.c replicas.c table.c trace.c ${commands})
target_link_libraries(predictctl PRIVATE pd_client pd_ctl_output pd_engine pd_import_launch pd_tensor_file)
