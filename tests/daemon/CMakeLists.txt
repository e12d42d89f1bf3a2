pd_add_test(daemon/balance pd_daemon)

add_library(call_counter MODULE call_counter.c)
target_link_libraries(call_counter PRIVATE ${CMAKE_DL_LIBS})
