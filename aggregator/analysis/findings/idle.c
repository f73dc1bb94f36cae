/* Findings on GPUs that neither compute nor communicate. */
#include <string.h>

#include "aggregator/analysis/findings/findings.h"
#include "proto/terms.h"

/* Stragglers aside, whose idle time has a finding already. */
struct idleness {
    int64_t longest_ns;
    bool sharing, has_several_gpus;

    /* The work that the most stalling led up to. */
    const struct gp_known_shape *next;
    int64_t before_next_ns, before_any_ns;
};

static void add_stalled(struct idleness *idle, struct gp_map *names, const struct gp_worker *worker)
{
    GP_EACH (known, worker->source->shapes) {
        int64_t stall_ns = worker->shapes[known - worker->source->shapes.items].stall_ns;
        if (!stall_ns || known->shape.device != worker->device)
            continue;
        int64_t *sum_ns = gp_map_get(names, known->name, strlen(known->name), sizeof *sum_ns);
        idle->before_any_ns += stall_ns;
        if ((*sum_ns += stall_ns) > idle->before_next_ns) {
            idle->before_next_ns = *sum_ns;
            idle->next = known;
        }
    }
}

static struct idleness survey(const struct gp_profile *profile)
{
    struct idleness idle = {0};
    struct gp_map names = {0};
    GP_EACH (peer, profile->peers) {
        const struct gp_worker *worker = *peer;
        idle.sharing |= worker->source->gpu_sharers > 0;
        idle.has_several_gpus |= peer > profile->peers.items && peer[-1]->source == worker->source;
        if (gp_blame_includes(&profile->blame, worker) && !profile->blame.rotating_ranks.count)
            continue;
        idle.longest_ns = GP_MAX(idle.longest_ns, worker->longest_stall_ns);
        add_stalled(&idle, &names, worker);
    }
    gp_map_clear(&names);
    return idle;
}

static double stake_of(const struct gp_diagnosis *d, enum gp_spending spending)
{
    struct gp_scenario scenario = {0};
    scenario.savings[spending] = 1;
    return gp_diagnosis_stake(d, scenario);
}

static void add_stalls(struct gp_diagnosis *d, const struct idleness *idle)
{
    const char *advice = "See in the timeline what the host does then: loading data, logging, "
                         ".item() or other synchronising calls.";
    if (idle->next && idle->next->shape.link == GP_LINK_HOST_TO_DEVICE)
        advice = "The input may be late: try more loader workers, prefetching, or faster storage.";
    if (idle->has_several_gpus)
        advice = "See in the timeline which it is, and compare the GPUs' compute: one with more "
                 "holds the others up.";
    gp_strings *out = gp_diagnosis_add(
        d, (struct gp_finding){"host_stalls", stake_of(d, GP_SPENT_STALLED), .advice = advice});
    gp_strings_extend(out, "GPUs sat idle while the host stalled%s, for 1 ms or more at a time",
                      idle->has_several_gpus ? " or they waited for another GPU of their process"
                                             : "");
    if (idle->next) {
        gp_strings_extend(out, " and up to %s. %.0f%% of that was just before ",
                          gp_text_duration((double)idle->longest_ns).text,
                          gp_percent((double)idle->before_next_ns, (double)idle->before_any_ns));
        gp_wording_quote(out, idle->next->name);
    }
    gp_strings_extend(out, ".");
}

static void add_gaps(struct gp_diagnosis *d)
{
    const struct gp_table *t = &d->tables[GP_TABLE_KERNELS];
    double launches = 0, workers = (double)d->profile->peers.count;
    for (size_t row = 0; row < t->row_count; row++)
        launches += gp_table_number(t, row, "launches");
    if (launches <= 0)
        return;
    gp_strings_extend(
        gp_diagnosis_add(d, (struct gp_finding){"launch_gaps", stake_of(d, GP_SPENT_IN_GAPS),
                                                .advice = "Launch fewer and larger kernels: CUDA "
                                                          "graphs, torch.compile, fused optimizers "
                                                          "or a larger batch."}),
        "GPUs sat idle in short gaps between launches: %s for each kernel, against %s of "
        "compute.%s",
        gp_text_duration(gp_diagnosis_overall(d, "launch_gaps_ns") * workers / launches).text,
        gp_text_duration(gp_diagnosis_overall(d, "compute_ns") * workers / launches).text,
        d->profile->run->imported ? " The profiler's own cost on the host widens them." : "");
}

static void add_copies(struct gp_diagnosis *d)
{
    const struct gp_table *t = &d->tables[GP_TABLE_COPIES];
    if (!t->row_count)
        return;
    const char *link = gp_table_borrow_cell(t, 0, "link")->text;
    const char *memory = gp_table_borrow_cell(t, 0, "host_memory")->text;
    bool pageable = memory && strcmp(memory, "pageable") == 0;
    const char *advice =
        pageable ? "Pin the host's memory (pin_memory=True), and copy with non_blocking=True."
        : !link || strcmp(link, gp_links[GP_LINK_IN_DEVICE].name) == 0
            ? "Look for needless clones and fills; with DDP, try gradient_as_bucket_view=True."
            : "Start the copies earlier, on a stream other than that of the compute.";
    gp_strings *out = gp_diagnosis_add(
        d, (struct gp_finding){"copies", stake_of(d, GP_SPENT_COPYING), .advice = advice});
    gp_strings_extend(out, "Copies ran with no compute beside them. The most time went to %s%s%s",
                      link ? "copying " : "memsets", link ? link : "",
                      pageable ? ", with pageable memory" : "");
    if (gp_table_number(t, 0, "gb_per_s") > 0)
        gp_strings_extend(out, ", at %s GB/s",
                          gp_text_real(gp_table_number(t, 0, "gb_per_s")).text);
    gp_strings_extend(out, ".");
}

/* On a shared GPU, a rank also idles through the others' turns. */
void gp_diagnose_idle(struct gp_diagnosis *d)
{
    if (!d->profile->peers.items[0]->is_gpu)
        return;
    struct idleness idle = survey(d->profile);
    if (!idle.sharing) {
        add_stalls(d, &idle);
        add_gaps(d);
    }
    add_copies(d);
}
