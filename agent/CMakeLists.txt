add_subdirectory(tracer)

add_library(gp_agent STATIC
    connection.c definitions.c drainer.c feed.c guests.c intake.c outbox.c prober.c samples.c
    sender.c settings.c standings.c tallies.c vault.c versions.c windows.c)
target_link_libraries(gp_agent PUBLIC gp_proto Threads::Threads)
