cmake_minimum_required(VERSION 3.22)
project(gpuprof VERSION 0.1.0 LANGUAGES C)

option(GPUPROF_CUDA "Build the GPU tracer and example, if the CUDA toolkit is found" ON)
option(GPUPROF_TESTS "Build the tests" OFF)
option(GPUPROF_WERROR "Treat the product's compiler warnings as errors" OFF)
option(GPUPROF_SANITIZE "Build with ASan and UBSan, and the ring's test also with TSan" OFF)
option(GPUPROF_FUZZ "Link the fuzz targets with libFuzzer; needs Clang and GPUPROF_SANITIZE" OFF)

if(NOT CMAKE_BUILD_TYPE)
    set(CMAKE_BUILD_TYPE RelWithDebInfo CACHE STRING "" FORCE)
endif()
set(CMAKE_C_STANDARD 11)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
add_compile_definitions(_GNU_SOURCE)
add_compile_options($<$<COMPILE_LANGUAGE:C>:-Wall$<SEMICOLON>-Wextra>)
include_directories(${PROJECT_SOURCE_DIR})
include_directories(SYSTEM ${PROJECT_BINARY_DIR}/generated)

# The build folder is laid out as an install prefix, so the programs find their parts in either.
set(GP_PRIVATE_DIR lib/gpuprof)

# What is in bin/. Each gets a man page and completion, and the tarball gets its libraries.
set(GP_PROGRAMS
    gpuprof
    gpuprof-agent
    gpuprof-mpi
    gpuprof-sweep)

# An RPATH, unlike a RUNPATH, also serves the libraries' own dependencies.
set(CMAKE_INSTALL_RPATH $ORIGIN/../${GP_PRIVATE_DIR}/bundled)
add_link_options($<$<LINK_LANGUAGE:C>:LINKER:--disable-new-dtags>)

include(cmake/dependencies.cmake)
include(cmake/embed.cmake)
include(cmake/protobuf.cmake)

set(CMAKE_COMPILE_WARNING_AS_ERROR ${GPUPROF_WERROR})
add_subdirectory(proto)
add_subdirectory(agent)
add_subdirectory(launch)
add_subdirectory(aggregator)
add_subdirectory(examples)
include(cmake/sanitizers.cmake)
set(CMAKE_COMPILE_WARNING_AS_ERROR OFF)

if(GPUPROF_TESTS)
    enable_testing()
    add_subdirectory(tests)
endif()

install(DIRECTORY docs/ DESTINATION share/doc/gpuprof/docs)
install(FILES README.md DESTINATION share/doc/gpuprof)
include(cmake/manual.cmake)
include(cmake/package.cmake)
