option(PREDICTD_PYTHON "Build the Python package, for the interpreter that Python_EXECUTABLE names" OFF)
if(NOT PREDICTD_PYTHON)
  return()
endif()

find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.Module NumPy)

set(package ${PROJECT_BINARY_DIR}/python/predictd)

add_library(pd_python MODULE native/agent.c native/arrays.c native/call.c native/describe.c native/episode.c
                             native/inputs.c native/lane.c native/model.c native/module.c native/pending.c
                             native/pool.c native/process.c native/publish.c native/sampler.c)
target_compile_definitions(pd_python PRIVATE Py_LIMITED_API=0x030B0000)
target_compile_options(pd_python PRIVATE -fno-plt)
target_link_libraries(pd_python PRIVATE pd_client pd_proto Python::Module Python::NumPy)
target_link_options(pd_python PRIVATE LINKER:--exclude-libs,ALL)
set_target_properties(pd_python PROPERTIES OUTPUT_NAME _native PREFIX "" SUFFIX .abi3.so
                                           LIBRARY_OUTPUT_DIRECTORY ${package})

# Links to the sources and programs make BUILD/python importable as it is.
file(MAKE_DIRECTORY ${package})
file(CREATE_LINK ${CMAKE_RUNTIME_OUTPUT_DIRECTORY} ${package}/bin SYMBOLIC)
file(GLOB sources CONFIGURE_DEPENDS predictd/*.py predictd/*.pyi predictd/py.typed)
foreach(source IN LISTS sources)
  cmake_path(GET source FILENAME name)
  file(CREATE_LINK ${source} ${package}/${name} SYMBOLIC)
endforeach()
