/* MPI jobs whose right profile is known. Usage: mpi_job SCENARIO [NUMBER...] */
#include <fcntl.h>
#include <inttypes.h>
#include <mpi.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "proto/clock.h"
#include "proto/hash.h"

#define WORLD MPI_COMM_WORLD

enum {
    MAX_RANKS = 16
};

static int rank, size;
static int64_t numbers[4];
static int in[1 << 16], out[1 << 16];

/* STEPS MS SLOW_RANK SLOW_MS. The work is a sleep, so that it is even on any number of cores. */
static void steps(void)
{
    for (int64_t i = 0; i < numbers[0]; i++) {
        gp_clock_sleep((numbers[1] + (rank == numbers[2] ? numbers[3] : 0)) * GP_MS);
        in[0] = rank;
        MPI_Allreduce(in, out, 1000, MPI_INT, MPI_SUM, WORLD);
        if (out[0] != size * (size - 1) / 2)
            abort();
    }
}

/* STEPS MS. The work takes so much of a processor's time. */
static void spin(void)
{
    for (int64_t i = 0; i < numbers[0]; i++) {
        for (int64_t until_ns = gp_clock_read(CLOCK_THREAD_CPUTIME_ID) + numbers[1] * GP_MS;
             gp_clock_read(CLOCK_THREAD_CPUTIME_ID) < until_ns;)
            continue;
        MPI_Allreduce(in, out, 1000, MPI_INT, MPI_SUM, WORLD);
    }
}

static void *await_word(void *unused)
{
    MPI_Recv(NULL, 0, MPI_INT, 0, 0, WORLD, MPI_STATUS_IGNORE);
    return unused;
}

/* As steps, while a thread of rank 1 waits for a message that comes after them. */
static void listener(void)
{
    pthread_t thread;
    bool listens = rank == 1 && pthread_create(&thread, NULL, await_word, NULL) == 0;
    steps();
    if (rank == 0)
        MPI_Send(NULL, 0, MPI_INT, 1, 0, WORLD);
    if (listens)
        pthread_join(thread, NULL);
}

/* Each size is different, so that each call has a row of its own. */
static void collectives(void)
{
    int counts[MAX_RANKS], offsets[MAX_RANKS];
    for (int i = 0; i < size; i++) {
        counts[i] = i + 1;
        offsets[i] = 100 * i;
    }
    MPI_Comm pair, twin;
    MPI_Comm_split(WORLD, rank / 2, rank, &pair);
    MPI_Comm_dup(WORLD, &twin);
    for (int i = 0; i < 3; i++) {
        MPI_Request requests[2];
        MPI_Barrier(WORLD);
        MPI_Allreduce(MPI_IN_PLACE, out, 11, MPI_DOUBLE, MPI_SUM, WORLD);
        MPI_Allreduce(in, out, 12, MPI_INT, MPI_SUM, pair);
        MPI_Bcast(in, 13, MPI_INT, 1, WORLD);
        MPI_Reduce(in, out, 14, MPI_INT, MPI_SUM, 2, WORLD);
        MPI_Allgather(in, 15, MPI_INT, out, 15, MPI_INT, WORLD);
        MPI_Reduce_scatter_block(in, out, 16, MPI_INT, MPI_SUM, WORLD);
        MPI_Alltoall(in, 17, MPI_INT, out, 17, MPI_INT, WORLD);
        MPI_Gather(in, 18, MPI_INT, out, rank ? 0 : 18, MPI_INT, 0, WORLD);
        MPI_Scatter(in, rank ? 0 : 19, MPI_INT, out, 19, MPI_INT, 0, WORLD);
        MPI_Gatherv(in, rank + 1, MPI_INT, out, rank ? NULL : counts, offsets, MPI_INT, 0, WORLD);
        MPI_Iallreduce(in, out, 20, MPI_INT, MPI_SUM, twin, &requests[0]);
        MPI_Ibcast(in + 100, 21, MPI_INT, 0, WORLD, &requests[1]);
        MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
    }
    MPI_Comm_free(&pair);
    MPI_Comm_free(&twin);
}

