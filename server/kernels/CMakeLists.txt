# The static pthread build: the serial one is not thread-safe, and a shared one starts its pool before our code runs.
find_library(OPENBLAS_ARCHIVE libopenblas.a PATH_SUFFIXES openblas-pthread REQUIRED)
find_path(OPENBLAS_HEADERS cblas.h PATH_SUFFIXES openblas-pthread REQUIRED)
add_library(pd_openblas INTERFACE)
target_include_directories(pd_openblas SYSTEM INTERFACE ${OPENBLAS_HEADERS})
target_link_libraries(pd_openblas INTERFACE ${OPENBLAS_ARCHIVE} Threads::Threads m)

file(GLOB shared_sources CONFIGURE_DEPENDS *.c)
file(GLOB isa_sources CONFIGURE_DEPENDS isa/*.c)

add_library(pd_kernels STATIC ${shared_sources})
target_link_libraries(pd_kernels PUBLIC pd_common m PRIVATE pd_openblas)

# pd_add_isa(NAME LANES FLAG...) builds isa/ for one instruction set. Only vec_fma() fuses a multiply and an add,
# so that no choice of the compiler's can make two paths round differently.
function(pd_add_isa name lanes)
  add_library(pd_kernels_${name} OBJECT ${isa_sources})
  target_compile_definitions(pd_kernels_${name} PRIVATE PD_ISA=${name} PD_LANES=${lanes})
  target_compile_options(pd_kernels_${name} PRIVATE -ffp-contract=off -fno-math-errno ${ARGN})
  if(PREDICTD_SANITIZE)
    target_compile_definitions(pd_kernels_${name} PRIVATE PD_UNSPECIALISED)
  endif()
endfunction()

pd_add_isa(portable 4)
target_sources(pd_kernels PRIVATE $<TARGET_OBJECTS:pd_kernels_portable>)

if(CMAKE_SYSTEM_PROCESSOR STREQUAL "x86_64")
  pd_add_isa(avx2 8 -mavx2 -mfma)
  pd_add_isa(avx512 16 -mavx512f -mavx512dq -mavx512vl -mavx512bw -mfma)
  target_sources(pd_kernels PRIVATE $<TARGET_OBJECTS:pd_kernels_avx2> $<TARGET_OBJECTS:pd_kernels_avx512>)
endif()

# For tests alone: AVX-512's lanes and tiles in plain C, so that a CPU without it runs that logic too.
pd_add_isa(emulated 16 -O1 -Wno-psabi -DPD_UNSPECIALISED)
set_target_properties(pd_kernels_emulated PROPERTIES EXCLUDE_FROM_ALL ON)
