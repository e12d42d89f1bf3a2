# The real ring and channel, compiled onto a simulated machine.
add_library(pd_simulated_ring STATIC store_buffers.c ../../proto/channel.c ../../proto/ring.c)
target_compile_options(pd_simulated_ring PRIVATE -include tests/faults/store_buffers.h)
target_link_libraries(pd_simulated_ring PUBLIC PkgConfig::check pd_common)
pd_add_test(faults/wake_up pd_simulated_ring)
