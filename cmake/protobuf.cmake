# Compiles a .proto file of the current folder into a target. Its header is included by the same
# path as the file, ending in .pb-c.h.
function(gp_add_protobuf target file)
    file(RELATIVE_PATH path ${PROJECT_SOURCE_DIR} ${CMAKE_CURRENT_SOURCE_DIR}/${file})
    string(REGEX REPLACE "proto$" "pb-c" stem ${PROJECT_BINARY_DIR}/generated/${path})
    file(MAKE_DIRECTORY ${PROJECT_BINARY_DIR}/generated)
    add_custom_command(
        OUTPUT ${stem}.c ${stem}.h
        COMMAND ${PROTOC_C} --c_out=${PROJECT_BINARY_DIR}/generated ${path}
        WORKING_DIRECTORY ${PROJECT_SOURCE_DIR}
        DEPENDS ${file}
        VERBATIM)
    target_sources(${target} PRIVATE ${stem}.c)
endfunction()
