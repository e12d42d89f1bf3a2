# In bin/, since it must lie beside the import program.
add_executable(engine-runner runner.c)
target_link_libraries(engine-runner PRIVATE pd_engine pd_import_launch)
add_dependencies(engine-runner predictd-import)
