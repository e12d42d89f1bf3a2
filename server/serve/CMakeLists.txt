add_library(pd_serve STATIC backlog.c batcher.c compiling.c desk.c job.c mailbox.c memory.c registry.c runner.c state.c stats.c task.c version.c)
target_link_libraries(pd_serve PUBLIC pd_agent pd_engine pd_wire_messages PkgConfig::libuv)
target_compile_definitions(pd_serve PUBLIC HASH_NONFATAL_OOM=1) # or uthash exits when memory runs out
