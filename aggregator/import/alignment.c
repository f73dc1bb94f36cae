#include "aggregator/import/alignment.h"

#include "proto/text.h"

struct visit {
    size_t meeting;
    int64_t end_ns;
};

struct node {
    struct gp_part *part;
    GP_ARRAY(struct visit) visits;
    gp_numbers gaps;
    bool queued;
};

struct survey {
    const gp_trace_meetings *meetings;
    struct gp_map nodes;           /* by part */
    int64_t *ends_ns;              /* of each meeting on the common clock; 0 until that is known */
    GP_ARRAY(struct node *) queue; /* the parts that are linked to its first by meetings */
    bool acausal;
    int64_t shortest_ns;
};

static struct node *node_of(struct survey *survey, struct gp_part *part)
{
    struct node *node = gp_map_get(&survey->nodes, &part, sizeof part, sizeof *node);
    node->part = part;
    return node;
}

static void enqueue(struct survey *survey, struct node *node)
{
    if (!node->queued)
        GP_PUSH(survey->queue) = node;
    node->queued = true;
}

static void take_in(struct survey *survey, const gp_operation_list *meeting)
{
    int64_t last_start_ns = INT64_MIN, first_end_ns = INT64_MAX;
    GP_EACH (each, *meeting) {
        const struct gp_trace_operation *member = *each;
        last_start_ns = GP_MAX(last_start_ns, member->start_ns);
        first_end_ns = GP_MIN(first_end_ns, member->end_ns);
        survey->shortest_ns = GP_MIN(survey->shortest_ns, member->end_ns - member->start_ns);
        enqueue(survey, node_of(survey, member->part));
    }
    survey->acausal |= last_start_ns - first_end_ns > GP_PAIRING_TOLERANCE_NS;
}

/* Puts its ends on those of the parts that were placed before it. */
static void place(struct survey *survey, struct node *node)
{
    gp_numbers offsets = {0};
    GP_EACH (visit, node->visits)
        if (survey->ends_ns[visit->meeting])
            GP_PUSH(offsets) = visit->end_ns - survey->ends_ns[visit->meeting];
    gp_numbers_sort(&offsets);
    node->part->offset_ns = offsets.count ? offsets.items[offsets.count / 2] : 0;
    free(offsets.items);
    GP_EACH (visit, node->visits)
        if (!survey->ends_ns[visit->meeting]) {
            survey->ends_ns[visit->meeting] = visit->end_ns - node->part->offset_ns;
            take_in(survey, &survey->meetings->items[visit->meeting]);
        }
}

/* The median clock is the reference. One that is off by less than the shortest collective cannot be
 * what broke causality, so it is kept as it would be otherwise. */
static void settle(struct survey *survey)
{
    gp_numbers all = {0};
    GP_EACH (node, survey->queue)
        GP_PUSH(all) = (*node)->part->offset_ns;
    gp_numbers_sort(&all);
    int64_t low_ns = all.count ? all.items[(all.count - 1) / 2] : 0;
    int64_t high_ns = all.count ? all.items[all.count / 2] : 0;
    int64_t reference_ns = llabs(low_ns) < llabs(high_ns) ? low_ns : high_ns;
    free(all.items);
    GP_EACH (node, survey->queue) {
        int64_t *offset_ns = &(*node)->part->offset_ns;
        *offset_ns -= reference_ns;
        if (!survey->acausal || llabs(*offset_ns) <= survey->shortest_ns / 2)
            *offset_ns = 0;
    }
}

/* Notes how far each member's end is from the median of the others'. */
static void measure_gaps(struct survey *survey, const gp_operation_list *meeting, gp_numbers *ends)
{
    ends->count = 0;
    GP_EACH (member, *meeting)
        GP_PUSH(*ends) = (*member)->end_ns - (*member)->part->offset_ns;
    gp_numbers_sort(ends);
    GP_EACH (member, *meeting) {
        struct node *node = node_of(survey, (*member)->part);
        int64_t end_ns = (*member)->end_ns - node->part->offset_ns;
        GP_PUSH(node->gaps) = llabs(end_ns - gp_numbers_median_of_others(ends, end_ns));
    }
}

static void remark(struct gp_trace_job *job)
{
    gp_numbers moved = {0};
    int64_t most_ns = 0;
    GP_EACH (part, job->parts)
        if ((*part)->offset_ns) {
            GP_PUSH(moved) = (*part)->rank;
            most_ns = GP_MAX(most_ns, llabs((*part)->offset_ns));
        }
    if (!moved.count)
        return;
    char *ranks = gp_text_ranks(&moved);
    gp_strings_add(&job->remarks,
                   "By the traces' clocks, collectives end on one rank before they begin on "
                   "another. To align their ends, the times of %s are moved by up to %s",
                   ranks, gp_text_duration((double)most_ns).text);
    free(ranks);
    free(moved.items);
}

void gp_alignment_find(struct gp_trace_job *job, const gp_trace_meetings *meetings)
{
    struct survey survey = {meetings, .ends_ns = gp_alloc(meetings->count, sizeof(int64_t))};
    GP_EACH (meeting, *meetings)
        GP_EACH (member, *meeting) {
            struct node *node = node_of(&survey, (*member)->part);
            GP_PUSH(node->visits) =
                (struct visit){(size_t)(meeting - meetings->items), (*member)->end_ns};
        }
    for (struct node *first = gp_map_first(&survey.nodes); first; first = gp_map_next(first)) {
        survey.queue.count = 0;
        survey.acausal = false;
        survey.shortest_ns = INT64_MAX;
        enqueue(&survey, first);
        for (size_t i = 0; i < survey.queue.count; i++)
            place(&survey, survey.queue.items[i]);
        settle(&survey);
    }
    gp_numbers ends = {0};
    GP_EACH (meeting, *meetings)
        measure_gaps(&survey, meeting, &ends);
    for (struct node *node = gp_map_first(&survey.nodes); node; node = gp_map_next(node)) {
        node->part->has_clock = true;
        node->part->error_ns = (int64_t)gp_numbers_median(&node->gaps);
        free(node->gaps.items);
        free(node->visits.items);
    }
    gp_map_clear(&survey.nodes);
    free(survey.queue.items);
    free(survey.ends_ns);
    free(ends.items);
    remark(job);
}
