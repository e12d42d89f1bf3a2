# Our own programs link the client statically, so that they run from anywhere.
add_library(pd_client INTERFACE)
target_include_directories(pd_client INTERFACE . ${PROJECT_SOURCE_DIR}/common)
target_link_libraries(pd_client INTERFACE pd_proto)
