# A worker sleeps by uv_backend_timeout(), which in older ones may overlook descriptors that epoll has yet to hear of.
pkg_check_modules(libuv REQUIRED IMPORTED_TARGET GLOBAL libuv>=1.44.2)
find_file(ONNX_SCHEMA onnx/onnx.proto REQUIRED)
pd_add_protobuf(pd_onnx_messages ${ONNX_SCHEMA})

add_subdirectory(kernels)
add_subdirectory(engine)
add_subdirectory(agent)
add_subdirectory(import)
add_subdirectory(net)
add_subdirectory(serve)
add_subdirectory(api)
add_subdirectory(http)
add_subdirectory(daemon)
