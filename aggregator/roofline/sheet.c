#include "aggregator/roofline/sheet.h"

#include <csv.h>
#include <errno.h>
#include <math.h>
#include <stdio.h>

#include "aggregator/roofline/figures.h"
#include "aggregator/timeline/demangle.h"
#include "proto/text.h"

#define DEVICE_NAME "device__attribute_display_name"

enum {
    MAX_NAME_BYTES = 256 << 10,
    MAX_COMPLAINTS = 4,
};

struct reading {
    struct gp_sheet *sheet;
    size_t line, tables;
    char delimiter; /* 0 before the first header */
    gp_strings header, units, row;
    bool has_zeros;
};

static void take_field(void *text, size_t size, void *row)
{
    GP_PUSH(*(gp_strings *)row) = gp_text_clean_bytes(text ? text : "", size);
}

/* A line at a time, so that a stray quote in the program's output spoils only its own. */
static void split(gp_strings *row, const char *line, char delimiter)
{
    struct csv_parser parser;
    gp_strings_free(row);
    csv_init(&parser, 0);
    csv_set_delim(&parser, (unsigned char)delimiter);
    csv_parse(&parser, line, strlen(line), take_field, NULL, row);
    csv_fini(&parser, take_field, NULL, row);
    csv_free(&parser);
}

/* It may follow output that did not end its line. NULL if the line has none. */
static const char *find_header(const char *line, char *delimiter)
{
    const char *at = strstr(line, "Process ID");
    size_t quoted = at && at > line && at[-1] == '"';
    if (!at || (size_t)(at - line) < strlen("ID,") + 3 * quoted)
        return NULL;
    const char *start = at - strlen("ID,") - 3 * quoted, *between = at - 1 - quoted;
    if (strncmp(start + quoted, "ID", 2) != 0 || !strchr(",;\t", *between))
        return NULL;
    *delimiter = *between;
    return start;
}

static const char *field(const struct reading *r, const char *heading)
{
    for (size_t i = 0; i < GP_MIN(r->header.count, r->row.count); i++)
        if (strcmp(r->header.items[i], heading) == 0)
            return r->row.items[i];
    return NULL;
}

static bool is_wanted(const char *name)
{
    static const char *const parts[] = {"__cycles_elapsed.avg",
                                        "gpu__time_duration.sum",
                                        "_pred_on.sum",
                                        "_pipe_tensor.sum",
                                        "__ops_path_tensor_src",
                                        "dram__bytes",
                                        "__t_bytes.sum",
                                        "__t_sectors.sum",
                                        "xbar_cycles_active.sum.peak",
                                        "_writeback_active.sum.peak"};
    if (strstr(name, ".pct") || strstr(name, ".min") || strstr(name, ".max"))
        return false;
    for (size_t i = 0; i < GP_COUNT(parts); i++)
        if (strstr(name, parts[i]))
            return true;
    return false;
}

static void add_metric(const struct reading *r, struct gp_sheet_launch *launch, const char *given,
                       const char *unit, const char *value)
{
    if (!*value || strcasecmp(value, "n/a") == 0)
        return;
    if (strcmp(given, DEVICE_NAME) == 0 && !launch->device)
        launch->device = gp_format("%s", value);
    if (!is_wanted(given))
        return;
    char *name = strncmp(given, "smsp__", strlen("smsp__")) == 0
                     ? gp_format("sm%s", given + strlen("smsp"))
                     : gp_format("%s", given);
    struct gp_metric *metric = gp_map_get(&launch->metrics, name, strlen(name) + 1, sizeof *metric);
    if (!metric->text)
        *metric = (struct gp_metric){
            .text = gp_format("%s", value), .unit = gp_format("%s", unit), .line = r->line};
    free(name);
}

static struct gp_sheet_launch *launch_of(const struct reading *r, const char *kernel)
{
    const char *process = field(r, "Process ID"), *capability = field(r, "CC");
    char *key = gp_format("%zu %s %s", r->tables, r->row.items[0], process ? process : "");
    struct gp_sheet_launch *launch =
        gp_map_get(&r->sheet->launches, key, strlen(key), sizeof *launch);
    free(key);
    if (launch->kernel)
        return launch;
    char *plain = gp_demangle(kernel, MAX_NAME_BYTES, &(size_t){0});
    launch->kernel = gp_text_clean(plain ? plain : kernel);
    launch->capability = capability && *capability ? gp_format("%s", capability) : NULL;
    free(plain);
    return launch;
}

static bool is_number(const char *text)
{
    return *text && !text[strspn(text, "0123456789")];
}

/* Nsight Compute quotes every field, and ends every line. */
static bool is_cut(const char *line)
{
    size_t quotes = 0;
    for (const char *c = line; *c; c++)
        quotes += *c == '"';
    return quotes % 2;
}

static void take_row(struct reading *r, const char *line)
{
    split(&r->row, line, r->delimiter);
    const char *kernel = field(r, "Kernel Name"), *name = field(r, "Metric Name"),
               *unit = field(r, "Metric Unit"), *value = field(r, "Metric Value");
    if (!kernel)
        return;
    if (!*r->row.items[0] && !r->units.count) { /* the raw page's second row */
        r->units = r->row;
        r->row = (gp_strings){0};
    }
    if (!*kernel || !r->row.count || !is_number(r->row.items[0]))
        return;
    struct gp_sheet_launch *launch = launch_of(r, kernel);
    if (is_cut(line)) {
        r->sheet->cut_line = r->line;
        return;
    }
    if (name && value)
        add_metric(r, launch, name, unit ? unit : "", value);
    for (size_t i = 0; !name && i < GP_MIN(r->row.count, r->header.count); i++)
        add_metric(r, launch, r->header.items[i], i < r->units.count ? r->units.items[i] : "",
                   r->row.items[i]);
}

