# `cpack` makes a tarball that runs from anywhere. Beyond what `cmake --install` gives, it holds the
# component "bundle": the libraries that the programs need, and CUPTI.
foreach(program IN LISTS GP_PROGRAMS)
    if(TARGET ${program}) # the others are scripts
        list(APPEND GP_EXECUTABLES ${PROJECT_BINARY_DIR}/bin/${program})
    endif()
endforeach()
configure_file(cmake/bundle.cmake.in bundle.cmake @ONLY)
install(SCRIPT ${PROJECT_BINARY_DIR}/bundle.cmake COMPONENT bundle EXCLUDE_FROM_ALL)

set(CPACK_GENERATOR TGZ)
set(CPACK_PACKAGE_FILE_NAME gpuprof-${PROJECT_VERSION}-linux-${CMAKE_SYSTEM_PROCESSOR})
set(CPACK_STRIP_FILES ON)
set(CPACK_INSTALL_CMAKE_PROJECTS
    ${PROJECT_BINARY_DIR} gpuprof Unspecified /
    ${PROJECT_BINARY_DIR} gpuprof bundle /)
include(CPack)
