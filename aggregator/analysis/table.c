#include "aggregator/analysis/table.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

struct gp_table gp_table_new(const struct gp_column *columns)
{
    struct gp_table table = {.columns = columns};
    while (columns[table.column_count].key)
        table.column_count++;
    return table;
}

void gp_table_free(struct gp_table *table)
{
    GP_EACH (cell, table->cells)
        free(cell->text);
    free(table->cells.items);
}

void gp_table_add_row(struct gp_table *table)
{
    for (size_t i = 0; i < table->column_count; i++)
        GP_PUSH(table->cells) = (struct gp_cell){0};
    table->row_count++;
}

void gp_table_copy_row(struct gp_table *into, const struct gp_table *from, size_t row)
{
    for (size_t i = 0; i < from->column_count; i++) {
        struct gp_cell cell = from->cells.items[row * from->column_count + i];
        cell.text = cell.text ? gp_format("%s", cell.text) : NULL;
        GP_PUSH(into->cells) = cell;
    }
    into->row_count++;
}

size_t gp_table_find_column(const struct gp_table *table, const char *key)
{
    for (size_t i = 0; i < table->column_count; i++)
        if (strcmp(table->columns[i].key, key) == 0)
            return i;
    gp_say("bug: a table has no column %s", key);
    abort();
}

static struct gp_cell *cell_at(const struct gp_table *table, size_t row, const char *key)
{
    return &table->cells.items[row * table->column_count + gp_table_find_column(table, key)];
}

const struct gp_cell *gp_table_borrow_cell(const struct gp_table *table, size_t row,
                                           const char *key)
{
    return cell_at(table, row, key);
}

double gp_table_number(const struct gp_table *table, size_t row, const char *key)
{
    const struct gp_cell *cell = cell_at(table, row, key);
    return cell->known ? (double)cell->integer + cell->real : NAN;
}

size_t gp_table_count_known(const struct gp_table *table, const char *key)
{
    size_t count = 0;
    for (size_t row = 0; row < table->row_count; row++)
        count += gp_table_borrow_cell(table, row, key)->known;
    return count;
}

void gp_table_set_text(struct gp_table *table, const char *key, const char *text)
{
    if (text)
        *cell_at(table, table->row_count - 1, key) =
            (struct gp_cell){.known = true, .text = gp_format("%s", text)};
}

void gp_table_set_integer(struct gp_table *table, const char *key, int64_t value)
{
    *cell_at(table, table->row_count - 1, key) = (struct gp_cell){.known = true, .integer = value};
}

void gp_table_set_real(struct gp_table *table, const char *key, double value)
{
    if (isfinite(value))
        *cell_at(table, table->row_count - 1, key) = (struct gp_cell){.known = true, .real = value};
}

void gp_table_set_rounded(struct gp_table *table, const char *key, double value)
{
    if (fabs(value) < 0x1p63)
        gp_table_set_integer(table, key, llround(value));
}

void gp_table_set_number(struct gp_table *table, const char *key, double value)
{
    if (table->columns[gp_table_find_column(table, key)].unit < GP_UNIT_PERCENT)
        gp_table_set_rounded(table, key, value);
    else
        gp_table_set_real(table, key, value);
}

void gp_table_set_ranks(struct gp_table *table, const char *key, const gp_numbers *ranks)
{
    char *text = NULL;
    GP_EACH (rank, *ranks)
        gp_extend(&text, "%s%" PRId64, text ? " " : "", *rank);
    gp_table_set_text(table, key, text ? text : "");
    cell_at(table, table->row_count - 1, key)->is_list = true;
    free(text);
}

void gp_table_mark_at_least(struct gp_table *table, const char *key)
{
    cell_at(table, table->row_count - 1, key)->at_least = true;
}

double gp_percent(double part, double whole)
{
    return whole > 0 ? 100 * part / whole : NAN;
}
