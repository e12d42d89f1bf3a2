# The limits that size arrays. libpredictd's users must agree on them, so the header that is installed has their values.

set(header ${PROJECT_SOURCE_DIR}/common/predictd_types.h)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${header})
file(READ ${header} types)

function(pd_limit name most help)
  string(REGEX MATCH "#define PD_${name} ([0-9]+)" definition "${types}")
  set(least ${CMAKE_MATCH_1})
  set(PREDICTD_${name} ${least} CACHE STRING "${help}, from ${least} to ${most}")
  set(value ${PREDICTD_${name}})
  if(NOT value MATCHES "^[1-9][0-9]*$" OR value LESS least OR value GREATER most)
    message(FATAL_ERROR "PREDICTD_${name} is \"${value}\"; expected a whole number from ${least} to ${most}")
  endif()
  if(value GREATER least)
    add_compile_definitions(PD_${name}=${value})
    string(REPLACE "${definition}" "#define PD_${name} ${value}" types "${types}")
    set(types "${types}" PARENT_SCOPE)
  endif()
endfunction()

pd_limit(MAX_RANK 16 "The most dimensions of a tensor")
pd_limit(MAX_PORTS 256 "The most inputs of a model, and the most outputs")
file(CONFIGURE OUTPUT ${PROJECT_BINARY_DIR}/include/predictd_types.h CONTENT "${types}" @ONLY)
