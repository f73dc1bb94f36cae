/* What the sensors add to a straggler's cause. Each is held against the median of the other ranks;
 * docs/sensors.md gives the rules. */
#include <math.h>

#include "aggregator/analysis/analyses.h"
#include "proto/text.h"

#define SLOW_CLOCK_RATIO 0.97
#define MORE_THROTTLED_PCT 10.0
#define EXPLAINED_SHARE 0.25 /* of the time by which it is late */
#define MORE_BLOCKED_PCT 20.0
#define BUSY_HELPER_CORES 0.5

struct inquiry {
    const struct gp_profile *profile;
    const struct gp_straggler *who;
    double enough_pct; /* of the time, to explain its lateness */
};

struct pair {
    double own, others;
};

static const struct gp_summary *summary_of(const struct gp_profile *profile,
                                           const struct gp_worker *worker, enum gp_sensor_id id)
{
    if (gp_sensors[id].subject == GP_SUBJECT_GPU)
        return gp_survey_borrow_gpu(&profile->survey, worker->source, worker->device);
    return &profile->survey.processes[worker->source - profile->run->sources.items];
}

static struct pair measure(const struct inquiry *q, enum gp_sensor_id id)
{
    enum {
        PRECISION = 1000000
    };
    gp_numbers others = {0};
    GP_EACH (worker, q->profile->peers) {
        double mean = gp_summary_mean(summary_of(q->profile, *worker, id), id);
        if (mean < 1e12 && !gp_straggler_includes(q->who, *worker) &&
            !gp_blame_is_behind(q->profile, *worker))
            GP_PUSH(others) = llround(mean * PRECISION);
    }
    struct pair pair = {gp_summary_mean(summary_of(q->profile, q->who->worst, id), id),
                        others.count ? gp_numbers_median(&others) / PRECISION : NAN};
    free(others.items);
    return pair;
}

static struct gp_reason find_in_gpu(const struct inquiry *q)
{
    struct pair clock = measure(q, GP_SENSOR_SM_CLOCK), memory = measure(q, GP_SENSOR_MEMORY_CLOCK),
                throttled = measure(q, GP_SENSOR_CLOCK_EVENTS);
    bool slow = clock.own < SLOW_CLOCK_RATIO * clock.others;
    bool more = throttled.own > throttled.others + MORE_THROTTLED_PCT;
    /* Busy GPUs often all meet their power cap, each at a clock of its own. */
    if (slow ? throttled.own > MORE_THROTTLED_PCT : more && !(clock.own >= clock.others)) {
        char *causes = gp_summary_list_throttles(
            summary_of(q->profile, q->who->worst, GP_SENSOR_CLOCK_EVENTS));
        char *clocks = isnan(clock.own + clock.others)
                           ? gp_format("%s", "")
                           : gp_format(", and ran at %.0f MHz against %.0f on the others",
                                       clock.own, clock.others);
        char *text = gp_format("Its GPU was throttled (%s) for %.0f%% of the time%s.", causes,
                               throttled.own, clocks);
        free(clocks);
        free(causes);
        return (struct gp_reason){"throttled", text,
                                  "Check that GPU's cooling and power limit, with `nvidia-smi -q "
                                  "-d PERFORMANCE,POWER,TEMPERATURE`."};
    }
    if (!slow && !(memory.own < SLOW_CLOCK_RATIO * memory.others))
        return (struct gp_reason){0};
    return (struct gp_reason){
        "low_clock",
        gp_format("Its GPU's %s clock was low: %.0f MHz, against %.0f on the others.",
                  slow ? "SM" : "memory", slow ? clock.own : memory.own,
                  slow ? clock.others : memory.others),
        "See whether its clocks are locked, with `nvidia-smi -q -d CLOCK`."};
}

static const char *borrow_cpus(const struct gp_worker *worker)
{
    const char *cpus = gp_source_borrow_setting(worker->source, GP_SETTING_AFFINITY);
    return cpus ? cpus : "unknown";
}

