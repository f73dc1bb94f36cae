#include "aggregator/live/tail.h"

/* A collective is stored when it is enqueued, which may be this long before its kernel is. */
#define LEAD_NS (3 * GP_SECOND)

/* Of a run of slices without records, so many are kept at each end, for their clock samples. */
#define QUIET_SLICES 4

static bool is_new(gp_intervals *seen, uint64_t sequence)
{
    struct gp_interval one = {(int64_t)GP_MIN(sequence, GP_SANE_LIMIT), 0};
    one.end_ns = one.start_ns + 1;
    if (gp_intervals_find(seen, one.start_ns))
        return false;
    GP_PUSH(*seen) = one;
    gp_intervals_unite(seen);
    return true;
}

static void remove_slices(struct gp_tail *tail, size_t first, size_t count)
{
    struct gp_tail_slice *at = tail->slices.items + first;
    tail->slices.count -= count;
    memmove(at, at + count, (tail->slices.count - first) * sizeof *at);
}

/* The seal of the last records before this slice; 0 if there were none. */
static int64_t sealed_before(const struct gp_tail *tail, size_t slice)
{
    while (slice--)
        if (tail->slices.items[slice].records)
            return tail->slices.items[slice].last_ns;
    return tail->forgotten_ns;
}

/* The index of the first slice of an excerpt. */
static size_t find_first(const struct gp_tail *tail, size_t depth)
{
    size_t first = tail->slices.count, wanted = GP_MIN(depth, GP_TAIL_USUAL_DEPTH);
    int64_t from_ns = sealed_before(tail, first) - (int64_t)depth * GP_TAIL_SLICE_NS;
    for (size_t found = 0;
         first && (found < wanted || tail->slices.items[first - 1].last_ns > from_ns);)
        found += tail->slices.items[--first].records > 0;
    return first;
}

static void forget(struct gp_tail *tail)
{
    size_t count = tail->slices.count, quiet = 0;
    while (quiet < count && !tail->slices.items[count - 1 - quiet].records)
        quiet++;
    if (quiet > QUIET_SLICES + QUIET_SLICES)
        remove_slices(tail, count - quiet + QUIET_SLICES, 1);
    if (count % (GP_TAIL_MAX_DEPTH / 8))
        return;
    size_t first = find_first(tail, GP_TAIL_MAX_DEPTH);
    tail->forgotten_ns = sealed_before(tail, first);
    remove_slices(tail, 0, first);
}

/* A status has only the standings that changed, so none can be passed over. */
static void add_status(struct gp_tail *tail, const struct gp_frame *frame)
{
    Gp__Status *status = gp_frame_unpack(frame, &gp__status__descriptor);
    if (!status)
        return;
    tail->disordered |= frame->sequence < tail->status_sequence;
    if (frame->sequence >= tail->status_sequence) {
        tail->status_sequence = frame->sequence;
        tail->ended = status->state != GP__STATUS__STATE__RUNNING;
        if (status->n_clock)
            tail->reference = status->clock[status->n_clock - 1]->reference;
        tail->relays = status->relayed_clock;
        tail->digest.unreported = 0;
        gp_whereabouts_update(&tail->digest.whereabouts, status);
    }
    tail->digest.whereabouts.known &= !tail->disordered;
    gp_message_free(status);
}

static void add_frame(struct gp_tail *tail, const struct gp_frame *frame)
{
    size_t offset = frame->offset, count = tail->slices.count;
    int64_t sealed_ns = GP_MAX(0, GP_MIN(frame->sealed_ns, GP_SANE_LIMIT));
    struct gp_tail_slice own = {offset, offset + frame->size, sealed_ns, sealed_ns, frame->records};
    tail->digest.stored += frame->records;
    if (frame->sequence >= tail->status_sequence)
        tail->digest.unreported += frame->records;
    if (frame->kind == GP_FRAME_STATUS)
        add_status(tail, frame);
    if (frame->kind == GP_FRAME_DEFINITIONS)
        gp_bytes_append(&tail->definitions, frame->data, frame->size);
    else if (frame->kind < GP_TAIL_KINDS && own.last_ns >= tail->latest[frame->kind].last_ns)
        tail->latest[frame->kind] = own;

    if (!count || sealed_ns - tail->slices.items[count - 1].first_ns >= GP_TAIL_SLICE_NS) {
        if (count)
            forget(tail);
        GP_PUSH(tail->slices) = own;
        return;
    }
    struct gp_tail_slice *last = &tail->slices.items[count - 1];
    last->end = own.end;
    last->last_ns = GP_MAX(last->last_ns, sealed_ns);
    last->records += own.records;
}