static void take_line(struct reading *r, const char *line)
{
    static const char error[] = "==ERROR== ";
    const char *header = find_header(line, &r->delimiter), *complaint = strstr(line, error);
    if (header) {
        split(&r->header, header, r->delimiter);
        gp_strings_free(&r->units);
        r->tables++;
    } else if (complaint && r->sheet->complaints.count < MAX_COMPLAINTS) {
        size_t length = strlen(complaint += strlen(error));
        while (length && strchr(".,;\t\r\n\" ", complaint[length - 1]))
            length--;
        GP_PUSH(r->sheet->complaints) = gp_text_clean_bytes(complaint, length);
    } else if (r->delimiter) {
        take_row(r, line);
    }
}

#define EACH_METRIC(metric, sheet)                                                                 \
    for (struct gp_sheet_launch *launch = gp_map_first(&(sheet)->launches); launch;                \
         launch = gp_map_next(launch))                                                             \
        for (struct gp_metric *metric = gp_map_first(&launch->metrics); metric;                    \
             metric = gp_map_next(metric))

static bool find_mark(const struct gp_sheet *sheet, char *mark, struct gp_error *err)
{
    const struct gp_metric *witness = NULL;
    EACH_METRIC (metric, sheet) {
        char own = gp_figure_find_mark(metric->text);
        if (own && witness && own != *mark)
            return gp_fail(err,
                           "line %zu has %s and line %zu has %s, so the decimal mark is not known. "
                           "A spreadsheet may have misread some numbers: use the file as Nsight "
                           "Compute wrote it",
                           witness->line, witness->text, metric->line, metric->text);
        if (own && !witness) {
            witness = metric;
            *mark = own;
        }
    }
    return true;
}

static bool convert(struct gp_metric *metric, char mark, struct gp_error *err)
{
    const char *name = gp_map_borrow_key(metric);
    double scale = gp_figure_scale(metric->unit);
    if (strcasecmp(metric->text + (*metric->text == '-'), "nan") == 0) {
        metric->value = NAN;
        return true;
    }
    enum gp_figure_form form = gp_figure_parse(metric->text, mark, &metric->value);
    if (form == GP_FIGURE_INVALID)
        return gp_fail(err, "line %zu: %s is '%s', which is no count", metric->line, name,
                       metric->text);
    if (form == GP_FIGURE_AMBIGUOUS)
        return gp_fail(err, "line %zu: no number tells whether %s has decimals or thousands",
                       metric->line, metric->text);
    if (isnan(scale))
        return gp_fail(err, "line %zu: %s has the unknown unit '%s'", metric->line, name,
                       metric->unit);
    metric->value *= scale;
    metric->rounded = metric->value > 0 && (form == GP_FIGURE_SCIENTIFIC || scale != 1);
    return true;
}

bool gp_sheet_read(struct gp_sheet *sheet, const char *path, struct gp_error *err)
{
    *sheet = (struct gp_sheet){0};
    FILE *in = fopen(path, "re");
    if (!in)
        return gp_fail(err, "cannot open %s: %s", path, strerror(errno));
    struct reading r = {.sheet = sheet};
    char *line = NULL, mark = 0;
    size_t room = 0;
    for (ssize_t size; r.line++, (size = getline(&line, &room, in)) >= 0;) {
        r.has_zeros |= strlen(line) < (size_t)size;
        take_line(&r, line);
    }
    bool ok = !ferror(in) || gp_fail(err, "cannot read %s: %s", path, strerror(errno));
    fclose(in);
    free(line);
    gp_strings_free(&r.header);
    gp_strings_free(&r.units);
    gp_strings_free(&r.row);
    if (ok && !r.tables && r.has_zeros)
        return gp_fail(err,
                       "%s is not UTF-8 text. Unpack a .gz; save a spreadsheet or UTF-16 as \"CSV "
                       "UTF-8\"; for a "
                       "report, run: ncu --import FILE.ncu-rep --csv --page raw",
                       path);
    if (ok && !r.tables && !sheet->complaints.count)
        return gp_fail(err,
                       "%s has no table of Nsight Compute's, whose header begins with ID and "
                       "Process ID. Was it run with --csv, on a program that launches kernels?",
                       path);
    ok = ok && (find_mark(sheet, &mark, err) || gp_wrap(err, "%s", path));
    EACH_METRIC (metric, sheet)
        ok = ok && (convert(metric, mark, err) || gp_wrap(err, "%s", path));
    return ok;
}

void gp_sheet_free(struct gp_sheet *sheet)
{
    EACH_METRIC (metric, sheet) {
        free(metric->text);
        free(metric->unit);
    }
    for (struct gp_sheet_launch *l = gp_map_first(&sheet->launches); l; l = gp_map_next(l)) {
        gp_map_clear(&l->metrics);
        free(l->kernel);
        free(l->capability);
        free(l->device);
    }
    gp_map_clear(&sheet->launches);
    gp_strings_free(&sheet->complaints);
}
