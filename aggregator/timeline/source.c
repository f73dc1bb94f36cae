#include "aggregator/timeline/source.h"

#include "aggregator/timeline/dictionary.h"
#include "proto/clock.h"

#define SILENCE_NS (3 * GP_SECOND) /* agents send a status every second */

enum {
    LEAST_UNPACKED_MIB = 4,
    MAX_AGGREGATORS = 256, /* that one source has probed in turn */
};

struct loading {
    struct gp_source *source;
    uint64_t reference;
    int64_t probed_ns;
    size_t unpacked_bytes;
    uint64_t reported; /* the records that were stored before the last status */
};

static bool is_sane(int64_t value)
{
    return value > -GP_SANE_LIMIT && value < GP_SANE_LIMIT;
}

static void add_clock_sample(struct loading *loading, const Gp__ClockSample *sample)
{
    struct gp_source *source = loading->source;
    if (!loading->reference)
        loading->reference = sample->reference;
    size_t count = source->probes.count;
    if (!is_sane(sample->low_at_ns) || !is_sane(sample->low_ns) || !is_sane(sample->high_at_ns) ||
        !is_sane(sample->high_ns) || (count && sample->low_at_ns <= loading->probed_ns))
        return;
    loading->probed_ns = sample->low_at_ns;
    bool moved = !count || source->probes.items[count - 1].reference != sample->reference;
    if (moved && count == MAX_AGGREGATORS) {
        source->refused++;
        return;
    }
    if (moved)
        GP_PUSH(source->probes) = (struct gp_probes){.reference = sample->reference};
    struct gp_probes *probes = &source->probes.items[source->probes.count - 1];
    GP_PUSH(probes->lows) = (struct gp_offset){sample->low_at_ns, sample->low_ns};
    GP_PUSH(probes->highs) = (struct gp_offset){sample->high_at_ns, sample->high_ns};
}

static void free_probes(struct gp_source *source)
{
    GP_EACH (probes, source->probes) {
        free(probes->lows.items);
        free(probes->highs.items);
    }
    source->probes.count = 0;
}

static void add_estimate(struct gp_clock_fit *clock, const Gp__ClockEstimate *given)
{
    size_t count = clock->knots.count;
    if (!is_sane(given->at_ns) || !is_sane(given->offset_ns) || !is_sane(given->error_ns) ||
        (count && given->at_ns <= clock->knots.items[count - 1].at_ns))
        return;
    GP_PUSH(clock->knots) = (struct gp_offset){given->at_ns, given->offset_ns};
    clock->error_ns = GP_MAX(clock->error_ns, given->error_ns);
    clock->measured = true;
}

static void add_tally(struct gp_source *source, const Gp__Tally *given)
{
    const uint32_t key[] = {given->communicator, given->op, given->shares != 0};
    if (!given->op || given->op >= GP_OP_COUNT || given->count >= GP_SANE_LIMIT ||
        given->bytes >= GP_SANE_LIMIT)
        return;
    struct gp_tally *tally = gp_map_get(&source->tallies, key, sizeof key, sizeof *tally);
    tally->communicator = given->communicator;
    tally->op = given->op;
    tally->shares = given->shares != 0;
    tally->count = GP_MIN(tally->earlier_count + (int64_t)given->count, GP_SANE_LIMIT);
    tally->bytes = GP_MIN(tally->earlier_bytes + (int64_t)given->bytes, GP_SANE_LIMIT);
}

static void hand_over(struct gp_source *source, uint32_t handovers)
{
    source->handovers = handovers;
    for (struct gp_tally *tally = gp_map_first(&source->tallies); tally;
         tally = gp_map_next(tally)) {
        tally->earlier_count = tally->count;
        tally->earlier_bytes = tally->bytes;
    }
}

