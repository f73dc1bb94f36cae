add_library(gp_output STATIC
    csv.c grid.c json.c machine_text.c roofline_text.c study_text.c text.c
    counters.c destination.c facts.c fit.c tracks.c walk.c
    packets.c perfetto.c
    chrome.c kineto.c trace_file.c
    database.c sqlite.c
    tensorboard.c
    live/bars.c live/canvas.c live/machine.c live/prometheus.c live/screen.c
    html/chart.c html/data.c html/gauges.c html/page.c html/pictures.c html/report_page.c
    html/roofline_page.c html/study_page.c)
gp_add_protobuf(gp_output perfetto.proto)
gp_add_protobuf(gp_output tensorboard.proto)

# The scripts share one scope, and main.js starts them.
set(scripts format data dom plot tables ranks breakdown heat bins raster timeline curves gauges
    report study main)
list(TRANSFORM scripts REPLACE .+ html/assets/\\0.js)
gp_embed(gp_output gp_page_script ${scripts})
gp_embed(gp_output gp_page_style html/assets/page.css html/assets/charts.css)
target_link_libraries(gp_output
    PUBLIC gp_aggregator
    PRIVATE PkgConfig::SODIUM PkgConfig::SQLITE PkgConfig::YAJL ZLIB::ZLIB)