static struct gp_reason find_in_scheduling(const struct inquiry *q)
{
    struct pair limited = measure(q, GP_SENSOR_CGROUP_THROTTLED),
                delay = measure(q, GP_SENSOR_RUN_DELAY), all = measure(q, GP_SENSOR_ALL_RUN_DELAY);
    /* Time under a cgroup's limit counts as delay too. A cgroup with no limit may have no count. */
    if (limited.own - fmax(limited.others, 0) > q->enough_pct)
        return (struct gp_reason){
            "cgroup_throttled",
            gp_format("Its cgroup's CPU limit held it back for %.0f%% of the time, summed over "
                      "processors.",
                      limited.own),
            "Raise the container's or the job's CPU limit, or run fewer threads and workers."};
    /* On a crowded host all ranks wait, and what counts is the share of the rest that it lost. */
    bool first = delay.own - delay.others > q->enough_pct * fmax(1 - delay.others / 100, 0.1);
    if (!first && !(all.own - all.others > 2 * q->enough_pct && all.own > 2 * all.others))
        return (struct gp_reason){0};
    return (struct gp_reason){
        "cpu_contention",
        gp_format("%s for a processor for %.0f%% of the time%s, against %.0f%% on the others. Its "
                  "CPU affinity is %s.",
                  first ? "It waited" : "Its threads and helpers waited",
                  first ? delay.own : all.own, first ? "" : " in all",
                  first ? delay.others : all.others, borrow_cpus(q->who->worst)),
        "Give it processors of its own, or find what else runs on those."};
}

/* Only a process that is bound to one node is known to be far from its GPU, or near it. */
static int distance_of(const struct gp_profile *profile, const struct gp_worker *worker)
{
    const char *nodes = gp_source_borrow_setting(worker->source, GP_SETTING_NUMA);
    double node =
        gp_summary_most(summary_of(profile, worker, GP_SENSOR_NUMA_NODE), GP_SENSOR_NUMA_NODE);
    return !nodes || strpbrk(nodes, ",-") || isnan(node) ? 0 : strtod(nodes, NULL) != node;
}

static bool is_alone_in_being_far(const struct inquiry *q)
{
    size_t far = 0;
    GP_EACH (worker, q->profile->peers)
        far += distance_of(q->profile, *worker);
    return distance_of(q->profile, q->who->worst) && 2 * far <= q->profile->peers.count;
}

static struct gp_reason find_in_work(const struct inquiry *q)
{
    struct pair blocked = measure(q, GP_SENSOR_BLOCKED), read = measure(q, GP_SENSOR_READ),
                helpers = measure(q, GP_SENSOR_HELPER_CPU_TIME),
                cpu = measure(q, GP_SENSOR_CPU_TIME);
    if (blocked.own > blocked.others + MORE_BLOCKED_PCT)
        return (struct gp_reason){
            "io",
            gp_format(
                "It or a helper was blocked on I/O in %.0f%% of the samples, against %.0f%% on "
                "the others. It read %s/s.",
                blocked.own, blocked.others, gp_text_size(fmax(read.own, 0)).text),
            "Look at the storage that it reads or writes, or prefetch further ahead."};
    if (helpers.own > BUSY_HELPER_CORES && helpers.own > 1.5 * helpers.others)
        return (struct gp_reason){
            "busy_helpers",
            gp_format("Its helpers, such as loader workers, used %.1f cores, against %.1f on the "
                      "others.",
                      helpers.own, helpers.others),
            "Its data takes longer to prepare: even out the samples, or add workers."};
    if (is_alone_in_being_far(q))
        return (struct gp_reason){
            "numa",
            gp_format("It is bound to NUMA node %s, and its GPU is on another.",
                      gp_source_borrow_setting(q->who->worst->source, GP_SETTING_NUMA)),
            "Bind it to the processors that `nvidia-smi topo -m` gives for its GPU."};
    if (100 * (cpu.others - cpu.own) > q->enough_pct && !isnan(measure(q, GP_SENSOR_RUN_DELAY).own))
        return (struct gp_reason){
            "asleep",
            gp_format("It used %.2f cores, against %.2f on the others, and was not short of a "
                      "processor: it slept, or waited for a lock, a queue or a socket.",
                      cpu.own, cpu.others),
            NULL};
    return (struct gp_reason){0};
}

struct gp_reason gp_reason_find(const struct gp_profile *profile, const struct gp_straggler *who)
{
    double late_pct = fmin(100, gp_percent((double)who->certain_ns, (double)profile->covered_ns));
    const struct inquiry q = {profile, who, EXPLAINED_SHARE * late_pct};
    if (who->worst->is_gpu && strcmp(who->cause, "host") != 0)
        return find_in_gpu(&q);
    struct gp_reason reason = find_in_scheduling(&q);
    return reason.kind ? reason : find_in_work(&q);
}
