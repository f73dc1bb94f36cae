#include "aggregator/collect/store.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include "proto/file.h"
#include "proto/folder.h"
#include "proto/map.h"

struct gp_store {
    char *folder;
    int lock;
    struct gp_map sources; /* id to struct stream */
};

struct stream {
    char *path;
    uint64_t next_sequence;
};

bool gp_store_open(const char *folder, bool first, struct gp_store **out, struct gp_error *err)
{
    uint64_t reference;
    char *sources = gp_format("%s/" GP_FOLDER_SOURCES, folder);
    bool ok = gp_folder_open(folder, &reference, err) && gp_file_make_folder(sources, err);
    free(sources);
    if (!ok)
        return false;
    char *manifest = gp_format("%s/" GP_FOLDER_MANIFEST, folder);
    int lock = first ? open(manifest, O_RDWR | O_CLOEXEC) : -1;
    free(manifest);
    /* Some cluster file systems have no locks, and that is no reason to lose a run. */
    if (lock >= 0 && flock(lock, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK) {
        close(lock);
        return gp_fail(err, "another gpuprof is writing to %s; wait for it to end", folder);
    }
    *out = gp_alloc(1, sizeof **out);
    **out = (struct gp_store){.folder = gp_format("%s", folder), .lock = lock};
    return true;
}

void gp_store_free(struct gp_store *store)
{
    if (!store)
        return;
    for (struct stream *stream = gp_map_first(&store->sources); stream;
         stream = gp_map_next(stream))
        free(stream->path);
    gp_map_clear(&store->sources);
    if (store->lock >= 0)
        close(store->lock);
    free(store->folder);
    free(store);
}

/* Calls `note` with the sequence number of each frame that is in the file. */
static void survey(const char *path, void (*note)(void *state, uint64_t sequence), void *state)
{
    struct gp_mapping file;
    struct gp_error absent;
    if (!gp_file_map(path, &file, &absent))
        return;
    struct gp_frame_scan scan = {.data = file.data, .size = file.size};
    for (struct gp_frame frame; gp_frame_next(&scan, &frame);)
        note(state, frame.sequence);
    gp_file_unmap(&file);
}

static void pass(void *state, uint64_t sequence)
{
    struct stream *stream = state;
    stream->next_sequence = GP_MAX(stream->next_sequence, sequence + 1);
}

static void remember(void *sequences, uint64_t sequence)
{
    gp_map_get(sequences, &sequence, sizeof sequence, 0);
}

static struct stream *stream_of(struct gp_store *store, uint64_t source)
{
    struct stream *stream = gp_map_get(&store->sources, &source, sizeof source, sizeof *stream);
    if (stream->path)
        return stream;
    stream->path = gp_folder_source_path(store->folder, source);
    survey(stream->path, pass, stream);
    return stream;
}

bool gp_store_has_room(const struct gp_store *store, uint64_t source, size_t most)
{
    return gp_map_count(&store->sources) < most ||
           gp_map_find(&store->sources, &source, sizeof source);
}

uint64_t gp_store_next_sequence(struct gp_store *store, uint64_t source)
{
    return stream_of(store, source)->next_sequence;
}

void gp_store_skip_to(struct gp_store *store, uint64_t source, uint64_t sequence)
{
    if (sequence)
        pass(stream_of(store, source), sequence - 1);
}

bool gp_store_append(struct gp_store *store, uint64_t source, const uint8_t *frames, size_t size,
                     struct gp_error *err)
{
    struct stream *stream = stream_of(store, source);
    uint64_t next = stream->next_sequence;
    size_t from = 0, to = 0;
    for (struct gp_frame frame; to < size && gp_frame_read(frames + to, size - to, &frame);) {
        bool stored = frame.sequence < next;
        if (stored ? from < to : frame.sequence > next)
            break;
        to += frame.size;
        if (stored)
            from = to;
        else
            next = frame.sequence + 1;
    }
    if (from < to && !gp_file_append(stream->path, frames + from, to - from, err))
        return false;
    stream->next_sequence = next;
    return true;
}

bool gp_store_merge(struct gp_store *store, uint64_t source, struct gp_frame_scan *scan,
                    size_t *added, struct gp_error *err)
{
    char *path = gp_folder_source_path(store->folder, source);
    struct gp_map stored = {0};
    survey(path, remember, &stored);
    bool ok = true;
    for (struct gp_frame frame; ok && gp_frame_next(scan, &frame);) {
        if (gp_map_find(&stored, &frame.sequence, sizeof frame.sequence))
            continue;
        remember(&stored, frame.sequence);
        ok = gp_file_append(path, frame.data, frame.size, err);
        *added += ok;
    }
    gp_map_clear(&stored);
    free(path);
    return ok;
}
