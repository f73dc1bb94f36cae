add_library(gp_aggregator STATIC
    collect/collector.c collect/echo.c collect/listener.c collect/roster.c collect/store.c
    collect/doorman.c collect/herald.c collect/kinship.c collect/spool.c collect/succession.c
    collect/tenure.c collect/uplink.c
    import/alignment.c import/describe.c import/fields.c import/glossary.c import/groups.c
    import/harvest.c import/join.c import/lineup.c import/pairing.c import/part.c import/reader.c
    import/scanner.c import/stash.c import/traces.c import/walker.c import/writer.c
    team/parcel.c team/team.c
    timeline/admit.c timeline/enqueued.c timeline/loader.c timeline/relays.c timeline/stream.c
    timeline/clock_fit.c timeline/cursor.c timeline/dictionary.c timeline/health.c timeline/keys.c
    timeline/members.c timeline/run.c timeline/source.c timeline/wall_map.c
    timeline/attempts.c timeline/demangle.c timeline/handover.c timeline/standing.c
    timeline/levels.c timeline/readings.c timeline/world.c
    timeline/labels.c timeline/scopes.c timeline/traced.c timeline/words.c
    steps/beats.c steps/cover.c steps/marked.c steps/own.c steps/period.c steps/rhythm.c
    steps/steps.c steps/updates.c
    analysis/attribution.c analysis/bandwidth.c analysis/causes.c analysis/collectives.c
    analysis/company.c analysis/copies.c analysis/durations.c analysis/exchanges.c analysis/fits.c
    analysis/kernels.c analysis/lateness.c analysis/meeting.c analysis/overall.c analysis/pattern.c
    analysis/phases.c analysis/profile.c analysis/ranks.c analysis/reducer.c analysis/report.c
    analysis/step_times.c analysis/stragglers.c analysis/sweep.c analysis/table.c analysis/traits.c
    analysis/handoff.c analysis/joiner.c analysis/pass.c
    analysis/setup.c analysis/whatif.c analysis/windows.c analysis/worker.c
    analysis/findings/coverage.c analysis/findings/diagnosis.c analysis/findings/idle.c
    analysis/findings/opening.c analysis/findings/transfer.c analysis/findings/waiting.c
    analysis/cleared.c analysis/stalls.c analysis/findings/stalls.c
    analysis/machine/alerts.c analysis/machine/memory.c analysis/machine/reasons.c
    analysis/machine/sensors.c analysis/machine/survey.c analysis/findings/machine.c
    analysis/replay/prepare.c analysis/replay/replay.c analysis/replay/track.c
    analysis/scene/lane.c analysis/scene/scene.c analysis/scene/strips.c
    live/follower.c live/tail.c live/trend.c live/view.c
    roofline/effort.c roofline/figures.c roofline/gather.c roofline/ncu.c roofline/roofline.c
    roofline/sheet.c roofline/weights.c
    study/compare.c study/entries.c study/estimate.c study/movers.c study/scaling.c study/study.c
    study/machines.c study/verdicts.c)
target_link_libraries(gp_aggregator
    PUBLIC gp_proto
    PRIVATE PkgConfig::YAJL ZLIB::ZLIB Threads::Threads ${CSV_LIBRARY}
    supc++) # the last for its demangler
target_include_directories(gp_aggregator SYSTEM PRIVATE ${CSV_INCLUDE_DIR})
if(OpenMP_C_FOUND)
    target_link_libraries(gp_aggregator PRIVATE OpenMP::OpenMP_C)
else()
    target_compile_options(gp_aggregator PRIVATE -Wno-unknown-pragmas)
endif()

add_subdirectory(output)

add_library(gp_report OBJECT cli/commands.c cli/report.c cli/selection.c)
target_link_libraries(gp_report PUBLIC gp_output)

add_executable(gpuprof
    cli/collect.c cli/doctor.c cli/export.c cli/import.c cli/main.c cli/metrics.c cli/roofline.c
    cli/study.c cli/terminal.c cli/top.c cli/watch.c cli/whatif.c)
target_link_libraries(gpuprof PRIVATE gp_report PkgConfig::MICROHTTPD PkgConfig::NCURSES)

# A program of its own, so that gpuprof needs no MPI.
add_executable(gpuprof-mpi cli/mpi.c)
target_link_libraries(gpuprof-mpi PRIVATE gp_report MPI::MPI_C)

set_target_properties(gpuprof gpuprof-mpi PROPERTIES
    RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
install(TARGETS gpuprof gpuprof-mpi RUNTIME DESTINATION bin)
