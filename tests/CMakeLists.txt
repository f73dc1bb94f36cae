pkg_check_modules(CMOCKA REQUIRED IMPORTED_TARGET cmocka)
foreach(name clock_fit feed frame intervals lookup outbox pace secrets sweep)
    add_executable(test_${name} unit/test_${name}.c)
    target_link_libraries(test_${name} PRIVATE gp_aggregator PkgConfig::CMOCKA)
    add_test(NAME ${name} COMMAND test_${name})
endforeach()
target_sources(test_lookup PRIVATE ${PROJECT_SOURCE_DIR}/agent/tracer/lookup.c)
target_sources(test_pace PRIVATE ${PROJECT_SOURCE_DIR}/agent/tracer/cuda/pace.c)
add_library(guest OBJECT unit/guest.c)
target_link_libraries(guest PUBLIC gp_agent gp_aggregator)
target_link_libraries(test_feed PRIVATE guest)
target_link_libraries(test_outbox PRIVATE gp_agent)

# The ring's test has sources of its own, since TSan and ASan cannot share a program.
function(gp_add_ring_test name)
    set(sources agent/intake.c agent/tracer/board.c agent/tracer/tracer.c proto/array.c
        proto/error.c proto/text.c)
    list(TRANSFORM sources PREPEND ${PROJECT_SOURCE_DIR}/)
    add_executable(test_${name} unit/test_ring.c ${sources})
    target_compile_options(test_${name} PRIVATE ${ARGN})
    target_link_libraries(test_${name} PRIVATE PkgConfig::CMOCKA Threads::Threads m ${ARGN})
    add_test(NAME ${name} COMMAND test_${name})
endfunction()
gp_add_ring_test(ring ${GP_SANITIZER_FLAGS})
if(GPUPROF_SANITIZE)
    gp_add_ring_test(ring_tsan -fsanitize=thread)
endif()

add_subdirectory(fuzz)
add_subdirectory(load)

# What the end-to-end tests run.
add_executable(mpi_job programs/mpi_job.c)
target_link_libraries(mpi_job PRIVATE MPI::MPI_C Threads::Threads)
add_library(fast_clock SHARED programs/fast_clock.c)
target_link_libraries(fast_clock PRIVATE ${CMAKE_DL_LIBS})

if(GP_HAVE_CUPTI)
    # Stand-ins for CUPTI and the driver, under the real names.
    add_library(seam_cupti SHARED seam/cupti.c)
    add_library(seam_driver SHARED seam/driver.c)
    set_target_properties(seam_cupti PROPERTIES OUTPUT_NAME cupti SOVERSION 13)
    set_target_properties(seam_driver PROPERTIES OUTPUT_NAME cuda SOVERSION 1)
    target_link_options(seam_cupti PRIVATE LINKER:--default-symver)
    add_library(seam_nvml SHARED seam/nvml.c) # in a folder of its own, for the tests that want it
    set_target_properties(seam_nvml PROPERTIES
        OUTPUT_NAME nvidia-ml SOVERSION 1 LIBRARY_OUTPUT_DIRECTORY nvml)
    add_library(seam_rival SHARED seam/rival.c)
    target_link_libraries(seam_rival PRIVATE seam_cupti)
    add_library(seam_nvtx SHARED seam/nvtx.c)
    target_link_libraries(seam_nvtx PRIVATE ${CMAKE_DL_LIBS})
    add_library(seam_nccl SHARED seam/nccl.c seam/nvtx.c)
    target_link_libraries(seam_nccl PRIVATE ${CMAKE_DL_LIBS})
    target_compile_options(seam_nccl PRIVATE -fno-optimize-sibling-calls) # so that it is the caller
    add_library(counting_plugin SHARED gpu/jobs/counting_plugin.c)
    add_library(recorder SHARED seam/recorder.c)
    target_link_libraries(recorder PRIVATE seam_cupti)
    add_library(bench_libraries OBJECT bench/floor.c bench/resting.c)
    foreach(target seam_cupti seam_driver seam_nccl seam_nvtx seam_rival recorder bench_libraries)
        target_include_directories(${target} SYSTEM PRIVATE ${GP_CUPTI_INCLUDE_DIRS})
    endforeach()
endif()

if(GP_HAVE_NCCL)
    # The scripts in gpu/ and bench/ build their own copies where they run. These must compile too.
    add_library(gpu_programs OBJECT
        bench/loop.cu gpu/jobs/device_job.cu gpu/jobs/nccl_job.cu gpu/yardstick.cu)
    target_include_directories(gpu_programs SYSTEM PRIVATE ${NCCL_INCLUDE_DIR} ${MPI_C_INCLUDE_DIRS})
endif()