static void messages(void)
{
    int next = (rank + 1) % size, before = (rank + size - 1) % size;
    for (int i = 0; i < 3; i++) {
        MPI_Request requests[2];
        if (rank % 2 == 0)
            MPI_Send(in, 31, MPI_INT, next, 5, WORLD);
        else /* into a larger buffer, from anyone */
            MPI_Recv(out, 1000, MPI_INT, MPI_ANY_SOURCE, 5, WORLD, MPI_STATUS_IGNORE);
        MPI_Sendrecv(in, 32, MPI_INT, next, 6, out, 32, MPI_INT, before, 6, WORLD,
                     MPI_STATUS_IGNORE);
        MPI_Irecv(out, 50000, MPI_INT, before, 7, WORLD, &requests[0]);
        MPI_Isend(in, 50000, MPI_INT, next, 7, WORLD, &requests[1]);
        for (int left = 2, index, done; left; left -= done)
            MPI_Testany(2, requests, &index, &done, MPI_STATUS_IGNORE);
        MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
        MPI_Send(in, 33, MPI_INT, MPI_PROC_NULL, 8, WORLD);
    }
}

/* CALLS BURSTS PAUSE_MS */
static void flood(void)
{
    for (int64_t burst = 0; burst < numbers[1]; burst++) {
        for (int64_t i = 0; i < numbers[0]; i++)
            MPI_Allreduce(in, out, 1, MPI_INT, MPI_SUM, MPI_COMM_SELF);
        printf("burst %" PRId64 "\n", burst);
        fflush(stdout);
        gp_clock_sleep(numbers[2] * GP_MS);
    }
}

/* MARKS MS. Prints the wall time, which all ranks share, at which it entered each MPI_Scan. */
static void marks(void)
{
    for (int64_t i = 0; i < numbers[0]; i++) {
        gp_clock_sleep(numbers[1] * GP_MS);
        MPI_Exscan(in, out, 1, MPI_INT, MPI_SUM, MPI_COMM_SELF); /* warms the caches */
        int64_t now_ns = gp_clock_read(CLOCK_REALTIME);
        MPI_Scan(in, out, 1, MPI_INT, MPI_SUM, MPI_COMM_SELF);
        printf("%d %" PRId64 "\n", rank, now_ns);
        fflush(stdout);
    }
}

/* As steps, and then rank 1 dies. */
static void killed(void)
{
    steps();
    if (rank == 1)
        raise(SIGKILL);
    MPI_Barrier(WORLD);
}

/* CALLS PAUSE_MS WAY. Steps until there is a file called stop, and adds a byte to the file
 * steps-RANK after each. Then, if there is a WAY, rank 1 dies of SIGKILL, SIGSEGV or _exit(). */
static void until(void)
{
    char name[32];
    snprintf(name, sizeof name, "steps-%d", rank);
    int file = open(name, O_WRONLY | O_CREAT | O_APPEND, 0666), steps = 0;
    for (out[0] = 0; !out[0]; steps++) {
        gp_clock_sleep(numbers[1] * GP_MS);
        for (int64_t i = 0; i < numbers[0]; i++)
            MPI_Allreduce(in, out, 1, MPI_INT, MPI_SUM, MPI_COMM_SELF);
        MPI_Allreduce((int[]){access("stop", F_OK) == 0, rank}, out, 2, MPI_INT, MPI_SUM, WORLD);
        if (out[1] != size * (size - 1) / 2 || write(file, ".", 1) != 1)
            abort();
    }
    close(file);
    if (!numbers[2])
        return;
    while (rank != 1)
        pause();
    for (int other = 0; other < size; other++) {
        snprintf(name, sizeof name, "steps-%d", other);
        for (struct stat status; stat(name, &status) != 0 || status.st_size < steps;)
            gp_clock_sleep(GP_MS);
    }
    signal(SIGSEGV, SIG_DFL);
    if (numbers[2] < 3)
        raise(numbers[2] == 1 ? SIGKILL : SIGSEGV);
    _exit(3);
}

