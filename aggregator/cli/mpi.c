/* gpuprof-mpi: the report, worked out by the processes of an MPI job. */
#include <mpi.h>
#include <sched.h>
#include <string.h>

#include "aggregator/cli/commands.h"
#include "proto/text.h"

enum {
    PART_BYTES = 1 << 30 /* MPI counts in ints */
};

static int part_at(const gp_bytes *bytes, size_t at)
{
    return (int)GP_MIN(bytes->count - at, PART_BYTES);
}

static void send_bytes(size_t to, const gp_bytes *bytes)
{
    MPI_Send(&bytes->count, sizeof bytes->count, MPI_BYTE, (int)to, 0, MPI_COMM_WORLD);
    for (size_t at = 0; at < bytes->count; at += PART_BYTES)
        MPI_Send(bytes->items + at, part_at(bytes, at), MPI_BYTE, (int)to, 0, MPI_COMM_WORLD);
}

static void receive_bytes(size_t from, gp_bytes *bytes)
{
    MPI_Recv(&bytes->count, sizeof bytes->count, MPI_BYTE, (int)from, 0, MPI_COMM_WORLD,
             MPI_STATUS_IGNORE);
    GP_RESERVE(*bytes, bytes->count);
    for (size_t at = 0; at < bytes->count; at += PART_BYTES)
        MPI_Recv(bytes->items + at, part_at(bytes, at), MPI_BYTE, (int)from, 0, MPI_COMM_WORLD,
                 MPI_STATUS_IGNORE);
}

static void broadcast_bytes(gp_bytes *bytes)
{
    MPI_Bcast(&bytes->count, sizeof bytes->count, MPI_BYTE, 0, MPI_COMM_WORLD);
    GP_RESERVE(*bytes, bytes->count);
    for (size_t at = 0; at < bytes->count; at += PART_BYTES)
        MPI_Bcast(bytes->items + at, part_at(bytes, at), MPI_BYTE, 0, MPI_COMM_WORLD);
}

/* Processes that the launcher has not bound apart would each start a thread for every processor. */
static void share_processors(void)
{
    MPI_Comm host;
    cpu_set_t own, all;
    int neighbours;
    MPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &host);
    MPI_Comm_size(host, &neighbours);
    CPU_ZERO(&own);
    sched_getaffinity(0, sizeof own, &own);
    MPI_Allreduce(&own, &all, sizeof own, MPI_BYTE, MPI_BOR, host);
    MPI_Comm_free(&host);
    if (!getenv("OMP_NUM_THREADS"))
        gp_team_use_threads(GP_MAX(1, GP_MIN(CPU_COUNT(&own), CPU_COUNT(&all) / neighbours)));
}

static struct gp_team join_team(void)
{
    int size, own, provided;
    MPI_Init_thread(NULL, NULL, MPI_THREAD_FUNNELED, &provided);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    MPI_Comm_rank(MPI_COMM_WORLD, &own);
    share_processors();
    return (struct gp_team){(size_t)size, (size_t)own, send_bytes, receive_bytes, broadcast_bytes};
}

static bool asks_for_help(int argc, char **argv)
{
    for (int i = 1; i < argc && strcmp(argv[i], "--") != 0; i++)
        if (!strcmp(argv[i], "--help") || !strcmp(argv[i], "-h") || !strcmp(argv[i], "--version"))
            return true;
    return false;
}

int main(int argc, char **argv)
{
    static const struct gp_command_line line = {
        .name = "gpuprof-mpi",
        .usage = "report RUN [OPTION...]",
        .about = "Gives the same report as `gpuprof report`, with the ranks shared out among the "
                 "processes of an\nMPI job. All of them must see the run's folder:\n\n"
                 "  mpirun -np 16 gpuprof-mpi report RUN",
    };
    struct gp_error err;
    gp_text_init();
    bool helps = asks_for_help(argc, argv), reports = argc > 1 && strcmp(argv[1], "report") == 0;
    struct gp_team team = helps ? gp_team_of_one : join_team();
    bool ok = (reports || helps ||
               gp_misuse(&err, "the one command is `report`; see gpuprof-mpi --help")) &&
              gp_command_report_in(&team, line, argc - reports, argv + reports, &err) &&
              gp_command_flush(&err);
    int status = ok || !gp_team_leads(&team) ? 0 : gp_error_report(&err);
    if (!helps)
        MPI_Finalize();
    return status;
}
