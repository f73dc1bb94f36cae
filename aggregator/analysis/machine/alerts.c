/* What is amiss with links and memory. How much time that costs is not known, so these are not
 * among the ranked findings. docs/sensors.md gives the rules. */
#include <inttypes.h>
#include <math.h>

#include "aggregator/analysis/analyses.h"
#include "aggregator/analysis/findings/wording.h"
#include "proto/text.h"

#define IDLE_SHARE 0.05      /* of what Ethernet carries */
#define EXPLAINED_SHARE 0.25 /* of the collectives' bytes */
#define LEAST_TRAFFIC_GB_PER_S 0.001

enum {
    LEAST_STEPS = 3
};

/* Takes over the text. */
static void add(struct gp_table *t, const char *kind, const char *host, char *text)
{
    gp_table_add_row(t);
    gp_table_set_text(t, "kind", kind);
    gp_table_set_text(t, "host", host);
    gp_table_set_text(t, "text", text);
    free(text);
}

static const char *text_at(const struct gp_table *t, size_t row, const char *key)
{
    const char *text = gp_table_borrow_cell(t, row, key)->text;
    return text ? text : "?";
}

/* The ports of one name, on all hosts. */
struct namesakes {
    size_t count, up;
    gp_numbers rates; /* Mb/s, sorted */
};

static struct namesakes *namesakes_of(struct gp_map *all, const struct gp_table *ports, size_t row)
{
    const char *name = text_at(ports, row, "port");
    return gp_map_get(all, name, strlen(name), sizeof(struct namesakes));
}

/* What is wrong with it, which the caller frees; or NULL. */
static char *examine(const struct gp_table *ports, size_t row, const struct namesakes *alike)
{
    double up_pct = gp_table_number(ports, row, "up_pct"),
           rate = gp_table_number(ports, row, "rate_gbit_per_s"),
           best = gp_table_number(ports, row, "max_rate_gbit_per_s"),
           errors = gp_table_number(ports, row, "errors");
    size_t rated = alike->rates.count, middle = rated / 2;
    double usual = rated ? (double)alike->rates.items[middle] / 1000 : NAN;
    if (up_pct == 0 && 2 * alike->up >= alike->count)
        return gp_format("is down, but up on %zu of the other %zu hosts", alike->up,
                         alike->count - 1);
    if (up_pct > 0 && up_pct < 100)
        return gp_format("was down for %.0f%% of the time", ceil(100 - up_pct));
    if (rate < best)
        return gp_format("changed its rate between %g and %g Gb/s", rate, best);
    if (1.001 * rate < usual)
        return gp_format("runs at %g Gb/s, against %g on other hosts", rate, usual);
    return errors > 0 ? gp_format("counted %.0f error%s", errors, gp_wording_plural(errors)) : NULL;
}

static void add_links(struct gp_table *t, const struct gp_table *ports)
{
    struct gp_map by_name = {0};
    for (size_t row = 0; row < ports->row_count; row++) {
        struct namesakes *alike = namesakes_of(&by_name, ports, row);
        double rate = gp_table_number(ports, row, "max_rate_gbit_per_s");
        alike->count++;
        alike->up += gp_table_number(ports, row, "up_pct") > 0;
        if (rate < 1e9)
            GP_PUSH(alike->rates) = llround(1000 * rate);
    }
    for (struct namesakes *alike = gp_map_first(&by_name); alike; alike = gp_map_next(alike))
        gp_numbers_sort(&alike->rates);
    for (size_t row = 0; row < ports->row_count; row++) {
        char *trouble = examine(ports, row, namesakes_of(&by_name, ports, row));
        const char *host = text_at(ports, row, "host");
        if (trouble)
            add(t, "degraded_link", host,
                gp_format("Host %s has a degraded link: its %s port %s %s. Check the cable and the "
                          "switch's port, or leave the host out.",
                          host, text_at(ports, row, "kind"), text_at(ports, row, "port"), trouble));
        free(trouble);
    }
    for (struct namesakes *alike = gp_map_first(&by_name); alike; alike = gp_map_next(alike))
        free(alike->rates.items);
    gp_map_clear(&by_name);
}

/* The most that one communicator whose members are on several hosts moved, in GB/s. Each of those
 * hosts must send or receive a good part of that. */
static double find_crossing_traffic(const struct gp_profile *profile, const struct gp_table *t)
{
    struct gp_map moved = {0}; /* bytes, by label */
    double most = 0;
    for (size_t row = 0; row < t->row_count; row++) {
        const char *label = text_at(t, row, "communicator");
        *(double *)gp_map_get(&moved, label, strlen(label), sizeof most) +=
            fmax(gp_table_number(t, row, "bytes") * gp_table_number(t, row, "count"), 0);
    }
    for (const struct gp_communicator *c = gp_map_first(&profile->run->communicators); c;
         c = gp_map_next(c)) {
        const double *bytes = gp_map_find(&moved, c->label, strlen(c->label));
        if (bytes && *bytes > most && gp_run_count_hosts(c->members, c->size) > 1)
            most = *bytes;
    }
    gp_map_clear(&moved);
    return most / (double)profile->covered_ns;
}

