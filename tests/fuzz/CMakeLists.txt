# A seed is the files of one small run, end to end. In seeds/, `messages` and `stall` are scenarios
# of mpi_job, and the others are simulated.
set(seeds ${CMAKE_CURRENT_BINARY_DIR}/seeds)
file(COPY seeds/ DESTINATION ${seeds})
foreach(name 1-mpi 1-simulated-gpu 1-simulated-ranges)
    file(GLOB files ../runs/${name}/sources/*.gps)
    execute_process(COMMAND ${CMAKE_COMMAND} -E cat ${files} OUTPUT_FILE ${seeds}/${name})
endforeach()

# With libFuzzer or without, each takes -runs=N and -seed=N.
function(gp_add_fuzzer name rounds)
    add_executable(fuzz_${name} ${name}.c)
    if(GPUPROF_FUZZ)
        target_link_options(fuzz_${name} PRIVATE -fsanitize=fuzzer)
    else()
        target_link_libraries(fuzz_${name} PRIVATE fuzz_driver)
        add_test(NAME fuzz_${name} COMMAND fuzz_${name} -seed=1 -runs=${rounds} ${ARGN})
        set_tests_properties(fuzz_${name} PROPERTIES ENVIRONMENT OMP_NUM_THREADS=1)
    endif()
endfunction()

add_library(fuzz_driver OBJECT driver.c)
add_library(fuzz_frames OBJECT frames.c)
target_link_libraries(fuzz_driver PUBLIC gp_proto)
target_link_libraries(fuzz_frames PUBLIC gp_proto PkgConfig::ZSTD ZLIB::ZLIB)

gp_add_fuzzer(batch 1000 ${seeds})
gp_add_fuzzer(ring 500)
gp_add_fuzzer(run 200 ${seeds})
target_link_libraries(fuzz_batch PRIVATE fuzz_frames)
target_link_libraries(fuzz_run PRIVATE fuzz_frames gp_output)
target_link_libraries(fuzz_ring PRIVATE guest)
target_link_options(fuzz_ring PRIVATE LINKER:--wrap=clock_gettime)
