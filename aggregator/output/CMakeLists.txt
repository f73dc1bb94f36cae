add_library(gp_output STATIC
    csv.c grid.c json.c study_text.c text.c
    destination.c facts.c fit.c tracks.c walk.c
    packets.c perfetto.c
    chrome.c kineto.c trace_file.c
    database.c sqlite.c)
gp_add_protobuf(gp_output perfetto.proto)
target_link_libraries(gp_output
    PUBLIC gp_aggregator
    PRIVATE PkgConfig::SQLITE PkgConfig::YAJL ZLIB::ZLIB)
