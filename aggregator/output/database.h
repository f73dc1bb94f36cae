/* A new SQLite database with the tables that docs/export.md describes, filled row by row. */
#ifndef GP_OUTPUT_DATABASE_H
#define GP_OUTPUT_DATABASE_H

#include "proto/array.h"

enum gp_database_table {
    GP_DB_RUN,
    GP_DB_WARNINGS,
    GP_DB_RANKS,
    GP_DB_GPUS,
    GP_DB_COMMUNICATORS,
    GP_DB_MEMBERS,
    GP_DB_NAMES,
    GP_DB_WORK,
    GP_DB_MPI_CALLS,
    GP_DB_COLLECTIVES,
    GP_DB_RANGES,
    GP_DB_STEPS,
    GP_DB_GAPS,
    GP_DB_SAMPLES,
    GP_DB_TABLE_COUNT,
};

/* All zeroes is NULL. */
struct gp_value {
    const char *text;
    bool is_integer, is_real;
    int64_t integer;
    double real;
};

struct gp_database;

/* After a failure the calls do nothing, and gp_database_close() tells of it. */
struct gp_database *gp_database_create(const char *path);

/* Takes a value for each of the table's columns. False once anything has failed. */
bool gp_database_insert(struct gp_database *db, enum gp_database_table table,
                        const struct gp_value *values, size_t count);

/* Frees it. Returns the cause of the first failure, which the caller frees, or NULL. */
char *gp_database_close(struct gp_database *db);

#endif
