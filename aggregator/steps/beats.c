#include "aggregator/steps/beats.h"

#include "aggregator/timeline/words.h"
#include "proto/clock.h"
#include "proto/hash.h"
#include "proto/terms.h"

/* Less time than this between two MPI calls is the loop around them, not compute. */
#define PROMPT_NS (30 * GP_US)

#define MOST_BEATS_IN_A_TRY 64

/* PyTorch's optimizers run through multi_tensor_apply, and so do FSDP's copies. */
static bool is_update(const char *name)
{
    struct gp_word first;
    const char *rest = name + (strncmp(name, "void ", 5) == 0 ? 5 : 0);
    return gp_words_meet(name, " adam adamw sgd lamb lars lion adagrad adadelta adafactor rmsprop "
                               "optimizer ") ||
           (strstr(name, "multi_tensor_apply") && !gp_words_meet(name, " copy ")) ||
           (gp_words_next(&rest, &first) && strcmp(first.text, " update ") == 0);
}

static enum gp_beat_class class_of(const struct gp_known_shape *known)
{
    if (known->activity == GP_MEMORY)
        return GP_BEAT_COPY;
    if (strstr(known->name, "stream_executor::") &&
        gp_words_meet(known->name, " redzone delay comparison "))
        return GP_BEAT_TUNING;
    return is_update(known->name) ? GP_BEAT_UPDATE : GP_BEAT_KERNEL;
}

static inline struct gp_beat_shape shape_of(struct gp_beats *beats, size_t id)
{
    if (!beats->shapes)
        beats->shapes = gp_alloc(beats->source->shapes.count, sizeof *beats->shapes);
    if (!beats->shapes[id].known) {
        const struct gp_known_shape *known = &beats->source->shapes.items[id];
        const struct gp_shape *shape = &known->shape;
        uint64_t what =
            (uint64_t)shape->name << 32 | shape->device << 8 | shape->link << 4 | shape->kind;
        beats->shapes[id] =
            (struct gp_beat_shape){(uint32_t)gp_hash_add(0, what), class_of(known), true};
    }
    return beats->shapes[id];
}

static void describe_work(struct gp_beats *beats, const struct gp_known_shape *known,
                          struct gp_beat *beat)
{
    struct gp_beat_shape own = shape_of(beats, (size_t)(known - beats->source->shapes.items));
    beat->kinds[GP_BEAT_SIZED] = beat->kinds[GP_BEAT_UNSIZED] = own.kind;
    beat->class = own.class;
    beat->weight = (float)(beat->end_ns - beat->start_ns);
}

/* Kinds are added up, as the operations of one kernel come in no order. */
static void add_operation(struct gp_beat *beat, const struct gp_call *operation)
{
    const int64_t op = operation->op, what[] = {operation->communicator, op,
                                                gp_op_is_message(op) ? operation->peer : 0};
    uint64_t unsized = gp_hash_bytes(0, what, sizeof what);
    uint8_t class = op == GP_OP_ALLREDUCE || op == GP_OP_REDUCESCATTER ? GP_BEAT_REDUCTION
                    : op == GP_OP_BROADCAST                            ? GP_BEAT_BROADCAST
                                                                       : GP_BEAT_EXCHANGE;
    beat->kinds[GP_BEAT_UNSIZED] += (uint32_t)unsized;
    beat->kinds[GP_BEAT_SIZED] += (uint32_t)gp_hash_add(unsized, (uint64_t)operation->bytes);
    beat->class = GP_MAX(beat->class, class);
    beat->weight += (float)operation->bytes;
}

/* Polls come as often as time allows, so they make no beat. The first wait after some requests
 * stands for them all, which makes one beat of a step's equal buckets. */
static bool describe_wait(struct gp_beats *beats, const struct gp_call *call, struct gp_beat *beat)
{
    const char *name = gp_source_borrow_name(beats->source, call->name);
    if (!name || !strstr(name, "Wait"))
        return false;
    if (!beats->posted.class) {
        struct gp_beat *last = beats->all.count ? &beats->all.items[beats->all.count - 1] : NULL;
        if (last && gp_beat_communicates(last) && !beats->source->has_gpu_work &&
            beats->computed_ns < PROMPT_NS)
            last->end_ns = GP_MAX(last->end_ns, call->end_ns);
        return false;
    }
    for (int sense = 0; sense < GP_BEAT_SENSES; sense++)
        beat->kinds[sense] = ~beats->posted.kinds[sense];
    beat->class = beats->posted.class;
    beat->weight = beats->posted.weight;
    beats->posted = (struct gp_beat){0};
    return true;
}

static bool describe(struct gp_beats *beats, const struct gp_event *event, struct gp_beat *beat)
{
    const struct gp_call *call = event->call;
    for (size_t i = 0; i < event->operation_count; i++) {
        add_operation(beat, &event->operations[i]);
        if (call && call->role == GP_ROLE_REQUEST)
            add_operation(&beats->posted, &event->operations[i]);
    }
    if (event->operation_count)
        return true;
    if (call)
        return call->role == GP_ROLE_WAIT && describe_wait(beats, call, beat);
    describe_work(beats, event->shape, beat);
    return true;
}

