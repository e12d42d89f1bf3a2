add_library(pd_net STATIC connection.c listener.c poller.c reading.c)
target_link_libraries(pd_net PUBLIC pd_proto PkgConfig::libuv)