static void add_status(struct loading *loading, const Gp__Status *status)
{
    struct gp_source *source = loading->source;
    if (status->handovers > source->handovers)
        hand_over(source, status->handovers);
    source->ended = status->state != GP__STATUS__STATE__RUNNING;
    source->exited = status->state == GP__STATUS__STATE__EXITED;
    source->overwritten = status->state == GP__STATUS__STATE__OVERWRITTEN;
    source->produced = GP_MIN(status->produced, GP_SANE_LIMIT);
    source->dropped = GP_MIN(status->dropped, GP_SANE_LIMIT);
    loading->reported = source->stored;
    if (status->relayed_clock && !source->relayed_clock && !source->identified && status->n_clock) {
        source->relayed_clock = status->relayed_clock;
        source->start_ns = gp_sane(status->clock[0]->low_at_ns);
    }
    if (!source->digest)
        gp_whereabouts_update(&source->whereabouts, status);
    for (size_t i = 0; i < status->n_wall; i++)
        if (is_sane(status->wall[i]->raw_ns) && is_sane(status->wall[i]->ahead_ns))
            gp_wall_map_add(&source->wall, status->wall[i]->raw_ns, status->wall[i]->ahead_ns);
    for (size_t i = 0; i < status->n_clock; i++)
        add_clock_sample(loading, status->clock[i]);
    for (size_t i = 0; i < status->n_tallies; i++)
        add_tally(source, status->tallies[i]);
    for (size_t i = 0; i < status->n_estimates; i++)
        add_estimate(&source->clock, status->estimates[i]);
}

static bool affords(struct loading *loading, const struct gp_frame *frame)
{
    size_t total = loading->unpacked_bytes + gp_frame_unpacked_bytes(frame);
    if (total > gp_source_allowance(loading->source, LEAST_UNPACKED_MIB))
        return false;
    loading->unpacked_bytes = total;
    return true;
}

static bool add_frame(struct loading *loading, const struct gp_frame *frame)
{
    struct gp_source *source = loading->source;
    void *message = NULL;
    if (!is_sane(frame->sealed_ns) || frame->records > GP_FRAME_MAX_RECORDS)
        return false;
    source->last_ns = GP_MAX(source->last_ns, frame->sealed_ns);
    if (gp_frame_is_note(frame) && !affords(loading, frame)) {
        source->refused++;
        return true;
    }
    switch (frame->kind) {
    case GP_FRAME_DEFINITIONS:
        message = gp_frame_unpack(frame, &gp__definitions__descriptor);
        if (message)
            gp_dictionary_add(source, message);
        break;
    case GP_FRAME_STATUS:
        message = gp_frame_unpack(frame, &gp__status__descriptor);
        if (message)
            add_status(loading, message);
        break;
    case GP_FRAME_WORK:
    case GP_FRAME_CALLS:
        source->has_gpu_work |= frame->kind == GP_FRAME_WORK;
        source->stored += frame->records;
        GP_PUSH(source->batches) = *frame;
        return true;
    case GP_FRAME_RANGES:
        source->stored += frame->records;
        GP_PUSH(source->range_batches) = *frame;
        return true;
    case GP_FRAME_MEMORY:
        source->stored += frame->records;
        GP_PUSH(source->memory_batches) = *frame;
        return true;
    case GP_FRAME_READINGS:
        GP_PUSH(source->readings) = *frame;
        return true;
    default: /* from a later release */
        source->stored += frame->records;
        return true;
    }
    bool understood = message != NULL;
    gp_message_free(message);
    return understood;
}

static void add_frames(struct loading *loading, const struct gp_index *index)
{
    struct gp_source *source = loading->source;
    const uint8_t *note = index->notes.items;
    source->size = index->size;
    source->damaged_bytes = index->damaged_bytes;
    source->first_damage = index->first_damage;
    source->tail_bytes = index->tail_bytes;
    GP_EACH (each, index->frames) {
        struct gp_frame frame = *each;
        if (gp_frame_is_note(&frame)) {
            frame.data = note;
            note += frame.size;
        }
        if (add_frame(loading, &frame))
            continue;
        if (!source->damaged_bytes)
            source->first_damage = frame.offset;
        source->damaged_bytes += frame.size;
    }
}

