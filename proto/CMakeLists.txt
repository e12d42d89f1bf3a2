pd_add_protobuf(pd_wire_messages ${CMAKE_CURRENT_SOURCE_DIR}/predictd.proto)

add_library(pd_proto STATIC address.c channel.c frame.c message.c ring.c token.c wait.c)
target_link_libraries(pd_proto PUBLIC pd_common pd_wire_messages Threads::Threads)
