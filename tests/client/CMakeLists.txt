# It needs a daemon and models, so test_c_client.py runs it.
add_executable(test_client client_test.c)
target_link_libraries(test_client PRIVATE pd_test_main pd_client)
set_target_properties(test_client PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