struct traffic {
    double ethernet, rdma; /* GB/s, both ways */
    const char *idle_kind; /* of a port for RDMA that is up */
};

/* Moves *row past the host's ports, which lie together. */
static struct traffic sum_host(const struct gp_table *ports, size_t *row)
{
    struct traffic traffic = {0};
    const char *host = text_at(ports, *row, "host");
    for (; *row < ports->row_count && strcmp(text_at(ports, *row, "host"), host) == 0; ++*row) {
        const char *kind = text_at(ports, *row, "kind");
        double both = gp_table_number(ports, *row, "sent_gb_per_s") +
                      gp_table_number(ports, *row, "received_gb_per_s");
        if (strcmp(kind, "Ethernet") == 0) {
            traffic.ethernet += fmax(both, 0);
        } else if (gp_table_number(ports, *row, "up_pct") > 0) {
            traffic.rdma += both; /* one whose counters cannot be read may be busy */
            traffic.idle_kind = kind;
        }
    }
    return traffic;
}

static void add_tcp(struct gp_table *t, const struct gp_profile *profile,
                    const struct gp_table *tables)
{
    const struct gp_table *ports = &tables[GP_TABLE_PORTS];
    double crossing = find_crossing_traffic(profile, &tables[GP_TABLE_COLLECTIVES]);
    struct traffic first = {0};
    const char *first_host = NULL;
    size_t hosts = 0;
    for (size_t row = 0; crossing > LEAST_TRAFFIC_GB_PER_S && row < ports->row_count;) {
        const char *host = text_at(ports, row, "host");
        struct traffic own = sum_host(ports, &row);
        if (own.idle_kind && own.ethernet > EXPLAINED_SHARE * crossing &&
            own.rdma < IDLE_SHARE * fmin(own.ethernet, crossing) && !hosts++) {
            first = own;
            first_host = host;
        }
    }
    if (hosts)
        add(t, "tcp_beside_rdma", first_host,
            gp_format("Collectives seem to run over TCP while %s idles, on %zu host%s: on %s, "
                      "Ethernet carried %s/s and %s %s/s. Look at NCCL_IB_DISABLE, NCCL_IB_HCA and "
                      "NCCL_NET, and at whether the job has libibverbs and /dev/infiniband; "
                      "NCCL_DEBUG=INFO says which network NCCL chose.",
                      first.idle_kind, hosts, gp_wording_plural(hosts), first_host,
                      gp_text_size(1e9 * first.ethernet).text, first.idle_kind,
                      gp_text_size(1e9 * first.rdma).text));
}

static int64_t weigh(const struct gp_holding *h, bool churn)
{
    return churn ? h->steady_allocations : h->steady_allocated_bytes - h->steady_freed_bytes;
}

/* Of those that allocate in most steps: the ones that give it back, or the ones that keep it. */
static void add_memory(struct gp_table *t, const struct gp_survey *survey, bool churn)
{
    gp_numbers ranks = {0};
    const struct gp_holding *worst = NULL;
    GP_EACH (h, survey->holdings)
        if (h->steps >= LEAST_STEPS && 2 * h->allocating_steps > h->steps &&
            churn == (2 * h->steady_freed_bytes >= h->steady_allocated_bytes)) {
            GP_PUSH(ranks) = h->source->rank;
            worst = worst && weigh(worst, churn) >= weigh(h, churn) ? worst : h;
        }
    if (!worst)
        return;
    char *list = gp_text_ranks(&ranks);
    double steps = (double)worst->steps;
    add(t, churn ? "allocation_churn" : "memory_growth", worst->source->host,
        gp_format("Device memory %s in steady state, on %s. Rank %" PRId64 " allocated from the "
                  "driver in %" PRId64 " of %" PRId64 " steps: %s times and %s a step, of which "
                  "it freed %s. %s",
                  churn ? "churns" : "grows", list, worst->source->rank, worst->allocating_steps,
                  worst->steps, gp_text_real((double)worst->steady_allocations / steps).text,
                  gp_text_size((double)worst->steady_allocated_bytes / steps).text,
                  gp_text_size((double)worst->steady_freed_bytes / steps).text,
                  churn ? "Each free waits for the GPU. Reuse the buffers; in PyTorch, look for "
                          "`empty_cache()`, or for a cache that is at the GPU's limit."
                        : "Look for tensors that are kept from step to step, or for shapes that "
                          "keep changing."));
    free(list);
    free(ranks.items);
}

struct gp_table gp_alerts_tabulate(const struct gp_profile *profile, const struct gp_table *tables)
{
    static const struct gp_column columns[] = {
        {"kind", GP_UNIT_TEXT}, {"host", GP_UNIT_TEXT}, {"text", GP_UNIT_TEXT}, {0}};
    struct gp_table t = gp_table_new(columns);
    add_tcp(&t, profile, tables);
    add_memory(&t, &profile->survey, true);
    add_memory(&t, &profile->survey, false);
    add_links(&t, &tables[GP_TABLE_PORTS]);
    return t;
}
