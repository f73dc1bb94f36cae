/* Tables as JSON that is safe inside a script element. assets/data.js reads them. */
#include <inttypes.h>

#include "aggregator/output/html/page.h"

enum {
    MAX_NAME_BYTES = 400
};

static const char *const units[] = {
    [GP_UNIT_TEXT] = "text",   [GP_UNIT_FLAG] = "flag",     [GP_UNIT_NUMBER] = "number",
    [GP_UNIT_NS] = "ns",       [GP_UNIT_BYTES] = "bytes",   [GP_UNIT_PERCENT] = "percent",
    [GP_UNIT_RATIO] = "ratio", [GP_UNIT_GB_PER_S] = "gbps",
};

void gp_page_string(struct gp_page *page, const char *text)
{
    char *shown = gp_page_shorten(page, text, MAX_NAME_BYTES);
    fputc('"', page->out);
    for (const char *c = shown; *c; c++)
        if (*c == '<' || *c == '"' || *c == '\\')
            fprintf(page->out, "\\u%04x", (unsigned)*c);
        else
            fputc(*c, page->out);
    fputc('"', page->out);
    free(shown);
}

/* A lower bound is a list of one number. */
static void put_cell(struct gp_page *page, enum gp_unit unit, const struct gp_cell *cell)
{
    if (!cell->known)
        fputs("null", page->out);
    else if (unit == GP_UNIT_TEXT)
        gp_page_string(page, cell->text);
    else if (unit < GP_UNIT_PERCENT)
        fprintf(page->out, cell->at_least ? "[%" PRId64 "]" : "%" PRId64, cell->integer);
    else
        fprintf(page->out, cell->at_least ? "[%.7g]" : "%.7g", cell->real);
}

static gp_numbers choose_columns(const struct gp_table *table, const char *const *keys)
{
    gp_numbers chosen = {0};
    for (size_t i = 0; keys ? keys[i] != NULL : i < table->column_count; i++)
        GP_PUSH(chosen) = (int64_t)(keys ? gp_table_find_column(table, keys[i]) : i);
    return chosen;
}

static void put_row(struct gp_page *page, const struct gp_table *table, size_t row,
                    const gp_numbers *columns)
{
    const struct gp_cell *cells = &table->cells.items[row * table->column_count];
    fputs(row ? ",[" : "[", page->out);
    GP_EACH (column, *columns) {
        fputs(column == columns->items ? "" : ",", page->out);
        put_cell(page, table->columns[*column].unit, &cells[*column]);
    }
    fputc(']', page->out);
}

void gp_page_table(struct gp_page *page, const char *name, const struct gp_table *table,
                   const char *const *keys, long bytes)
{
    gp_numbers columns = choose_columns(table, keys);
    long end = ftell(page->out) + bytes;
    fprintf(page->out, "\"table:%s\":{\"total\":%zu,\"columns\":[", name, table->row_count);
    GP_EACH (column, columns)
        fprintf(page->out, "%s[\"%s\",\"%s\"]", column == columns.items ? "" : ",",
                table->columns[*column].key, units[table->columns[*column].unit]);
    fputs("],\"rows\":[", page->out);
    size_t row = 0;
    for (; row < table->row_count && ftell(page->out) < end; row++)
        put_row(page, table, row, &columns);
    fputs("]},\n", page->out);
    if (row < table->row_count)
        gp_strings_add(&page->reductions,
                       "The table \"%s\" has the first %zu of %zu rows; --json has them all.", name,
                       row, table->row_count);
    free(columns.items);
}
