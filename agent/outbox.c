#include "agent/outbox.h"

#include <libgen.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "proto/file.h"
#include "proto/folder.h"

enum {
    MEMORY_BYTES = 8 << 20
};

/* A place in the queue. */
struct mark {
    size_t frames, bytes;
};

struct gp_outbox {
    uint64_t source;
    struct gp_spool *spool;
    GP_ARRAY(uint32_t) sizes;
    uint64_t first_sequence; /* of sizes.items[0] */
    struct mark acknowledged, sent;
    size_t total_bytes;
    char *file;      /* holds the beginning of the queue, if set */
    gp_bytes memory; /* holds the rest */
};

struct gp_outbox *gp_outbox_new(uint64_t source, struct gp_spool *spool)
{
    struct gp_outbox *outbox = gp_alloc(1, sizeof *outbox);
    outbox->source = source;
    outbox->spool = spool;
    return outbox;
}

void gp_outbox_free(struct gp_outbox *outbox)
{
    free(outbox->sizes.items);
    free(outbox->memory.items);
    free(outbox->file);
    free(outbox);
}

uint64_t gp_outbox_source(const struct gp_outbox *outbox)
{
    return outbox->source;
}

void gp_outbox_start_at(struct gp_outbox *outbox, uint64_t sequence)
{
    outbox->first_sequence = sequence;
}

uint64_t gp_outbox_first_held(const struct gp_outbox *outbox)
{
    return outbox->first_sequence + outbox->acknowledged.frames;
}

uint64_t gp_outbox_next_sequence(const struct gp_outbox *outbox)
{
    return outbox->first_sequence + outbox->sizes.count;
}

size_t gp_outbox_waiting_bytes(const struct gp_outbox *outbox)
{
    return outbox->total_bytes - outbox->acknowledged.bytes;
}

size_t gp_outbox_in_flight_bytes(const struct gp_outbox *outbox)
{
    return outbox->sent.bytes - outbox->acknowledged.bytes;
}

static void remove_spool_file(struct gp_outbox *outbox)
{
    const char *folder = outbox->spool->folder;
    unlink(outbox->file);
    free(outbox->file);
    outbox->file = NULL;
    gp_folder_remove(folder, GP_FOLDER_SOURCES); /* succeeds if no other source has a file */
    if (!gp_folder_has(folder, GP_FOLDER_SOURCES)) {
        gp_folder_remove(folder, GP_FOLDER_MANIFEST);
        rmdir(folder);
    }
}

/* Makes the first unacknowledged frame the first of the queue. */
static void compact(struct gp_outbox *outbox)
{
    struct mark gone = outbox->acknowledged;
    if (!gone.frames)
        return;
    outbox->sizes.count -= gone.frames;
    outbox->total_bytes -= gone.bytes;
    outbox->first_sequence += gone.frames;
    outbox->sent =
        (struct mark){outbox->sent.frames - gone.frames, outbox->sent.bytes - gone.bytes};
    outbox->acknowledged = (struct mark){0};
    memmove(outbox->sizes.items, outbox->sizes.items + gone.frames,
            outbox->sizes.count * sizeof *outbox->sizes.items);
    if (outbox->file) {
        remove_spool_file(outbox);
        outbox->memory.count = 0;
    } else {
        outbox->memory.count = outbox->total_bytes;
        memmove(outbox->memory.items, outbox->memory.items + gone.bytes, outbox->total_bytes);
    }
}

static bool make_spool(struct gp_spool *spool)
{
    if (gp_folder_has(spool->folder, GP_FOLDER_MANIFEST))
        return true;
    char *copy = gp_format("%s", spool->folder);
    bool has_parent = gp_file_make_folder(dirname(copy), &spool->failure);
    free(copy);
    if (!has_parent)
        return false;
    mkdir(spool->folder, 0700); /* private, since it is likely in a shared folder */
    return gp_folder_create(spool->folder, 0, &spool->failure);
}

bool gp_outbox_spill(struct gp_outbox *outbox)
{
    if (!outbox->memory.count || !gp_outbox_waiting_bytes(outbox))
        return true;
    bool begun = outbox->file;
    if (!begun) {
        compact(outbox);
        outbox->file = gp_folder_source_path(outbox->spool->folder, outbox->source);
    }
    if (!make_spool(outbox->spool) ||
        !gp_file_append(outbox->file, outbox->memory.items, outbox->memory.count,
                        &outbox->spool->failure)) {
        if (!begun)
            remove_spool_file(outbox);
        return false;
    }
    free(outbox->memory.items);
    outbox->memory = (gp_bytes){0};
    return true;
}

bool gp_outbox_add(struct gp_outbox *outbox, const gp_bytes *frame, bool essential)
{
    if (!essential && outbox->total_bytes + frame->count > outbox->spool->limit_bytes)
        return false;
    size_t held = outbox->memory.count + frame->count;
    if (held > MEMORY_BYTES && !gp_outbox_spill(outbox) &&
        (!essential || held > (size_t)2 * MEMORY_BYTES))
        return false;
    gp_bytes_append(&outbox->memory, frame->items, frame->count);
    GP_PUSH(outbox->sizes) = (uint32_t)frame->count;
    outbox->total_bytes += frame->count;
    if (outbox->file && outbox->memory.count == frame->count)
        gp_outbox_spill(outbox);
    return true;
}

static void step(const struct gp_outbox *outbox, struct mark *mark)
{
    mark->bytes += outbox->sizes.items[mark->frames++];
}

static bool copy_from_file(struct gp_outbox *outbox, size_t from, size_t to, gp_bytes *out)
{
    struct gp_mapping file;
    if (!gp_file_map(outbox->file, &file, &outbox->spool->failure))
        return false;
    bool whole = to <= file.size;
    if (whole)
        gp_bytes_append(out, file.data + from, to - from);
    gp_file_unmap(&file);
    return whole;
}

static bool copy_out(struct gp_outbox *outbox, size_t from, size_t to, gp_bytes *out)
{
    size_t filed = outbox->total_bytes - outbox->memory.count;
    if (from < filed && !copy_from_file(outbox, from, GP_MIN(to, filed), out))
        return false;
    from = GP_MAX(from, filed);
    if (from < to)
        gp_bytes_append(out, outbox->memory.items + (from - filed), to - from);
    return true;
}

void gp_outbox_take(struct gp_outbox *outbox, size_t room, bool at_least_one, gp_bytes *out)
{
    struct mark end = outbox->sent;
    for (; end.frames < outbox->sizes.count; at_least_one = false) {
        if (!at_least_one &&
            end.bytes + outbox->sizes.items[end.frames] > outbox->sent.bytes + room)
            break;
        step(outbox, &end);
    }
    out->count = 0;
    if (end.frames > outbox->sent.frames && copy_out(outbox, outbox->sent.bytes, end.bytes, out))
        outbox->sent = end;
}

bool gp_outbox_acknowledge(struct gp_outbox *outbox, uint64_t next_sequence)
{
    struct mark *mark = &outbox->acknowledged;
    size_t before = mark->frames;
    while (mark->frames < outbox->sizes.count &&
           outbox->first_sequence + mark->frames < next_sequence)
        step(outbox, mark);
    bool advanced = mark->frames > before;
    if (outbox->sent.frames < mark->frames)
        outbox->sent = *mark;
    if (mark->bytes >= (outbox->file ? outbox->total_bytes : outbox->total_bytes / 2))
        compact(outbox);
    return advanced;
}

void gp_outbox_rewind(struct gp_outbox *outbox)
{
    outbox->sent = outbox->acknowledged;
}
