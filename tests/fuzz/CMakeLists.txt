# pd_add_fuzzer(NAME LIBRARY...) makes a libFuzzer program of NAME_fuzz.c. Other builds only compile it.
function(pd_add_fuzzer name)
  if(PREDICTD_FUZZ)
    add_executable(fuzz_${name} ${name}_fuzz.c)
    target_link_options(fuzz_${name} PRIVATE -fsanitize=fuzzer)
  else()
    add_library(fuzz_${name} OBJECT ${name}_fuzz.c)
  endif()
  target_link_libraries(fuzz_${name} PRIVATE ${ARGN})
endfunction()

add_subdirectory(model)
pd_add_fuzzer(onnx pd_fuzz_model)
pd_add_fuzzer(keras pd_fuzz_model)
