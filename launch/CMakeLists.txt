add_executable(gpuprof-agent
    child.c claim.c detach.c environment.c launcher.c main.c options.c parting.c process.c
    program.c rendezvous.c shares.c torchrun.c wrapper.c
    doctor/doctor.c doctor/findings.c doctor/libraries.c doctor/machine.c doctor/network.c
    doctor/trial.c)
target_compile_definitions(gpuprof-agent PRIVATE GP_PRIVATE_DIR="${GP_PRIVATE_DIR}")
target_link_libraries(gpuprof-agent PRIVATE gp_agent ${CMAKE_DL_LIBS})
set_target_properties(gpuprof-agent PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
install(TARGETS gpuprof-agent RUNTIME DESTINATION bin)
install(DIRECTORY slurm DESTINATION share/gpuprof)
configure_file(sweep.sh ${PROJECT_BINARY_DIR}/bin/gpuprof-sweep COPYONLY)
install(PROGRAMS sweep.sh DESTINATION bin RENAME gpuprof-sweep)
