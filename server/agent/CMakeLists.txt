add_library(pd_agent STATIC agent.c edit.c head.c transforms.c weights.c)
target_link_libraries(pd_agent PUBLIC pd_proto pd_flat PRIVATE m)
