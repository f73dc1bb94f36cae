#include "launch/doctor/findings.h"

#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "proto/map.h"
#include "proto/text.h"

enum {
    WIDTH = 100,
    INDENT = 24,
    MAX_HOSTS_NAMED = 6,
};

static const char *const verdicts[] = {"ok", "none", "warning", "FAILED"};
static const char *const topics[GP_TOPIC_COUNT] = {
    "program", "launcher",  "tracer",     "CUDA driver", "GPUs",
    "CUPTI",   "sensors",   "NCCL",       "MPI",         "shared memory",
    "spool",   "variables", "run folder", "aggregator",  "clocks",
};

/* A line is DURATION, HOST, and then what identifies the finding: TOPIC, VERDICT and TEXT. */
void gp_find_duration(gp_bytes *findings, enum gp_topic topic, enum gp_verdict verdict,
                      const char *text, int64_t duration_ns)
{
    char name[HOST_NAME_MAX + 1] = "";
    gethostname(name, sizeof name - 1);
    char *host = gp_text_clean(name), *clean = gp_text_clean(text);
    char *line =
        gp_format("%" PRId64 "\t%s\t%d\t%d\t%s\n", duration_ns, host, topic, verdict, clean);
    gp_bytes_append(findings, line, strlen(line));
    free(line);
    free(clean);
    free(host);
}

void gp_find(gp_bytes *findings, enum gp_topic topic, enum gp_verdict verdict, const char *format,
             ...)
{
    va_list args;
    va_start(args, format);
    char *text = gp_vformat(format, args);
    va_end(args);
    gp_find_duration(findings, topic, verdict, text, -1);
    free(text);
}

struct finding {
    size_t topic, verdict, tasks;
    const char *text;
    int64_t duration_ns;
    struct gp_map hosts; /* to nothing; the keys end with a NUL */
};

static void take_line(char *line, struct gp_map *all, struct gp_map *hosts)
{
    const char *duration = strsep(&line, "\t"), *host = strsep(&line, "\t");
    if (!line)
        return;
    char *text;
    size_t topic = strtoul(line, &text, 10), verdict = strtoul(text, &text, 10);
    if (topic >= GP_TOPIC_COUNT || verdict >= GP_COUNT(verdicts) || *text != '\t')
        return;
    struct finding *finding = gp_map_get(all, line, strlen(line), sizeof *finding);
    if (!finding->tasks++)
        *finding = (struct finding){topic, verdict, 1, text + 1, -1, {0}};
    int64_t duration_ns = strtoll(duration, NULL, 10);
    finding->duration_ns = GP_MAX(finding->duration_ns, duration_ns);
    gp_map_get(&finding->hosts, host, strlen(host) + 1, 0);
    gp_map_get(hosts, host, strlen(host) + 1, 0);
}

static void name_hosts(FILE *out, const struct gp_map *hosts)
{
    size_t named = 0;
    for (void *host = gp_map_first(hosts); host && named < MAX_HOSTS_NAMED;
         host = gp_map_next(host))
        fprintf(out, "%s%s", named++ ? ", " : "on ", (const char *)gp_map_borrow_key(host));
    if (gp_map_count(hosts) > named)
        fprintf(out, " and %zu more", gp_map_count(hosts) - named);
    fputs(": ", out);
}

/* A word too long for a line, such as a path, stays whole. */
static void print_wrapped(FILE *out, const char *text)
{
    while (*text) {
        size_t length = gp_text_fit(text, WIDTH - INDENT);
        const char *space = text[length] ? memrchr(text, ' ', length + 1) : text + length;
        length = space ? (size_t)(space - text) : strcspn(text, " ");
        fprintf(out, "%.*s\n", (int)length, text);
        text += length + strspn(text + length, " ");
        fprintf(out, "%*s", *text ? INDENT : 0, "");
    }
}

static void print_finding(FILE *out, const struct finding *finding, bool with_hosts)
{
    char *text = NULL;
    FILE *words = open_memstream(&text, &(size_t){0});
    if (!words)
        return;
    if (with_hosts)
        name_hosts(words, &finding->hosts);
    fputs(finding->text, words);
    if (finding->duration_ns >= 0)
        fprintf(words, " %s", gp_text_duration((double)finding->duration_ns).text);
    fclose(words);
    fprintf(out, "%-9s%-*s", verdicts[finding->verdict], INDENT - 9, topics[finding->topic]);
    print_wrapped(out, text);
    free(text);
}

static const char *conclude(const struct gp_map *all, size_t worst)
{
    bool no_gpu = false;
    for (const struct finding *one = gp_map_first(all); one; one = gp_map_next(one))
        no_gpu |= one->topic == GP_TOPIC_GPUS && one->verdict != GP_FINE;
    if (worst == GP_BROKEN)
        return "Tracing would fail. Mend what is marked FAILED.";
    if (no_gpu)
        return "Jobs can be traced, but where there is no GPU only their MPI calls are.";
    return worst == GP_LIMITED ? "Jobs can be traced, with the limits in the warnings."
                               : "Jobs can be traced.";
}

/* One task speaks of the folder for all. The launcher's line is where every host is named. */
static bool is_of_some(const struct finding *finding, size_t tasks)
{
    return finding->topic == GP_TOPIC_LAUNCHER ||
           (finding->topic != GP_TOPIC_FOLDER && finding->tasks < tasks);
}

static size_t print_all(FILE *out, const struct gp_map *all, size_t hosts, size_t tasks,
                        bool only_faults)
{
    size_t worst = GP_FINE;
    for (size_t topic = 0; topic < GP_TOPIC_COUNT; topic++)
        for (const struct finding *one = gp_map_first(all); one; one = gp_map_next(one)) {
            bool is_fault = one->verdict >= GP_LIMITED;
            worst = GP_MAX(worst, one->verdict);
            if (one->topic == topic && (is_fault || !only_faults))
                print_finding(out, one, only_faults || (hosts > 1 && is_of_some(one, tasks)));
        }
    if (!only_faults)
        fprintf(out, "\n%s\n", conclude(all, worst));
    return worst;
}

bool gp_findings_print(const gp_bytes *findings, size_t tasks, bool only_faults)
{
    struct gp_map all = {0}, hosts = {0};
    char *lines = gp_format("%.*s", (int)findings->count, (char *)findings->items), *rest = lines;
    for (char *line; (line = strsep(&rest, "\n"));)
        take_line(line, &all, &hosts);

    static char buffer[1 << 20];
    setvbuf(stdout, buffer, _IOFBF, sizeof buffer);
    size_t worst = print_all(stdout, &all, gp_map_count(&hosts), tasks, only_faults);
    fflush(stdout);

    for (struct finding *one = gp_map_first(&all); one; one = gp_map_next(one))
        gp_map_clear(&one->hosts);
    gp_map_clear(&all);
    gp_map_clear(&hosts);
    free(lines);
    return worst != GP_BROKEN;
}