static void follow_run(struct gp_beats *beats, struct gp_beat *next)
{
    struct gp_beat_run *run = &beats->runs[gp_beat_communicates(next)];
    struct gp_beat *last = run->last ? &beats->all.items[run->last - 1] : NULL;
    for (int sense = 0; sense < GP_BEAT_SENSES; sense++) {
        bool repeats = run->repeats[sense];
        bool same = last ? last->kinds[sense] == next->kinds[sense] : repeats;
        if (last && repeats)
            last->ends_run[sense] = !same || (last->prompt && !next->prompt);
        next->ends_run[sense] = run->repeats[sense] = same; /* unless another follows */
    }
    run->last = beats->all.count + 1;
}

static void follow_calls(struct gp_beats *beats, const struct gp_event *event)
{
    if (beats->in_mpi_until_ns)
        beats->computed_ns += GP_MAX(0, event->start_ns - beats->in_mpi_until_ns);
    int64_t until_ns = event->call->role == GP_ROLE_REQUEST ? event->start_ns : event->end_ns;
    beats->in_mpi_until_ns = GP_MAX(beats->in_mpi_until_ns, until_ns);
}

/* XLA tries a step's kernels out many times as it compiles, and checks each try. What lies between
 * two checks is forgotten, or it would be taken for the loop. */
static void forget_tries(struct gp_beats *beats, struct gp_beat *check)
{
    size_t count = beats->all.count;
    for (size_t back = 1; back <= GP_MIN(count, MOST_BEATS_IN_A_TRY); back++)
        if (beats->all.items[count - back].class == GP_BEAT_TUNING) {
            check->after_gap |= beats->all.items[count - back].after_gap;
            beats->all.count -= back;
            memset(beats->runs, 0, sizeof beats->runs);
            return;
        }
}

void gp_beats_add(struct gp_beats *beats, const struct gp_event *event)
{
    if (event->call)
        follow_calls(beats, event);
    const struct gp_interval *stretch = beats->stretch;
    if (!stretch || event->start_ns >= stretch->end_ns || event->start_ns < stretch->start_ns)
        stretch = gp_intervals_find(beats->traced, event->start_ns);
    GP_RESERVE(beats->all, beats->all.count + 1);
    struct gp_beat *beat = &beats->all.items[beats->all.count]; /* it is made in its place */
    *beat = (struct gp_beat){.start_ns = event->start_ns, .end_ns = event->end_ns};
    if (!stretch || !describe(beats, event, beat))
        return;
    beat->prompt = !beats->source->has_gpu_work && beats->computed_ns < PROMPT_NS;
    beat->after_gap = stretch != beats->stretch;
    beats->stretch = stretch;
    beats->computed_ns = 0;
    if (beat->class == GP_BEAT_TUNING) {
        forget_tries(beats, beat);
        beat = memmove(&beats->all.items[beats->all.count], beat, sizeof *beat);
    }
    follow_run(beats, beat);
    beats->all.count++;
}

/* A kernel that is unlike the two before it ends no run, and is in none. */
int64_t gp_beats_add_streak(struct gp_beats *beats, struct gp_cursor *cursor,
                            const struct gp_event *after, size_t most)
{
    struct gp_beat_run *run = &beats->runs[false];
    if (!beats->stretch || !run->last || run->last != beats->all.count)
        return after->end_ns;
    struct gp_streak streak =
        gp_cursor_next_streak(cursor, after, beats->stretch->end_ns, most - beats->all.count);
    GP_RESERVE(beats->all, beats->all.count + streak.count);
    GP_EACH (work, streak) {
        struct gp_beat_shape own = shape_of(beats, (size_t)work->shape);
        struct gp_beat *beat = &beats->all.items[beats->all.count];
        if (own.class == GP_BEAT_TUNING || run->repeats[0] || own.kind == beat[-1].kinds[0]) {
            gp_beats_add(beats,
                         &(struct gp_event){work->start_ns, work->end_ns,
                                            .shape = &beats->source->shapes.items[work->shape]});
            continue;
        }
        *beat = (struct gp_beat){work->start_ns,
                                 work->end_ns,
                                 {own.kind, own.kind},
                                 (float)(work->end_ns - work->start_ns),
                                 .class = own.class};
        run->last = ++beats->all.count;
    }
    return streak.count ? streak.items[streak.count - 1].end_ns : after->end_ns;
}

void gp_beats_drop_first(struct gp_beats *beats, size_t count)
{
    beats->all.count -= count;
    memmove(beats->all.items, beats->all.items + count, beats->all.count * sizeof(struct gp_beat));
    for (size_t i = 0; i < GP_COUNT(beats->runs); i++)
        beats->runs[i].last -= GP_MIN(beats->runs[i].last, count);
}

void gp_beats_free(struct gp_beats *beats)
{
    free(beats->all.items);
    free(beats->shapes);
}
