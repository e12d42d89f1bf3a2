# pd_add_protobuf(TARGET FILE) makes a library of FILE's messages. Its users include <NAME.pb-c.h>.

# The client borrows the large values that protobuf-c gives a buffer, so they must never be temporary copies.
pkg_check_modules(protobuf_c REQUIRED IMPORTED_TARGET GLOBAL libprotobuf-c>=1.4.1)
find_program(PROTOC_C protoc-c REQUIRED)

function(pd_add_protobuf target file)
  cmake_path(GET file STEM name)
  cmake_path(GET file PARENT_PATH folder)
  set(generated ${PROJECT_BINARY_DIR}/generated)
  file(MAKE_DIRECTORY ${generated})
  add_custom_command(
    OUTPUT ${generated}/${name}.pb-c.c ${generated}/${name}.pb-c.h
    COMMAND ${PROTOC_C} --c_out=${generated} --proto_path=${folder} ${file}
    DEPENDS ${file}
    VERBATIM)
  add_library(${target} STATIC ${generated}/${name}.pb-c.c)
  target_include_directories(${target} SYSTEM PUBLIC ${generated})
  target_link_libraries(${target} PUBLIC PkgConfig::protobuf_c)
endfunction()
