#include "tests/unit/guest.h"

#include <sys/mman.h>
#include <unistd.h>

static void start_drainer(struct guest *guest)
{
    struct gp_error err;
    guest->outbox = gp_outbox_new(1, &guest->spool);
    if (gp_feed_open(guest->file, 1, &guest->job, guest->outbox, &guest->feed, &err))
        gp_feed_keep_ledger(guest->feed, &guest->ledger);
}

static void stop_drainer(struct guest *guest)
{
    gp_bytes frames = {0};
    gp_outbox_take(guest->outbox, gp_outbox_waiting_bytes(guest->outbox), true, &frames);
    gp_outbox_acknowledge(guest->outbox, gp_outbox_next_sequence(guest->outbox));
    gp_bytes_append(&guest->frames, frames.items, frames.count);
    free(frames.items);
    gp_feed_free(guest->feed);
    gp_outbox_free(guest->outbox);
    guest->feed = NULL;
}

void guest_open(struct guest *guest, size_t lane_bytes)
{
    size_t size = gp_ring_bytes(lane_bytes);
    guest->lane_bytes = lane_bytes;
    guest->spool = (struct gp_spool){.folder = "/dev/null/no-spool", .limit_bytes = 1 << 30};
    guest->file = memfd_create("ring", MFD_CLOEXEC | MFD_ALLOW_SEALING);
    if (ftruncate(guest->file, (off_t)size) != 0)
        abort();
    guest->ring = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, guest->file, 0);
    guest->ring->magic = GP_RING_MAGIC;
    guest->ring->lane_bytes = lane_bytes;
    guest->ring->wanted_until_ns = INT64_MAX;
    start_drainer(guest);
}

void guest_push(struct guest *guest, enum gp_lane_id id, const void *record, size_t size)
{
    struct gp_lane_view view = gp_ring_view(guest->ring, guest->lane_bytes, id);
    if (!gp_lane_push(&view, record, size, NULL, 0))
        view.lane->dropped++;
}

bool guest_define(struct guest *guest, struct gp_ring_definition head, const void *payload)
{
    struct gp_lane_view view = gp_ring_view(guest->ring, guest->lane_bytes, GP_LANE_DEFINITIONS);
    return gp_lane_push(&view, &head, sizeof head, payload, head.payload_bytes);
}

void guest_hand_over(struct guest *guest)
{
    stop_drainer(guest);
    guest->ledger.handovers++;
    start_drainer(guest);
}

struct gp_source guest_close(struct guest *guest)
{
    guest->ring->closed = true;
    if (guest->feed)
        gp_feed_finish(guest->feed);
    stop_drainer(guest);
    munmap(guest->ring, gp_ring_bytes(guest->lane_bytes));
    close(guest->file);
    struct gp_source source;
    gp_source_adopt(&source, &(struct gp_source_image){1, guest->frames}, "guest");
    return source;
}
