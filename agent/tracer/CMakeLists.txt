# The one library that is loaded into the job. It links libc alone.
add_library(gpuprof-tracer SHARED
    board.c ids.c lookup.c setup.c tracer.c
    mpi/calls.c mpi/collectives.c mpi/communicators.c mpi/library.c mpi/messages.c mpi/requests.c
    mpi/unmatched.c mpi/weak.c
    nvtx/injection.c nvtx/ranges.c)
target_include_directories(gpuprof-tracer SYSTEM PRIVATE ${MPI_C_INCLUDE_DIRS})
target_link_libraries(gpuprof-tracer PRIVATE Threads::Threads ${CMAKE_DL_LIBS})

# nodelete: NCCL closes its plugin with the last communicator.
target_link_options(gpuprof-tracer PRIVATE
    LINKER:-z,nodelete LINKER:-z,defs
    LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
set_target_properties(gpuprof-tracer PROPERTIES
    LINK_DEPENDS ${CMAKE_CURRENT_SOURCE_DIR}/exports.map
    C_VISIBILITY_PRESET hidden
    INSTALL_RPATH ""
    LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/${GP_PRIVATE_DIR})

if(GP_HAVE_CUPTI)
    target_sources(gpuprof-tracer PRIVATE
        cuda/activity.c cuda/buffers.c cuda/callbacks.c cuda/control.c cuda/devices.c cuda/graphs.c
        cuda/launches.c cuda/library.c cuda/memory.c cuda/pace.c cuda/quiet.c cuda/rivals.c
        nccl/chain.c nccl/operations.c nccl/plans.c nccl/plugin.c)
    target_include_directories(gpuprof-tracer SYSTEM PRIVATE ${GP_CUPTI_INCLUDE_DIRS})
    get_filename_component(cupti_folder ${CUPTI_LIBRARY} DIRECTORY)
    target_compile_definitions(gpuprof-tracer PRIVATE GP_CUPTI_FOLDER="${cupti_folder}")
else()
    target_sources(gpuprof-tracer PRIVATE no_cuda.c)
endif()

install(TARGETS gpuprof-tracer LIBRARY DESTINATION ${GP_PRIVATE_DIR})