/* As steps, but between two rounds of them rank 1 writes over all of the tracer's ring. */
static void scribble(void)
{
    steps();
    FILE *maps = fopen("/proc/self/maps", "r");
    for (char line[512]; rank == 1 && fgets(line, sizeof line, maps);) {
        void *start, *end;
        if (strstr(line, "gpuprof-ring") && sscanf(line, "%p-%p", &start, &end) == 2)
            for (uint64_t *word = start; word < (uint64_t *)end; word++)
                *word = gp_hash_add(1, (uint64_t)(word - (uint64_t *)start));
    }
    fclose(maps);
    steps();
}

/* As steps, beside children that do not exec. */
static void forks(void)
{
    for (int i = 0; i < 3; i++) {
        pid_t child = fork();
        if (child == 0)
            exit(0);
        waitpid(child, NULL, 0);
    }
    steps();
}

/* WAY MS. The others wait for rank 1 in a call that is only timed. */
static void unmatched(void)
{
    MPI_Comm ring;
    MPI_Win window;
    MPI_Request request;
    void *shared;
    MPI_Cart_create(WORLD, 1, &size, (int[]){1}, 0, &ring);
    MPI_Win_allocate(8, 1, MPI_INFO_NULL, WORLD, &shared, &window);
    MPI_Barrier(WORLD);
    in[0] = out[0] = rank;
    gp_clock_sleep(rank == 1 ? numbers[1] * GP_MS : 0);
    if (numbers[0] == 0) {
        MPI_Win_fence(0, window);
    } else if (numbers[0] == 1) {
        MPI_Neighbor_allgather(in, 1, MPI_INT, out, 1, MPI_INT, ring);
    } else {
        MPI_Ineighbor_allgather(in, 1, MPI_INT, out, 1, MPI_INT, ring, &request);
        for (int done = 0; !done;)
            MPI_Request_get_status(request, &done, MPI_STATUS_IGNORE);
        /* NOLINTNEXTLINE(*MPI-Checker): it does not know MPI_Ineighbor_allgather. */
        MPI_Wait(&request, MPI_STATUS_IGNORE);
    }
    if (numbers[0] && out[0] != (rank + size - 1) % size)
        abort();
    MPI_Win_free(&window);
}

/* Ranks first use two like communicators in different orders. */
static void twins(void)
{
    MPI_Comm copies[2];
    MPI_Request requests[2];
    for (int i = 0; i < 2; i++) {
        MPI_Comm_idup(WORLD, &copies[i], requests);
        /* NOLINTNEXTLINE(*MPI-Checker): it does not know MPI_Comm_idup. */
        MPI_Wait(requests, MPI_STATUS_IGNORE);
    }
    for (size_t i = 0; i < 2; i++) {
        int which = (rank + (int)i) % 2;
        MPI_Iallreduce(in, out + 100 * i, 1 + which, MPI_INT, MPI_SUM, copies[which], &requests[i]);
    }
    MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
}

/* As steps, with a receive open throughout, for a message that rank 2 sends at the end. */
static void awaited(void)
{
    MPI_Request request;
    MPI_Irecv(out + 2000, 1, MPI_INT, rank == 0 ? 2 : MPI_PROC_NULL, 0, WORLD, &request);
    numbers[1] += rank == 2 ? numbers[3] / 4 : 0;
    steps();
    MPI_Send(in, 1, MPI_INT, rank == 2 ? 0 : MPI_PROC_NULL, 0, WORLD);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
}

/* As steps, but each rank meets only its two neighbours. */
static void halo(void)
{
    for (int64_t step = 0; step < numbers[0]; step++) {
        MPI_Request requests[4];
        gp_clock_sleep((numbers[1] + (rank == numbers[2] ? numbers[3] : 0)) * GP_MS);
        for (int side = 0; side < 2; side++) {
            int peer = (rank + (side ? 1 : size - 1)) % size;
            MPI_Irecv(out + side, 1, MPI_INT, peer, 0, WORLD, &requests[side]);
            MPI_Isend(in, 1, MPI_INT, peer, 0, WORLD, &requests[2 + side]);
        }
        MPI_Waitall(4, requests, MPI_STATUSES_IGNORE);
    }
}

