#include <string.h>
#include <yajl/yajl_gen.h>

#include "aggregator/output/formats.h"

enum {
    SCHEMA = 1
};

static void put_text(yajl_gen json, const char *text, size_t length)
{
    yajl_gen_string(json, (const unsigned char *)text, length);
}

static void put_key(yajl_gen json, const char *key)
{
    put_text(json, key, strlen(key));
}

/* YAJL's own form would spell out the noise in a double's last digits. */
static void put_real(yajl_gen json, double value)
{
    char text[32];
    int length = snprintf(text, sizeof text, "%.12g", value);
    if (!strpbrk(text, ".e"))
        length += snprintf(text + length, sizeof text - (size_t)length, ".0");
    yajl_gen_number(json, text, (size_t)length);
}

static void put_list(yajl_gen json, char *text)
{
    yajl_gen_array_open(json);
    while (*text)
        yajl_gen_integer(json, strtoll(text, &text, 10));
    yajl_gen_array_close(json);
}

static void put_cell(yajl_gen json, enum gp_unit unit, const struct gp_cell *cell)
{
    if (!cell->known)
        yajl_gen_null(json);
    else if (cell->is_list)
        put_list(json, cell->text);
    else if (unit == GP_UNIT_TEXT)
        put_text(json, cell->text, strlen(cell->text));
    else if (unit == GP_UNIT_FLAG)
        yajl_gen_bool(json, cell->integer != 0);
    else if (unit < GP_UNIT_PERCENT)
        yajl_gen_integer(json, cell->integer);
    else
        put_real(json, cell->real);
}

/* The length of "clock." in "clock.error_ns"; 0 for a key that is in no inner object. */
static size_t prefix_length(const char *key)
{
    const char *dot = strchr(key, '.');
    return dot ? (size_t)(dot - key) + 1 : 0;
}

/* Adds a row's values to the object that is open. */
static void put_fields(yajl_gen json, const struct gp_table *table, size_t row)
{
    for (size_t i = 0; i < table->column_count; i++) {
        const char *key = table->columns[i].key,
                   *next = i + 1 < table->column_count ? table->columns[i + 1].key : "";
        size_t prefix = prefix_length(key);
        if (prefix && (i == 0 || strncmp(table->columns[i - 1].key, key, prefix) != 0)) {
            put_text(json, key, prefix - 1);
            yajl_gen_map_open(json);
        }
        put_key(json, key + prefix);
        put_cell(json, table->columns[i].unit, &table->cells.items[row * table->column_count + i]);
        if (prefix && strncmp(next, key, prefix) != 0)
            yajl_gen_map_close(json);
    }
}

static void put_table(yajl_gen json, const char *key, const struct gp_table *table)
{
    put_key(json, key);
    yajl_gen_array_open(json);
    for (size_t row = 0; row < table->row_count; row++) {
        yajl_gen_map_open(json);
        put_fields(json, table, row);
        yajl_gen_map_close(json);
    }
    yajl_gen_array_close(json);
}

static void put_strings(yajl_gen json, const char *key, const gp_strings *strings)
{
    put_key(json, key);
    yajl_gen_array_open(json);
    GP_EACH (text, *strings)
        put_text(json, *text, strlen(*text));
    yajl_gen_array_close(json);
}

/* Leaves the object open. */
static void put_object(yajl_gen json, const char *key, const struct gp_table *table)
{
    put_key(json, key);
    yajl_gen_map_open(json);
    put_fields(json, table, 0);
}

static void put_stuck(yajl_gen json, const struct gp_report *report)
{
    if (report->knows_stuck) {
        put_table(json, "stuck", &report->tables[GP_TABLE_STUCK]);
    } else {
        put_key(json, "stuck");
        yajl_gen_null(json);
    }
}

static void put_machine(yajl_gen json, const struct gp_table *tables)
{
    put_object(json, "machine", &tables[GP_TABLE_MACHINE]);
    yajl_gen_map_close(json);
    put_table(json, "alerts", &tables[GP_TABLE_ALERTS]);
    put_table(json, "gpus", &tables[GP_TABLE_GPUS]);
    put_table(json, "processes", &tables[GP_TABLE_PROCESSES]);
    put_table(json, "ports", &tables[GP_TABLE_PORTS]);
}

static void write_out(void *out, const char *text, size_t size)
{
    fwrite(text, 1, size, out);
}

static yajl_gen begin(FILE *out)
{
    yajl_gen json = yajl_gen_alloc(NULL);
    yajl_gen_config(json, yajl_gen_beautify, 1);
    yajl_gen_config(json, yajl_gen_indent_string, "  ");
    yajl_gen_config(json, yajl_gen_print_callback, write_out, out);
    yajl_gen_map_open(json);
    put_key(json, "schema");
    yajl_gen_integer(json, SCHEMA);
    return json;
}

static void end(yajl_gen json)
{
    yajl_gen_map_close(json);
    yajl_gen_free(json);
}

