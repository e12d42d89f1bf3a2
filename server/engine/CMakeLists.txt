file(GLOB sources CONFIGURE_DEPENDS *.c ops/*.c)

# An operator family is a table in ops/. Listing them here lets a new one touch only its own file.
set(families "")
foreach(source IN LISTS sources)
  file(STRINGS ${source} tables REGEX "^const pd_op pd_[a-z0-9_]+_ops\\[\\]")
  string(REGEX MATCHALL "pd_[a-z0-9_]+_ops" tables "${tables}")
  foreach(table IN LISTS tables)
    string(APPEND families " X(${table})")
  endforeach()
endforeach()
file(CONFIGURE OUTPUT op_families.h CONTENT "#define PD_OP_FAMILIES(X)${families}\n")

add_library(pd_engine STATIC ${sources})
target_include_directories(pd_engine SYSTEM PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
target_link_libraries(pd_engine PUBLIC pd_flat pd_kernels PRIVATE m)
target_compile_definitions(pd_engine PRIVATE HASH_NONFATAL_OOM=1) # or uthash exits when memory runs out
