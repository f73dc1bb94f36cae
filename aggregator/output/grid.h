/* Lays tables and sentences out for a terminal. */
#ifndef GP_OUTPUT_GRID_H
#define GP_OUTPUT_GRID_H

#include <stdio.h>

#include "aggregator/analysis/table.h"

enum {
    GP_GRID_WIDTH = 100,
    GP_GRID_MAX_COLUMNS = 14,
};

enum gp_grid_rule {
    GP_GRID_IF_KNOWN,  /* shown if any row has a value */
    GP_GRID_ALWAYS,    /* where unknown, "n/a" */
    GP_GRID_IF_NOT_0,  /* shown if any row has a value other than 0 */
    GP_GRID_IF_NOT_1,  /* or than 1 */
    GP_GRID_IF_VARIED, /* shown if the rows differ */
    /* For a first column that names rows in no order of interest, such as ranks. If they are too
     * many, those are shown that have the least or the most in some column. */
    GP_GRID_LABEL,
};

/* Some of a table's columns. Text is cut short, the widest first, until the rows fit. */
struct gp_grid {
    const char *title;
    size_t max_rows;
    struct gp_grid_column {
        const char *key, *heading;
        enum gp_grid_rule rule;
    } columns[GP_GRID_MAX_COLUMNS];
};

/* Prints nothing for a table with no rows. */
void gp_grid_print(FILE *out, const struct gp_grid *grid, const struct gp_table *table);

/* Breaks lines at spaces, and indents those after the first as far as the lead. */
void gp_grid_print_paragraph(FILE *out, const char *lead, const char *text);
void gp_grid_print_warnings(FILE *out, const gp_strings *warnings);

/* A paragraph for each finding, and then the warnings. */
void gp_grid_print_opening(FILE *out, const gp_strings *findings, const gp_strings *warnings);

#endif
