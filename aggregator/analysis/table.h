/* The typed tables that analyses return and every output format renders. */
#ifndef GP_ANALYSIS_TABLE_H
#define GP_ANALYSIS_TABLE_H

#include "proto/array.h"

enum gp_unit {
    GP_UNIT_TEXT,
    GP_UNIT_FLAG, /* from here, integers */
    GP_UNIT_NUMBER,
    GP_UNIT_NS,
    GP_UNIT_BYTES,
    GP_UNIT_PERCENT, /* from here, reals */
    GP_UNIT_RATIO,
    GP_UNIT_GB_PER_S,
};

/* A list of columns ends with a row of zeroes. */
struct gp_column {
    const char *key; /* as in JSON, where "clock.error_ns" is a key inside the object "clock" */
    enum gp_unit unit;
};

struct gp_cell {
    bool known;
    bool at_least; /* the true value may be higher */
    bool is_list;  /* its text is integers, with a space between each two */
    int64_t integer;
    double real;
    char *text; /* clean */
};

struct gp_table {
    const struct gp_column *columns;
    size_t column_count, row_count;
    size_t unlisted_count; /* rows that would follow, had the table no limit */
    GP_ARRAY(struct gp_cell) cells;
};

struct gp_table gp_table_new(const struct gp_column *columns);
void gp_table_free(struct gp_table *table);

/* Adds a row of unknown values. */
void gp_table_add_row(struct gp_table *table);

/* The two tables have the same columns. */
void gp_table_copy_row(struct gp_table *into, const struct gp_table *from, size_t row);

/* These set a cell of the last row. NULL, NaN and infinities leave it unknown. */
void gp_table_set_text(struct gp_table *table, const char *key, const char *text);
void gp_table_set_integer(struct gp_table *table, const char *key, int64_t value);
void gp_table_set_real(struct gp_table *table, const char *key, double value);
void gp_table_set_rounded(struct gp_table *table, const char *key,
                          double value); /* as an integer */
void gp_table_set_number(struct gp_table *table, const char *key,
                         double value); /* as its unit has it */
void gp_table_set_ranks(struct gp_table *table, const char *key, const gp_numbers *ranks);
void gp_table_mark_at_least(struct gp_table *table, const char *key);

/* It is a bug to ask for a key that the table lacks. */
size_t gp_table_find_column(const struct gp_table *table, const char *key);
const struct gp_cell *gp_table_borrow_cell(const struct gp_table *table, size_t row,
                                           const char *key);

/* The value of a cell that holds a number; NaN if it is unknown. */
double gp_table_number(const struct gp_table *table, size_t row, const char *key);
size_t gp_table_count_known(const struct gp_table *table, const char *key);

/* NaN where the whole is 0. */
double gp_percent(double part, double whole);

#endif
