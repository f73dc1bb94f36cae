# Ordinary programs: they know nothing of gpuprof, and take MPI and NCCL from the machine.
set(CMAKE_INSTALL_RPATH "")
if(NOT DEFINED CMAKE_INSTALL_RPATH_USE_LINK_PATH) # a release turns it off
    set(CMAKE_INSTALL_RPATH_USE_LINK_PATH ON)
endif()
set_directory_properties(PROPERTIES LINK_OPTIONS "")

add_library(train_loop OBJECT settings.c train.c)
target_link_libraries(train_loop PUBLIC MPI::MPI_C m)

add_executable(train_cpu backend_cpu.c)
target_compile_options(train_cpu PRIVATE -O3)
target_link_libraries(train_cpu PRIVATE train_loop)
install(TARGETS train_cpu RUNTIME DESTINATION ${GP_PRIVATE_DIR}/examples)
install(PROGRAMS ddp.py DESTINATION ${GP_PRIVATE_DIR}/examples)

if(GP_HAVE_NCCL)
    add_executable(train backend_cuda.cu)
    target_compile_definitions(train PRIVATE OMPI_SKIP_MPICXX)
    target_compile_options(train PRIVATE -arch=all-major)
    target_include_directories(train SYSTEM PRIVATE ${NCCL_INCLUDE_DIR})
    target_link_libraries(train PRIVATE train_loop ${NCCL_LIBRARY})
    install(TARGETS train RUNTIME DESTINATION ${GP_PRIVATE_DIR}/examples)
endif()
