#include "aggregator/output/grid.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "proto/text.h"

#define ELLIPSIS "..."

enum {
    GAP = 2,
    NARROWEST_TEXT = 4,
};

struct column {
    gp_strings lines; /* the heading, then the rows */
    size_t width;
    bool is_text, optional;
};

static bool is_always(enum gp_grid_rule rule)
{
    return rule == GP_GRID_ALWAYS || rule == GP_GRID_LABEL;
}

static char *format_cell(enum gp_unit unit, const struct gp_cell *cell, enum gp_grid_rule rule)
{
    if (!cell->known)
        return gp_format(is_always(rule) ? "n/a" : "-");
    switch (unit) {
    case GP_UNIT_TEXT:
        return gp_format("%s", cell->text);
    case GP_UNIT_FLAG:
        return gp_format(cell->integer ? "yes" : "no");
    case GP_UNIT_NUMBER:
        return gp_format("%" PRId64, cell->integer);
    case GP_UNIT_NS:
        return gp_format("%s", gp_text_duration((double)cell->integer).text);
    case GP_UNIT_BYTES:
        return gp_format("%s%s", cell->at_least ? ">=" : "",
                         gp_text_size((double)cell->integer).text);
    case GP_UNIT_PERCENT:
        return gp_format("%.1f%%", cell->real);
    default:
        return gp_format("%s%s", cell->at_least ? ">=" : "", gp_text_real(cell->real).text);
    }
}

static bool earns_its_place(enum gp_grid_rule rule, const char *line, const char *first_line)
{
    const char *usual = rule == GP_GRID_IF_NOT_0 ? "0" : rule == GP_GRID_IF_NOT_1 ? "1" : "-";
    if (rule == GP_GRID_IF_VARIED)
        return strcmp(line, first_line) != 0;
    return is_always(rule) || (strcmp(line, "-") != 0 && strcmp(line, usual) != 0);
}

/* False if the column is not to be shown. */
static bool fill(struct column *column, const struct gp_grid_column *wanted,
                 const struct gp_table *table, const gp_numbers *rows)
{
    enum gp_unit unit = table->columns[gp_table_find_column(table, wanted->key)].unit;
    bool shown = false;
    *column = (struct column){.is_text = unit == GP_UNIT_TEXT,
                              .optional = !is_always(wanted->rule),
                              .width = strlen(wanted->heading)};
    gp_strings_add(&column->lines, "%s", wanted->heading);
    GP_EACH (row, *rows) {
        char *line =
            format_cell(unit, gp_table_borrow_cell(table, (size_t)*row, wanted->key), wanted->rule);
        GP_PUSH(column->lines) = line;
        column->width = GP_MAX(column->width, gp_text_width(line));
        shown |= earns_its_place(wanted->rule, line, column->lines.items[1]);
    }
    if (!shown)
        gp_strings_free(&column->lines);
    return shown;
}

static size_t least_width(const struct column *columns, size_t count)
{
    size_t total = 0;
    for (size_t i = 0; i < count; i++)
        total +=
            (columns[i].is_text ? GP_MIN(columns[i].width, NARROWEST_TEXT) : columns[i].width) +
            (i ? GAP : 0);
    return total;
}

/* Numbers cannot be cut, so optional columns go, from the right. Returns how many are left. */
static size_t thin_out(struct column *columns, size_t count)
{
    for (size_t i = count; i-- > 0 && least_width(columns, count) > GP_GRID_WIDTH;)
        if (columns[i].optional) {
            gp_strings_free(&columns[i].lines);
            memmove(&columns[i], &columns[i + 1], (--count - i) * sizeof *columns);
        }
    return count;
}

static void narrow(struct column *columns, size_t count)
{
    size_t total = 0;
    for (size_t i = 0; i < count; i++)
        total += columns[i].width + (i ? GAP : 0);
    for (; total > GP_GRID_WIDTH; total--) {
        struct column *widest = NULL;
        for (size_t i = 0; i < count; i++)
            if (columns[i].is_text && (!widest || columns[i].width > widest->width))
                widest = &columns[i];
        if (!widest || widest->width <= NARROWEST_TEXT)
            return;
        widest->width--;
    }
}

