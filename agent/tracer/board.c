/* Notes of the calls and requests that are open. A record is made only when one ends, which in
 * a hang it never does. */
#include "agent/tracer/tracer.h"

struct gp_note *gp_tracer_pin(const struct gp_call *call, enum gp_role role)
{
    static _Thread_local size_t likely;
    struct gp_ring *ring = gp_tracer_borrow_ring();
    for (size_t tried = 0; ring && tried < GP_RING_NOTES; tried++) {
        struct gp_note *note = &ring->board[(likely + tried) % GP_RING_NOTES];
        uint64_t turn = atomic_load_explicit(&note->turn, memory_order_relaxed);
        if (turn % GP_NOTE_PHASES != GP_NOTE_FREE ||
            !atomic_compare_exchange_strong(&note->turn, &turn, turn + 1))
            continue;
        likely = (size_t)(note - ring->board);
        note->call = *call;
        note->call.role = role;
        atomic_store_explicit(&note->turn, turn + 2, memory_order_release);
        return note;
    }
    if (ring)
        ring->unpinned++;
    return NULL;
}

void gp_tracer_unpin(struct gp_note *note)
{
    struct gp_ring *ring = gp_tracer_borrow_ring();
    if (ring && note)
        atomic_store_explicit(&note->turn,
                              atomic_load_explicit(&note->turn, memory_order_relaxed) + 1,
                              memory_order_release);
    else if (ring)
        ring->unpinned--;
}
