add_library(pd_fuzz_replies STATIC replies.c)
target_link_libraries(pd_fuzz_replies PUBLIC pd_client)
target_link_options(pd_fuzz_replies INTERFACE LINKER:--wrap=pd_dial,--wrap=ppoll)
