/* The tracer's hash table: 64-bit keys, fixed-size values, no allocation until it doubles.
 * The caller does the locking. A pointer to a value lasts until the next change. */
#ifndef GP_TRACER_LOOKUP_H
#define GP_TRACER_LOOKUP_H

#include <stddef.h>
#include <stdint.h>

/* Set value_bytes, a multiple of 8, and zero the rest. */
struct gp_lookup {
    size_t value_bytes;
    size_t count, capacity;
    uint64_t *slots;
};

enum {
    GP_LOOKUP_MAX_BYTES = 16 << 20
};

void *gp_lookup_find(const struct gp_lookup *table, uint64_t key);
/* Finds the value or adds a zeroed one. NULL if the table may not grow, or cannot. */
void *gp_lookup_get(struct gp_lookup *table, uint64_t key);
void *gp_lookup_any(const struct gp_lookup *table); /* NULL if it is empty */
void gp_lookup_remove(struct gp_lookup *table, void *value);

#endif
