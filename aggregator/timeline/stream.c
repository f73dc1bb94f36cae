#include "aggregator/timeline/stream.h"

#include <string.h>
#include <sys/mman.h>

#include "proto/batch.h"
#include "proto/file.h"
#include "proto/progress.h"

enum {
    RESIDENT_BYTES = 16 << 20 /* of a file that is being indexed */
};

static int compare_sequences(const void *a, const void *b)
{
    return GP_COMPARE(((const struct gp_frame *)a)->sequence,
                      ((const struct gp_frame *)b)->sequence);
}

static void let_go(const struct gp_mapping *file, size_t offset, size_t *since)
{
    if (file->data && offset - *since > RESIDENT_BYTES) {
        madvise((void *)file->data, file->size, MADV_DONTNEED);
        *since = offset;
    }
}

/* `file` has no data if the stream is in memory. */
static void index_frames(struct gp_frame_scan scan, const struct gp_mapping *file,
                         struct gp_index *index)
{
    gp_frames *frames = &index->frames;
    size_t since = 0, kept = 0;
    for (struct gp_frame frame; gp_frame_next(&scan, &frame); let_go(file, scan.offset, &since))
        GP_PUSH(*frames) = frame;
    GP_SORT(*frames, compare_sequences);
    uint64_t next = 0;
    bool has_gaps = false;
    GP_EACH (frame, *frames) {
        if (kept && frames->items[kept - 1].sequence == frame->sequence)
            continue;
        has_gaps |= frame->sequence > next;
        next = frame->sequence + 1;
        if (gp_frame_is_note(frame))
            gp_bytes_append(&index->notes, frame->data, frame->size);
        let_go(file, frame->offset, &since);
        frame->data = NULL;
        frames->items[kept++] = *frame;
    }
    frames->count = kept;
    /* A frame that was torn as its writer died, and then stored again, is no loss. */
    index->damaged_bytes = has_gaps ? scan.damaged_bytes : 0;
    index->first_damage = scan.first_damage;
    index->tail_bytes = scan.tail_bytes;
    index->size = scan.size;
}

bool gp_stream_index(const struct gp_stream *stream, struct gp_index *index, struct gp_error *err)
{
    struct gp_mapping file = {0};
    *index = (struct gp_index){0};
    if (!stream->in_memory && !gp_file_map(stream->path, &file, err))
        return false;
    struct gp_frame_scan scan = {.data = stream->in_memory ? stream->image.items : file.data,
                                 .size = stream->in_memory ? stream->image.count : file.size};
    index_frames(scan, &file, index);
    gp_file_unmap(&file);
    return true;
}

void gp_index_carry(struct gp_parcel *parcel, struct gp_index *index)
{
    GP_CARRY_ARRAY(parcel, index->frames);
    GP_CARRY_ARRAY(parcel, index->notes);
    GP_CARRY(parcel, index->size);
    GP_CARRY(parcel, index->damaged_bytes);
    GP_CARRY(parcel, index->first_damage);
    GP_CARRY(parcel, index->tail_bytes);
}

void gp_index_free(struct gp_index *index)
{
    free(index->frames.items);
    free(index->notes.items);
}

/* The caller frees *buffer. */
static struct gp_frame fetch(const struct gp_stream *stream, struct gp_frame frame, void **buffer)
{
    struct gp_error err;
    gp_progress_add(frame.records);
    *buffer = stream->in_memory ? NULL : gp_alloc(frame.size, 1);
    frame.data = stream->in_memory ? stream->image.items + frame.offset : *buffer;
    if (*buffer && !gp_file_read_part(stream->path, frame.offset, *buffer, frame.size, &err))
        exit(gp_error_report(&err));
    return frame;
}

void *gp_stream_read_batch(const struct gp_stream *stream, const struct gp_frame *frame)
{
    void *buffer;
    struct gp_frame whole = fetch(stream, *frame, &buffer);
    void *records = gp_batch_read(&whole);
    free(buffer);
    return records;
}

void *gp_stream_unpack(const struct gp_stream *stream, const struct gp_frame *frame,
                       const ProtobufCMessageDescriptor *type)
{
    void *buffer;
    struct gp_frame whole = fetch(stream, *frame, &buffer);
    void *message = gp_frame_unpack(&whole, type);
    free(buffer);
    return message;
}