static void print_line(FILE *out, const struct column *columns, size_t count, size_t line)
{
    int spaces = 0;
    for (const struct column *column = columns; column < columns + count; column++) {
        const char *whole = column->lines.items[line];
        char *text =
            gp_text_width(whole) <= column->width
                ? gp_format("%s", whole)
                : gp_format("%.*s" ELLIPSIS,
                            (int)gp_text_fit(whole, column->width - strlen(ELLIPSIS)), whole);
        int slack = (int)(column->width - gp_text_width(text));
        fprintf(out, "%*s%s", spaces + (column->is_text ? 0 : slack), "", text);
        spaces = GAP + (column->is_text ? slack : 0);
        free(text);
    }
    fputc('\n', out);
}

static void add_row(gp_numbers *rows, size_t row)
{
    GP_EACH (chosen, *rows)
        if (*chosen == (int64_t)row)
            return;
    GP_PUSH(*rows) = (int64_t)row;
}

/* Values that read the same are no extremes. */
static void add_extremes(gp_numbers *rows, const struct gp_table *table, const char *key)
{
    enum gp_unit unit = table->columns[gp_table_find_column(table, key)].unit;
    size_t ends[2] = {0};
    double least = INFINITY, most = -INFINITY;
    for (size_t row = 0; unit != GP_UNIT_TEXT && row < table->row_count; row++) {
        double value = gp_table_number(table, row, key);
        ends[0] = value < least ? row : ends[0];
        ends[1] = value > most ? row : ends[1];
        least = fmin(least, value);
        most = fmax(most, value);
    }
    char *low = format_cell(unit, gp_table_borrow_cell(table, ends[0], key), GP_GRID_ALWAYS),
         *high = format_cell(unit, gp_table_borrow_cell(table, ends[1], key), GP_GRID_ALWAYS);
    for (size_t i = 0; i < GP_COUNT(ends) && strcmp(low, high) != 0; i++)
        add_row(rows, ends[i]);
    free(low);
    free(high);
}

static gp_numbers choose_rows(const struct gp_grid *grid, const struct gp_table *table,
                              bool extremes)
{
    gp_numbers rows = {0};
    for (size_t row = 0; row < GP_MIN(table->row_count, extremes ? 1 : grid->max_rows); row++)
        GP_PUSH(rows) = (int64_t)row;
    for (size_t i = 1; extremes && i < GP_GRID_MAX_COLUMNS && grid->columns[i].key; i++)
        add_extremes(&rows, table, grid->columns[i].key);
    gp_numbers_sort(&rows);
    return rows;
}

void gp_grid_print(FILE *out, const struct gp_grid *grid, const struct gp_table *table)
{
    struct column columns[GP_GRID_MAX_COLUMNS];
    bool extremes = grid->columns[0].rule == GP_GRID_LABEL && table->row_count > grid->max_rows;
    gp_numbers rows = choose_rows(grid, table, extremes);
    size_t count = 0;
    if (!rows.count)
        return;
    for (size_t i = 0; i < GP_GRID_MAX_COLUMNS && grid->columns[i].key; i++)
        count += fill(&columns[count], &grid->columns[i], table, &rows);
    count = thin_out(columns, count);
    narrow(columns, count);
    fprintf(out, "\n%s\n", grid->title);
    for (size_t line = 0; line <= rows.count; line++)
        print_line(out, columns, count, line);
    if (table->unlisted_count)
        fprintf(out, "and %zu more; --json has the first %zu, and --steps chooses others\n",
                table->row_count + table->unlisted_count - rows.count, table->row_count);
    else if (rows.count < table->row_count)
        fprintf(out, "and %zu more%s; --json has them all\n", table->row_count - rows.count,
                extremes ? ", none beyond these in any column" : "");
    for (size_t i = 0; i < count; i++)
        gp_strings_free(&columns[i].lines);
    free(rows.items);
}

void gp_grid_print_paragraph(FILE *out, const char *lead, const char *text)
{
    int indent = (int)strlen(lead);
    for (; *text; lead = "") {
        size_t length = gp_text_break(text, GP_GRID_WIDTH - (size_t)indent);
        fprintf(out, "%*s%.*s\n", indent, lead, (int)length, text);
        text += length;
        text += strspn(text, " ");
    }
}

void gp_grid_print_warnings(FILE *out, const gp_strings *warnings)
{
    if (warnings->count)
        fputc('\n', out);
    GP_EACH (warning, *warnings) {
        char *sentence = gp_format("%s.", *warning);
        gp_grid_print_paragraph(out, "Warning: ", sentence);
        free(sentence);
    }
}

void gp_grid_print_opening(FILE *out, const gp_strings *findings, const gp_strings *warnings)
{
    GP_EACH (finding, *findings)
        gp_grid_print_paragraph(out, "", *finding);
    gp_grid_print_warnings(out, warnings);
}
