#include "aggregator/output/database.h"

#include <errno.h>
#include <sqlite3.h>
#include <string.h>

/* The file is a draft that is thrown away on failure, so it needs no journal. user_version is the
 * schema's version: it rises when a column goes or changes its meaning. */
static const char opening[] = "PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF;"
                              "PRAGMA user_version = 1; BEGIN";

static const struct {
    const char *name, *columns; /* each comma parts two columns */
} tables[GP_DB_TABLE_COUNT] = {
    [GP_DB_RUN] = {"run", "version TEXT, path TEXT, label TEXT, command TEXT, simulated INTEGER, "
                          "world_size INTEGER, attempt INTEGER, first_step INTEGER, "
                          "last_step INTEGER"},
    [GP_DB_WARNINGS] = {"warnings", "text TEXT"},
    [GP_DB_RANKS] = {"ranks", "rank INTEGER, host TEXT, pid INTEGER, complete INTEGER, "
                              "dropped INTEGER"},
    [GP_DB_GPUS] = {"gpus", "rank INTEGER, gpu INTEGER, name TEXT, uuid TEXT, pci_address TEXT"},
    [GP_DB_COMMUNICATORS] = {"communicators", "communicator TEXT, library TEXT, name TEXT, "
                                              "size INTEGER, nodes INTEGER"},
    [GP_DB_MEMBERS] = {"members", "communicator TEXT, member INTEGER, rank INTEGER"},
    [GP_DB_NAMES] = {"names", "name_id INTEGER PRIMARY KEY, name TEXT"},
    [GP_DB_WORK] = {"work_rows",
                    "id INTEGER PRIMARY KEY, rank INTEGER, step INTEGER, start_ns INTEGER, "
                    "end_ns INTEGER, gpu INTEGER, stream INTEGER, kind TEXT, activity TEXT, "
                    "name_id INTEGER, bytes INTEGER, blocks INTEGER, threads_per_block INTEGER, "
                    "launch_ns INTEGER, thread INTEGER, range_name TEXT"},
    [GP_DB_MPI_CALLS] = {"mpi_calls",
                         "id INTEGER PRIMARY KEY, rank INTEGER, step INTEGER, start_ns INTEGER, "
                         "end_ns INTEGER, thread INTEGER, kind TEXT, name TEXT"},
    [GP_DB_COLLECTIVES] = {"collectives",
                           "id INTEGER, rank INTEGER, step INTEGER, start_ns INTEGER, "
                           "end_ns INTEGER, match_key INTEGER, communicator TEXT, op TEXT, "
                           "sequence INTEGER, bytes INTEGER, type TEXT, algorithm TEXT, "
                           "protocol TEXT, peer INTEGER"},
    [GP_DB_RANGES] = {"ranges", "rank INTEGER, start_ns INTEGER, end_ns INTEGER, thread INTEGER, "
                                "kind TEXT, domain TEXT, name TEXT"},
    [GP_DB_STEPS] = {"steps", "rank INTEGER, step INTEGER, start_ns INTEGER, end_ns INTEGER, "
                              "warm_up INTEGER"},
    [GP_DB_GAPS] = {"gaps", "rank INTEGER, start_ns INTEGER, end_ns INTEGER"},
    [GP_DB_SAMPLES] =
        {"samples",
         "rank INTEGER, at_ns INTEGER, subject TEXT, sensor TEXT, value REAL, unit TEXT"},
};

/* A kernel's name may take a kilobyte, so each is stored once. */
static const char closing[] =
    "CREATE VIEW work AS SELECT id, rank, step, start_ns, end_ns, gpu, stream, kind, activity, "
    "name, bytes, blocks, threads_per_block, launch_ns, thread, range_name "
    "FROM work_rows JOIN names USING (name_id);"
    "CREATE INDEX work_by_time ON work_rows (rank, start_ns);"
    "CREATE INDEX collectives_by_key ON collectives (match_key);"
    "COMMIT";

struct gp_database {
    sqlite3 *handle;
    sqlite3_stmt *inserts[GP_DB_TABLE_COUNT];
    char *failure;
};

static void check(struct gp_database *db, int status)
{
    if (db->failure || status == SQLITE_OK || status == SQLITE_DONE)
        return;
    bool of_system = (status == SQLITE_IOERR || status == SQLITE_CANTOPEN) && errno;
    db->failure = gp_format("%s", of_system ? strerror(errno) : sqlite3_errmsg(db->handle));
}

static void execute(struct gp_database *db, const char *sql)
{
    if (!db->failure)
        check(db, sqlite3_exec(db->handle, sql, NULL, NULL, NULL));
}

static void create_table(struct gp_database *db, enum gp_database_table id)
{
    char *create = gp_format("CREATE TABLE %s (%s)", tables[id].name, tables[id].columns);
    char *marks = gp_alloc(strlen(tables[id].columns), 1), *end = marks;
    for (const char *comma = tables[id].columns; (comma = strchr(comma, ',')); comma++)
        end = stpcpy(end, ", ?");
    char *insert = gp_format("INSERT INTO %s VALUES (?%s)", tables[id].name, marks);
    execute(db, create);
    if (!db->failure)
        check(db, sqlite3_prepare_v2(db->handle, insert, -1, &db->inserts[id], NULL));
    free(insert);
    free(marks);
    free(create);
}

struct gp_database *gp_database_create(const char *path)
{
    struct gp_database *db = gp_alloc(1, sizeof *db);
    /* Nobody else knows of the draft, and many clusters' file systems have no locks. */
    check(db, sqlite3_open_v2(path, &db->handle, SQLITE_OPEN_READWRITE | SQLITE_OPEN_NOMUTEX,
                              "unix-none"));
    execute(db, opening);
    for (enum gp_database_table id = 0; id < GP_DB_TABLE_COUNT; id++)
        create_table(db, id);
    return db;
}

bool gp_database_insert(struct gp_database *db, enum gp_database_table table,
                        const struct gp_value *values, size_t count)
{
    sqlite3_stmt *insert = db->inserts[table];
    if (db->failure)
        return false;
    if (count != (size_t)sqlite3_bind_parameter_count(insert)) {
        gp_say("bug: %zu values do not make a row of %s", count, tables[table].name);
        abort();
    }
    for (int i = 0; i < (int)count; i++)
        check(db, values[i].is_integer ? sqlite3_bind_int64(insert, i + 1, values[i].integer)
                  : values[i].is_real
                      ? sqlite3_bind_double(insert, i + 1, values[i].real)
                      : sqlite3_bind_text(insert, i + 1, values[i].text, -1, SQLITE_STATIC));
    check(db, sqlite3_step(insert));
    sqlite3_reset(insert);
    return !db->failure;
}

char *gp_database_close(struct gp_database *db)
{
    for (size_t i = 0; i < GP_DB_TABLE_COUNT; i++)
        sqlite3_finalize(db->inserts[i]);
    execute(db, closing);
    check(db, sqlite3_close(db->handle));
    char *failure = db->failure;
    free(db);
    return failure;
}
