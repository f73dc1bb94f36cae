#include <inttypes.h>
#include <string.h>

#include "aggregator/output/formats.h"

/* Quotes do not stop a spreadsheet from running a formula; an apostrophe does. Clean text has no
 * tab or carriage return, which would start one too. */
static void put_text(FILE *out, const char *text)
{
    char first = text[strspn(text, " ")];
    fputs(first && strchr("=+-@", first) ? "\"'" : "\"", out);
    for (; *text; text++) {
        if (*text == '"')
            fputc('"', out);
        fputc(*text, out);
    }
    fputc('"', out);
}

static void put_cell(FILE *out, enum gp_unit unit, const struct gp_cell *cell)
{
    if (!cell->known)
        return;
    if (unit == GP_UNIT_TEXT)
        put_text(out, cell->text);
    else if (unit == GP_UNIT_FLAG)
        fputs(cell->integer ? "true" : "false", out);
    else if (unit < GP_UNIT_PERCENT)
        fprintf(out, "%" PRId64, cell->integer);
    else
        fprintf(out, "%.12g", cell->real);
}

void gp_output_csv(FILE *out, const struct gp_report *report, enum gp_table_id id)
{
    const struct gp_table *table = &report->tables[id], *run = &report->tables[GP_TABLE_RUN];
    /* The file outlives the warning on stderr. */
    bool labelled = table != run && gp_table_borrow_cell(run, 0, "simulated")->integer;
    for (size_t i = 0; i < table->column_count; i++)
        fprintf(out, "%s%s", i ? "," : "", table->columns[i].key);
    fputs(labelled ? ",simulated\n" : "\n", out);
    for (size_t row = 0; row < table->row_count; row++) {
        for (size_t i = 0; i < table->column_count; i++) {
            fputs(i ? "," : "", out);
            put_cell(out, table->columns[i].unit,
                     &table->cells.items[row * table->column_count + i]);
        }
        fputs(labelled ? ",true\n" : "\n", out);
    }
}
