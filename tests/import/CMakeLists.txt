# The launcher runs the program that lies beside its caller, so the test gets a stand-in that misbehaves on request.
pd_add_test(import/launch pd_import_launch)
set_target_properties(test_import_launch PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
target_compile_definitions(test_import_launch PRIVATE REAL_PROGRAM="$<TARGET_FILE:predictd-import>")
configure_file(stand_in.sh predictd-import COPYONLY)

add_library(failing_allocator MODULE failing_allocator.c)
add_library(halting_reader MODULE halting_reader.c)
