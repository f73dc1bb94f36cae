#include "aggregator/output/live/machine.h"

#include <math.h>
#include <stdio.h>

#include "proto/sensors.h"
#include "proto/text.h"

enum {
    MAX_ALERTS = 2
};

struct figure {
    const char *key, *before, *after;
    double least; /* below which it is not worth its room; -1 for one that is missed if unknown */
};

static void draw_figures(struct gp_canvas *canvas, const struct gp_report *report,
                         const struct figure *figures)
{
    const struct gp_table *t = &report->tables[GP_TABLE_MACHINE];
    for (const struct figure *f = figures; f->key; f++) {
        enum gp_unit unit = t->columns[gp_table_find_column(t, f->key)].unit;
        double value = gp_table_number(t, 0, f->key);
        if (f->least >= 0 && !(value >= f->least))
            continue;
        struct gp_quantity amount = unit == GP_UNIT_BYTES      ? gp_text_size(value)
                                    : unit == GP_UNIT_GB_PER_S ? gp_text_size(1e9 * value)
                                                               : gp_text_real(value);
        if (unit == GP_UNIT_PERCENT || unit == GP_UNIT_NUMBER)
            snprintf(amount.text, sizeof amount.text, "%.0f", value);
        gp_canvas_put_optional(canvas, GP_STYLE_PLAIN, "%s%s%s%s", f == figures ? "" : "  ",
                               f->before, isnan(value) ? "n/a" : amount.text,
                               isnan(value) && *f->after == '%' ? "" : f->after);
    }
}

void gp_machine_draw_gpus(struct gp_canvas *canvas, const struct gp_report *report)
{
    static const struct figure figures[] = {
        {"utilisation_pct", "busy ", "%", -1},
        {"throttled_pct", "throttled ", "%", 1},
        {"sm_clock_mhz", "", " MHz", -1},
        {"power_w", "", " W", -1},
        {"max_temperature_c", "max ", " C", -1},
        {"memory_used_bytes", "memory ", "", -1},
        {"energy_per_step_j", "", " J/step", 0},
        {"tensor_active_pct", "tensor ", "%", 0},
        {0},
    };
    const struct gp_table *gpus = &report->tables[GP_TABLE_GPUS];
    const char *nvml = gp_table_borrow_cell(gpus, 0, "nvml")->text;
    if (gp_nvml_is_none(nvml))
        gp_canvas_put(canvas, GP_STYLE_DIM, "sensors: %s", nvml);
    else
        draw_figures(canvas, report, figures);
}

void gp_machine_draw_hosts(struct gp_canvas *canvas, const struct gp_report *report)
{
    static const struct figure figures[] = {
        {"cpu_cores", "", " cores a rank", -1},    {"helper_cpu_cores", "helpers ", "", 0.01},
        {"run_delay_pct", "run queue ", "%", -1},  {"cgroup_throttled_pct", "cgroup ", "%", 1},
        {"rdma_gb_per_s", "RDMA ", "/s", 0},       {"ethernet_gb_per_s", "Ethernet ", "/s", 0},
        {"read_bytes_per_s", "reads ", "/s", 1e6}, {0},
    };
    draw_figures(canvas, report, figures);
}

void gp_machine_draw_alerts(struct gp_canvas *canvas, const struct gp_report *report)
{
    const struct gp_table *t = &report->tables[GP_TABLE_ALERTS];
    bool scrolls = canvas->height == SIZE_MAX;
    for (size_t row = 0; row < GP_MIN(t->row_count, MAX_ALERTS); row++)
        gp_canvas_put_paragraph(canvas, GP_STYLE_ALARM, gp_table_borrow_cell(t, row, "text")->text,
                                scrolls ? SIZE_MAX : 2);
    if (t->row_count > MAX_ALERTS) {
        gp_canvas_add_line(canvas);
        gp_canvas_put(canvas, GP_STYLE_ALARM, "%zu alerts in all: see --json", t->row_count);
    }
}