static void take_digest(struct loading *loading)
{
    struct gp_source *source = loading->source;
    const struct gp_digest *digest = source->digest;
    source->stored = digest->stored;
    loading->reported = digest->stored - digest->unreported;
    source->whereabouts = digest->whereabouts;
    source->damaged_bytes += digest->damaged_bytes;
    source->first_damage = digest->first_damage;
}

void gp_source_fit_clock(struct gp_source *source, const gp_offsets *lows, const gp_offsets *highs)
{
    int64_t first_ns = source->whole_from_ns ? source->whole_from_ns : source->start_ns;
    free(source->clock.knots.items);
    source->clock = gp_clock_fit(lows, highs, first_ns, source->last_ns);
}

void gp_source_read(struct gp_source *source, const struct gp_index *index, uint64_t *reference)
{
    struct loading loading = {.source = source, .reference = *reference};
    source->rank = source->world_size = -1;
    add_frames(&loading, index);
    *reference = loading.reference;
    if (source->digest)
        take_digest(&loading);

    /* Batches after the last status are not in its totals. */
    if (!source->ended)
        source->produced += source->stored - loading.reported;
    source->produced = GP_MAX(source->produced, source->stored + source->dropped);
    if (source->handovers) {
        source->orphaned = source->produced - source->stored - source->dropped;
        source->dropped += source->orphaned;
    }
    const struct gp_probes *first = source->probes.items;
    if (!source->probes.count || first->reference != *reference)
        return;
    if (!source->clock.measured)
        gp_source_fit_clock(source, &first->lows, &first->highs);
    if (source->probes.count == 1)
        free_probes(source);
}

static void take_over(struct gp_source *source, struct gp_source_image *image, char *path,
                      uint64_t reference)
{
    struct gp_index index;
    struct gp_error none;
    source->id = image->id;
    source->stream = (struct gp_stream){path, true, image->frames};
    image->frames = (gp_bytes){0};
    if (gp_stream_index(&source->stream, &index, &none))
        gp_source_read(source, &index, &reference);
    gp_index_free(&index);
}

void gp_source_adopt(struct gp_source *source, struct gp_source_image *image, const char *path)
{
    *source = (struct gp_source){0};
    take_over(source, image, gp_format("%s", path), 0);
}

void gp_source_adopt_excerpt(struct gp_source *source, struct gp_excerpt *excerpt,
                             const char *folder, uint64_t reference)
{
    *source =
        (struct gp_source){.whole_from_ns = excerpt->whole_from_ns, .digest = excerpt->digest};
    take_over(source, &excerpt->image, gp_folder_source_path(folder, excerpt->image.id), reference);
}

void gp_source_shed(struct gp_source *source, bool keeps_counters)
{
    gp_frames *lists[] = {&source->batches, &source->range_batches, &source->memory_batches,
                          &source->readings};
    for (size_t i = 0; i < (keeps_counters ? 2 : GP_COUNT(lists)); i++) {
        gp_frames all = *lists[i];
        *lists[i] = (gp_frames){0};
        for (size_t at = all.count - GP_MIN(all.count, GP_SOURCE_LAST_FRAMES); at < all.count; at++)
            GP_PUSH(*lists[i]) = all.items[at];
        free(all.items);
    }
}

void gp_source_free(struct gp_source *source)
{
    gp_dictionary_free(source);
    gp_wall_map_free(&source->wall);
    free(source->stream.image.items);
    free_probes(source);
    free(source->probes.items);
    free(source->clock.knots.items);
    free(source->batches.items);
    free(source->range_batches.items);
    free(source->memory_batches.items);
    free(source->readings.items);
    gp_map_clear(&source->tallies);
    if (!source->digest)
        gp_whereabouts_free(&source->whereabouts);
    free(source->stream.path);
}

bool gp_source_is_silent(const struct gp_source *source, int64_t now_ns)
{
    return !source->ended && now_ns - gp_source_correct(source, source->last_ns) > SILENCE_NS;
}

bool gp_source_is_complete(const struct gp_source *source)
{
    return source->exited && !source->refused &&
           source->produced == source->stored + source->dropped;
}
