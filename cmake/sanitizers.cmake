# Whatever links gp_proto is instrumented. The examples, and the jobs that tests run, are not.
if(GPUPROF_FUZZ AND NOT (GPUPROF_SANITIZE AND CMAKE_C_COMPILER_ID STREQUAL "Clang"))
    message(FATAL_ERROR "GPUPROF_FUZZ needs -DGPUPROF_SANITIZE=ON and -DCMAKE_C_COMPILER=clang")
endif()
if(NOT GPUPROF_SANITIZE)
    return()
endif()

set(undefined -fsanitize=undefined,float-cast-overflow)
set(GP_SANITIZER_FLAGS -fsanitize=address ${undefined} -fno-sanitize-recover=all
    -fno-omit-frame-pointer)
if(CMAKE_C_COMPILER_ID STREQUAL "GNU")
    # As a shared library beside ASan's, UBSan's runtime ignores log_path.
    list(APPEND GP_SANITIZER_FLAGS -static-libasan -static-libubsan)
endif()
target_compile_options(gp_proto PUBLIC ${GP_SANITIZER_FLAGS})
target_link_options(gp_proto PUBLIC ${GP_SANITIZER_FLAGS})
if(GPUPROF_FUZZ)
    target_compile_options(gp_proto PUBLIC -fsanitize=fuzzer-no-link -fno-sanitize-coverage=trace-cmp)
endif()

# The tracer is loaded into programs that have no runtime, so it traps: the job dies of SIGILL.
target_compile_options(gpuprof-tracer PRIVATE ${undefined} -fsanitize-undefined-trap-on-error)
