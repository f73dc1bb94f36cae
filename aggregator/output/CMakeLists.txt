add_library(gp_output STATIC csv.c grid.c json.c packets.c perfetto.c text.c tracks.c)
gp_add_protobuf(gp_output perfetto.proto)
target_link_libraries(gp_output PUBLIC gp_aggregator PRIVATE PkgConfig::YAJL)
