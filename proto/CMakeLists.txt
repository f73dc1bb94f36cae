add_library(gp_proto STATIC
    array.c batch.c clock_sample.c connection.c define.c error.c file.c folder.c frame.c intervals.c
    key.c lobby.c map.c options.c port.c prober.c progress.c reference.c secrets.c sensors.c terms.c
    text.c wire.c)
gp_add_protobuf(gp_proto gpuprof.proto)
target_compile_definitions(gp_proto PUBLIC GP_VERSION="${PROJECT_VERSION}")
target_include_directories(gp_proto SYSTEM PRIVATE ${UTHASH_INCLUDE_DIR})
target_link_libraries(gp_proto
    PUBLIC PkgConfig::PROTOBUF_C PkgConfig::ZMQ m
    PRIVATE PkgConfig::SODIUM PkgConfig::ZSTD ZLIB::ZLIB Threads::Threads)
