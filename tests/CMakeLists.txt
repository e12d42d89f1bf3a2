pkg_check_modules(check REQUIRED IMPORTED_TARGET check)

add_library(pd_test_main STATIC support/main.c)
target_link_libraries(pd_test_main PUBLIC PkgConfig::check pd_common)

# pd_add_test(FOLDER/NAME LIBRARY...) makes a Check program of FOLDER/NAME_test.c.
function(pd_add_test path)
  string(REPLACE "/" "_" name test_${path})
  add_executable(${name} ${PROJECT_SOURCE_DIR}/tests/${path}_test.c)
  target_link_libraries(${name} PRIVATE pd_test_main ${ARGN})
  set_target_properties(${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
  add_test(NAME ${path} COMMAND ${name})
endfunction()

file(GLOB folders CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} */CMakeLists.txt)
list(TRANSFORM folders REPLACE "/CMakeLists.txt" "")
foreach(folder IN LISTS folders)
  add_subdirectory(${folder})
endforeach()
