add_subdirectory(tracer)

add_library(gp_agent STATIC
    definitions.c drainer.c feed.c guests.c intake.c outbox.c samples.c
    sender.c settings.c standings.c tallies.c vault.c versions.c windows.c
    sensors/nvml.c sensors/placement.c sensors/ports.c sensors/process.c sensors/sampler.c
    sensors/sysfs.c)
target_link_libraries(gp_agent PUBLIC gp_proto Threads::Threads ${CMAKE_DL_LIBS})
