# Man pages and bash completion for GP_PROGRAMS. Both take all they know from --help.
list(JOIN GP_PROGRAMS " " GP_PROGRAM_WORDS)
set(completions share/bash-completion/completions)
foreach(program IN LISTS GP_PROGRAMS) # bash-completion loads a file by the command's name
    configure_file(cmake/completion.bash ${completions}/${program} @ONLY)
endforeach()
install(DIRECTORY ${PROJECT_BINARY_DIR}/${completions}/ DESTINATION ${completions})

if(CMAKE_CROSSCOMPILING OR GPUPROF_SANITIZE) # the build should not run such programs
    return()
endif()
set(pages ${PROJECT_BINARY_DIR}/share/man/man1)
list(TRANSFORM GP_PROGRAMS PREPEND ${PROJECT_BINARY_DIR}/bin/ OUTPUT_VARIABLE programs)
add_custom_command(
    OUTPUT ${pages}/gpuprof.1
    COMMAND ${PROJECT_SOURCE_DIR}/cmake/manual.sh ${pages} ${programs}
    DEPENDS cmake/manual.sh cmake/manual.awk ${programs}
    VERBATIM)
add_custom_target(manual ALL DEPENDS ${pages}/gpuprof.1)
foreach(program IN LISTS GP_PROGRAMS)
    if(TARGET ${program})
        add_dependencies(manual ${program})
    endif()
endforeach()
install(DIRECTORY ${pages} DESTINATION share/man)
