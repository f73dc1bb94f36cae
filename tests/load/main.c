/* The load generator: a simulated job, sent to aggregators or written as a run. */
#include <inttypes.h>

#include "proto/file.h"
#include "proto/folder.h"
#include "proto/options.h"
#include "proto/prober.h"
#include "tests/load/send.h"

#define STORED_TRIP_NS (5 * GP_US) /* each way, of the clock samples in a run that is written */

enum {
    STORED_REFERENCE = 1
};

struct options {
    struct job job;
    const char *output, *aggregators, *key;
};

static bool parse(int argc, char **argv, struct options *o, struct gp_error *err)
{
    *o = (struct options){.job = {1024, 8, 4, 10000, 10 * GP_SECOND, .straggler = -1, .hung = -1}};
    struct job *job = &o->job;
    const int64_t most = 1 << 20;
    const struct gp_option table[] = {
        {"output", 'o', "RUN", "write a run, at once", .text = &o->output},
        {"aggregator", 0, "HOST:PORT,...", "or send to these, in real time",
         .text = &o->aggregators},
        {"key", 0, "FILE", "their key", .text = &o->key},
        {"ranks", 0, "N", "default: 1024", .number = &job->ranks, .least = 1, .most = most},
        {"tensor", 0, "N", "ranks in a tensor-parallel group (default: 8)", .number = &job->tensor,
         .least = 1, .most = most},
        {"stages", 0, "N", "of the pipeline (default: 4)", .number = &job->stages, .least = 1,
         .most = most},
        {"rate", 0, "N", "records a second from each rank (default: 10000)",
         .number = &job->records_per_s, .least = 100, .most = most},
        {"length", 0, "S", "of the job (default: 10)", .duration_ns = &job->length_ns},
        {"straggler", 0, "RANK", "its host stalls in every step", .number = &job->straggler,
         .most = most},
        {"hang", 0, "RANK", "it stays away from an allreduce, until the job is killed",
         .number = &job->hung, .most = most},
        {0},
    };
    const struct gp_command_line line = {
        .name = "load",
        .usage = "(-o RUN | --aggregator HOST:PORT --key FILE) [OPTION...]",
        .about = "Simulates a job, and prints what its report should say, as JSON.",
        .options = table};
    int first;
    return gp_options_parse(&line, argc, argv, &first, err) &&
           ((first == argc && !o->output != !o->aggregators && !o->aggregators == !o->key) ||
            gp_misuse(err, "give -o, or else --aggregator and --key; see --help"));
}

/* The run's clock is then the job's. */
static bool write_recording(const char *folder, struct recording *recording, struct gp_error *err)
{
    gp_bytes all = {0}, samples = {0};
    GP_EACH (slot, recording->slots) {
        if (!slot->frame.count) {
            int64_t at_ns = slot->due_ns;
            struct gp_clock_sample sample = {at_ns, -STORED_TRIP_NS, at_ns, STORED_TRIP_NS,
                                             STORED_REFERENCE};
            gp_clock_sample_pack(&sample, job_clock(recording->rank, at_ns) - at_ns, &samples);
            recording_seal_status(recording, slot, &samples);
        }
        gp_bytes_append(&all, slot->frame.items, slot->frame.count);
        free(slot->frame.items);
        slot->frame = (gp_bytes){0};
    }
    char *path = gp_folder_source_path(folder, 1 + (uint64_t)recording->rank);
    bool ok = gp_file_append(path, all.items, all.count, err);
    free(path);
    free(samples.items);
    free(all.items);
    return ok;
}

static bool record(const struct options *options, struct recording *all, struct gp_error *err)
{
    const char *folder = options->output;
    if (folder && !gp_folder_is_empty(folder))
        return gp_fail(err, "%s is not empty", folder);
    if (folder && !gp_folder_create(folder, STORED_REFERENCE, err))
        return false;
    bool ok = true;
#pragma omp parallel for schedule(dynamic)
    for (int64_t rank = 0; rank < options->job.ranks; rank++) {
        struct gp_error own;
        all[rank] = recording_make(&options->job, rank);
        if (!folder || write_recording(folder, &all[rank], &own))
            continue;
#pragma omp critical
        ok = gp_fail(err, "%s", own.text);
    }
    return ok;
}

static bool deliver(const struct options *options, struct recording *all, struct delivery *delivery,
                    struct gp_error *err)
{
    struct gp_key key;
    gp_strings addresses = gp_strings_split(options->aggregators, ",");
    bool ok = (addresses.count || gp_misuse(err, "--aggregator names none")) &&
              gp_key_load(options->key, &key, err) &&
              send_recordings(&options->job, all, &addresses, &key, delivery, err);
    gp_strings_free(&addresses);
    return ok;
}

static void print_answers(const struct job *job, const struct recording *all,
                          const struct delivery *delivery)
{
    printf("{\"steps\": %" PRId64 ", \"step_ns\": %" PRId64 ", \"longest_delivery_ns\": %" PRId64
           ", \"ranks\": [",
           job->steps, job->step_ns, delivery->longest_ns);
    for (const struct recording *one = all; one < all + job->ranks; one++) {
        const struct slot *last = &one->slots.items[one->slots.count - 1];
        int64_t middle_ns = last->due_ns / 2;
        printf("%s\n{\"records\": %" PRIu64 ", \"offset_ns\": %" PRId64 "}", one > all ? "," : "",
               last->produced, job_clock(one->rank, middle_ns) - middle_ns - delivery->origin_ns);
    }
    puts("]}");
}

int main(int argc, char **argv)
{
    struct options options;
    struct gp_error err;
    if (!parse(argc, argv, &options, &err) || !job_simulate(&options.job, &err))
        return gp_error_report(&err);
    struct recording *all = gp_alloc((size_t)options.job.ranks, sizeof *all);
    struct delivery delivery = {0};
    bool ok =
        record(&options, all, &err) && (options.output || deliver(&options, all, &delivery, &err));
    if (ok)
        print_answers(&options.job, all, &delivery);
    for (int64_t rank = 0; rank < options.job.ranks; rank++)
        recording_free(&all[rank]);
    free(all);
    job_free(&options.job);
    return ok ? 0 : gp_error_report(&err);
}
