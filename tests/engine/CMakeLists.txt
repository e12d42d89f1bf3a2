# In bin/, since it must lie beside the import program.
add_executable(engine-runner runner.c)
target_link_libraries(engine-runner PRIVATE pd_engine pd_import_launch)
add_dependencies(engine-runner predictd-import)

add_executable(engine-starver starver.c)
target_link_libraries(engine-starver PRIVATE pd_daemon)
foreach(name malloc calloc pd_bulk_alloc pd_bulk_reserve pd_arena_alloc pd_arena_take pd_arena_copy)
  target_link_options(engine-starver PRIVATE LINKER:--wrap=${name})
endforeach()
