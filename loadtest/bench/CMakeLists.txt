# These compare predictd with ONNX Runtime, so they are built only where that is given; scripts/bench fetches it.
set(PREDICTD_ORT_INCLUDE "" CACHE PATH "For the benchmarks: the folder that holds onnxruntime_c_api.h")
set(PREDICTD_ORT_LIBRARY "" CACHE FILEPATH "For the benchmarks: libonnxruntime.so, no older than that header")
if(NOT PREDICTD_ORT_INCLUDE OR NOT PREDICTD_ORT_LIBRARY)
  return()
endif()

add_library(pd_bench STATIC ort.c race.c samples.c)
target_include_directories(pd_bench SYSTEM PRIVATE ${PREDICTD_ORT_INCLUDE})
target_compile_definitions(pd_bench PRIVATE ORT_LIBRARY="${PREDICTD_ORT_LIBRARY}")
target_link_libraries(pd_bench PUBLIC pd_common m ${CMAKE_DL_LIBS})

pkg_check_modules(bench_json REQUIRED IMPORTED_TARGET json-c)
add_executable(bench-engine engine.c engine_runner.c)
target_link_libraries(bench-engine PRIVATE pd_bench pd_engine pd_import_launch PkgConfig::bench_json)
add_dependencies(bench-engine predictd-import)

foreach(name calls echo)
  add_executable(bench-${name} ${name}.c)
  target_link_libraries(bench-${name} PRIVATE pd_bench pd_client PkgConfig::bench_json)
endforeach()