/* A torn frame that was stored again is no loss, and nor is one that is being written. */
static void note_damage(struct gp_tail *tail, bool live)
{
    const struct gp_frame_scan *scan = &tail->scan;
    const gp_intervals *seen = &tail->sequences;
    bool gaps = seen->count > 1 || (seen->count && seen->items->start_ns);
    size_t between = gaps ? scan->damaged_bytes : 0;
    tail->digest.damaged_bytes = between + (live ? 0 : scan->tail_bytes);
    tail->digest.first_damage = between ? scan->first_damage : scan->offset;
}

bool gp_tail_advance(struct gp_tail *tail, const char *folder, bool live, struct gp_error *err)
{
    struct gp_mapping file;
    char *path = gp_folder_source_path(folder, tail->id);
    bool ok = gp_file_map(path, &file, err);
    free(path);
    if (!ok)
        return false;
    if (file.size < tail->scan.offset) /* it is no longer the file that was read */
        gp_tail_free(tail);
    gp_file_unmap(&tail->file);
    tail->file = file;
    tail->scan.data = file.data;
    tail->scan.size = file.size;
    for (struct gp_frame frame; gp_frame_next(&tail->scan, &frame);)
        if (is_new(&tail->sequences, frame.sequence))
            add_frame(tail, &frame);
    note_damage(tail, live);
    return true;
}

void gp_tail_free(struct gp_tail *tail)
{
    gp_file_unmap(&tail->file);
    free(tail->sequences.items);
    free(tail->definitions.items);
    free(tail->slices.items);
    gp_whereabouts_free(&tail->digest.whereabouts);
    *tail = (struct gp_tail){.id = tail->id};
}

uint64_t gp_tail_count_records(const struct gp_tail *tail, size_t depth)
{
    uint64_t records = 0;
    for (size_t i = find_first(tail, depth); i < tail->slices.count; i++)
        records += tail->slices.items[i].records;
    return records;
}

/* Damage is passed over here; the first scan has counted it. */
static void copy(const struct gp_tail *tail, const struct gp_tail_slice *slice, bool lead,
                 gp_bytes *out)
{
    bool has_gpu_work = tail->latest[GP_FRAME_WORK].end;
    struct gp_frame_scan scan = {tail->file.data, slice->end, .offset = slice->offset};
    for (struct gp_frame frame; gp_frame_next(&scan, &frame);)
        if (frame.kind != GP_FRAME_DEFINITIONS &&
            (!lead || !frame.records || (has_gpu_work && frame.kind != GP_FRAME_WORK)))
            gp_bytes_append(out, frame.data, frame.size);
}

struct gp_excerpt gp_tail_excerpt(const struct gp_tail *tail, size_t depth)
{
    size_t first = find_first(tail, depth);
    struct gp_excerpt excerpt = {{.id = tail->id}, sealed_before(tail, first), &tail->digest};
    gp_bytes *frames = &excerpt.image.frames;
    gp_bytes_append(frames, tail->definitions.items, tail->definitions.count);
    for (size_t i = 0; i < tail->slices.count; i++)
        if (i >= first || tail->slices.items[i].last_ns >= excerpt.whole_from_ns - LEAD_NS)
            copy(tail, &tail->slices.items[i], i < first, frames);
    for (size_t kind = 0; kind < GP_TAIL_KINDS; kind++) /* a reader passes over second copies */
        copy(tail, &tail->latest[kind], false, frames);
    return excerpt;
}