/* RANK SECONDS HOW REQUESTS. Before allreduce 57 that rank sleeps (HOW 0), gives it another size
 * (1), calls a barrier (2) or leaves (3). With 4 it sleeps before a broadcast that need not wait
 * for it, and rank 1 comes 8 s late. */
static void stall(void)
{
    for (int i = 0; i < 60; i++) {
        int64_t how = rank == numbers[0] && i == 57 ? numbers[2] : -1;
        MPI_Request request;
        if (i == 57) /* from here ranks spin for long, and would starve the agents */
            setpriority(PRIO_PROCESS, 0, 19);
        if (how == 0 || how == 4)
            gp_clock_sleep(numbers[1] * GP_SECOND);
        if (numbers[2] == 4 && i == 57) {
            MPI_Bcast(in, 1, MPI_INT, 0, WORLD);
            gp_clock_sleep(rank == 1 ? 8 * GP_SECOND : 0);
        }
        if (how == 2)
            MPI_Barrier(WORLD);
        if (how == 3)
            return;
        if (how == 1)
            MPI_Iallreduce(in, out, 1, MPI_INT, MPI_SUM, WORLD, &request);
        else if (numbers[3])
            MPI_Iallreduce(in, out, 1000, MPI_INT, MPI_SUM, WORLD, &request);
        else
            MPI_Allreduce(in, out, 1000, MPI_INT, MPI_SUM, WORLD);
        if (how == 1)
            gp_clock_sleep(numbers[1] * GP_SECOND);
        if (how == 1 || numbers[3])
            MPI_Wait(&request, MPI_STATUS_IGNORE);
    }
    gp_clock_sleep(numbers[1] * GP_SECOND / 3); /* time to say that it has cleared */
}

/* Calls that MPI refuses must fail in the same way, and take no number. */
static void refused(void)
{
    MPI_Comm own;
    MPI_Comm_dup(WORLD, &own);
    MPI_Comm_set_errhandler(own, MPI_ERRORS_RETURN);
    if (rank == 0 &&
        (MPI_Bcast(in, 1, MPI_DATATYPE_NULL, 0, own) == MPI_SUCCESS ||
         MPI_Alltoallv(in, NULL, NULL, MPI_INT, out, NULL, NULL, MPI_INT, own) == MPI_SUCCESS))
        abort();
    MPI_Bcast(in, 1, MPI_INT, 0, own);
}

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        void (*run)(void);
    } scenarios[] = {{"unmatched", unmatched}, {"twins", twins},      {"awaited", awaited},
                     {"halo", halo},           {"steps", steps},      {"collectives", collectives},
                     {"messages", messages},   {"flood", flood},      {"marks", marks},
                     {"killed", killed},       {"forks", forks},      {"stall", stall},
                     {"refused", refused},     {"until", until},      {"scribble", scribble},
                     {"spin", spin},           {"listener", listener}};
    for (int i = 2; i < argc && i < 6; i++)
        numbers[i - 2] = strtoll(argv[i], NULL, 10);
    if (argc > 1 && strcmp(argv[1], "listener") == 0)
        MPI_Init_thread(&argc, &argv, MPI_THREAD_MULTIPLE, &(int){0});
    else
        MPI_Init(&argc, &argv);
    MPI_Comm_rank(WORLD, &rank);
    MPI_Comm_size(WORLD, &size);
    int status = 2;
    for (size_t i = 0; argc > 1 && size <= MAX_RANKS && i < sizeof scenarios / sizeof *scenarios;
         i++)
        if (strcmp(argv[1], scenarios[i].name) == 0) {
            scenarios[i].run();
            status = 0;
        }
    MPI_Finalize();
    return status;
}
