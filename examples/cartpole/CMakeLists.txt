add_executable(cartpole cartpole.c)
target_link_libraries(cartpole PRIVATE pd_client pd_common)
