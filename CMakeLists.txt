cmake_minimum_required(VERSION 3.25)
project(predictd VERSION 0.1.0 DESCRIPTION "A low-latency inference daemon" LANGUAGES C)

option(PREDICTD_TESTS "Build the tests" OFF)
option(PREDICTD_WERROR "Treat warnings as errors" OFF)
set(PREDICTD_SANITIZE "" CACHE STRING "Sanitizers to build with, as for -fsanitize")

find_package(PkgConfig REQUIRED)
find_package(Threads REQUIRED)
include(GNUInstallDirs)
include(cmake/Compiler.cmake)
include(cmake/Protobuf.cmake)

add_subdirectory(common)
add_subdirectory(proto)
add_subdirectory(server)
add_subdirectory(client)
add_subdirectory(loadtest)
add_subdirectory(examples/cartpole)

if(PREDICTD_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
