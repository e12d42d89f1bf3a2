add_library(pd_fuzz_rig STATIC audit.c compose.c models.c peer.c rig.c)
target_link_libraries(pd_fuzz_rig PUBLIC pd_api pd_client)
target_link_options(pd_fuzz_rig INTERFACE LINKER:--wrap=clock_gettime,--wrap=ppoll,--wrap=uv_queue_work,--wrap=pd_log_limited)
