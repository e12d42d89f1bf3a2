add_library(pd_client_fixture STATIC fixture.c)
target_link_libraries(pd_client_fixture PUBLIC pd_test_main pd_client)

# They need a daemon and models, so test_c_client.py runs them.
file(GLOB sources CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} *_test.c)
foreach(source IN LISTS sources)
  string(REPLACE "_test.c" "" part ${source})
  add_executable(test_client_${part} ${source})
  target_link_libraries(test_client_${part} PRIVATE pd_client_fixture)
  set_target_properties(test_client_${part} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
endforeach()