void gp_output_json(FILE *out, const struct gp_report *report)
{
    const struct gp_table *tables = report->tables;
    yajl_gen json = begin(out);
    put_fields(json, &tables[GP_TABLE_RUN], 0);
    put_strings(json, "findings", &report->findings);
    put_strings(json, "warnings", &report->warnings);
    put_table(json, "diagnosis", &tables[GP_TABLE_DIAGNOSIS]);

    put_object(json, "overall", &tables[GP_TABLE_OVERALL]);
    yajl_gen_map_close(json);
    put_table(json, "ranks", &tables[GP_TABLE_RANKS]);

    put_object(json, "imbalance", &tables[GP_TABLE_IMBALANCE]);
    put_table(json, "stragglers", &tables[GP_TABLE_STRAGGLERS]);
    put_table(json, "differences", &tables[GP_TABLE_DIFFERENCES]);
    yajl_gen_map_close(json);

    put_object(json, "steps", &tables[GP_TABLE_STEPS]);
    put_table(json, "outliers", &tables[GP_TABLE_OUTLIERS]);
    put_table(json, "changes", &tables[GP_TABLE_CHANGES]);
    put_table(json, "each", &tables[GP_TABLE_EACH_STEP]);
    yajl_gen_map_close(json);

    put_table(json, "windows", &tables[GP_TABLE_WINDOWS]);
    put_table(json, "tallies", &tables[GP_TABLE_TALLIES]);
    put_table(json, "phases", &tables[GP_TABLE_PHASES]);
    put_table(json, "operators", &tables[GP_TABLE_OPERATORS]);
    put_table(json, "collectives", &tables[GP_TABLE_COLLECTIVES]);
    put_table(json, "fits", &tables[GP_TABLE_FITS]);
    put_table(json, "kernels", &tables[GP_TABLE_KERNELS]);
    put_table(json, "copies", &tables[GP_TABLE_COPIES]);
    put_machine(json, tables);
    put_table(json, "memory", &tables[GP_TABLE_MEMORY]);
    put_table(json, "setup", &tables[GP_TABLE_SETUP]);
    put_table(json, "cleared_stalls", &tables[GP_TABLE_CLEARED]);
    put_stuck(json, report);
    end(json);
}

void gp_output_view_json(FILE *out, const struct gp_view *view)
{
    const struct gp_table *tables = view->report.tables;
    yajl_gen json = begin(out);
    put_fields(json, &tables[GP_TABLE_RUN], 0);
    put_fields(json, &view->now, 0);
    put_stuck(json, &view->report);
    put_strings(json, "warnings", &view->report.warnings);
    put_object(json, "steps", &tables[GP_TABLE_STEPS]);
    yajl_gen_map_close(json);
    put_object(json, "overall", &tables[GP_TABLE_OVERALL]);
    yajl_gen_map_close(json);
    put_object(json, "imbalance", &tables[GP_TABLE_IMBALANCE]);
    put_table(json, "stragglers", &tables[GP_TABLE_STRAGGLERS]);
    yajl_gen_map_close(json);
    put_table(json, "ranks", &tables[GP_TABLE_RANKS]);
    put_table(json, "collectives", &tables[GP_TABLE_COLLECTIVES]);
    put_machine(json, tables);
    end(json);
}

void gp_output_study_json(FILE *out, const struct gp_study *study)
{
    yajl_gen json = begin(out);
    put_key(json, "simulated");
    yajl_gen_bool(json, study->simulated);
    if (study->scaling) {
        put_key(json, "scaling");
        put_key(json, study->scaling);
    }
    put_strings(json, "findings", &study->findings);
    put_strings(json, "warnings", &study->warnings);
    put_table(json, "runs", &study->tables[GP_STUDY_RUNS]);
    put_table(json, "configurations", &study->tables[GP_STUDY_CONFIGURATIONS]);
    if (!study->scaling) {
        put_table(json, "collectives", &study->tables[GP_STUDY_COLLECTIVES]);
        put_table(json, "kernels", &study->tables[GP_STUDY_KERNELS]);
    }
    put_table(json, "machines", &study->tables[GP_STUDY_MACHINES]);
    put_table(json, "setup", &study->tables[GP_STUDY_SETUP]);
    end(json);
}

void gp_output_whatif_json(FILE *out, const struct gp_whatif *whatif)
{
    yajl_gen json = begin(out);
    put_fields(json, &whatif->result, 0);
    put_strings(json, "findings", &whatif->findings);
    put_strings(json, "warnings", &whatif->warnings);
    put_table(json, "scenarios", &whatif->scenarios);
    end(json);
}

void gp_output_roofline_json(FILE *out, const struct gp_roofline *roofline)
{
    yajl_gen json = begin(out);
    put_strings(json, "findings", &roofline->findings);
    put_strings(json, "warnings", &roofline->warnings);
    put_table(json, "kernels", &roofline->kernels);
    put_table(json, "ceilings", &roofline->ceilings);
    end(json);
}
