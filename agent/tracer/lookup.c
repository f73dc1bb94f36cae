#include "agent/tracer/lookup.h"

#include <stdbool.h>
#include <stdlib.h>

#include "proto/hash.h"

/* Open addressing. A slot is a tag, which is the key hashed and never 0, then the value. */

static uint64_t tag_of(uint64_t key)
{
    uint64_t tag = gp_hash_add(0, key);
    return tag ? tag : 1;
}

static size_t slot_bytes(const struct gp_lookup *table)
{
    return sizeof(uint64_t) + table->value_bytes;
}

static uint64_t *slot_at(const struct gp_lookup *table, size_t index)
{
    return table->slots + (index & (table->capacity - 1)) * (slot_bytes(table) / sizeof(uint64_t));
}

/* The slot with this tag, or the empty one where it belongs. */
static uint64_t *probe(const struct gp_lookup *table, uint64_t tag)
{
    for (size_t index = tag;; index++) {
        uint64_t *slot = slot_at(table, index);
        if (*slot == tag || *slot == 0)
            return slot;
    }
}

static bool grow(struct gp_lookup *table)
{
    struct gp_lookup larger = *table;
    larger.capacity = table->capacity ? 2 * table->capacity : 256;
    if (larger.capacity * slot_bytes(table) > GP_LOOKUP_MAX_BYTES)
        return false;
    larger.slots = calloc(larger.capacity, slot_bytes(table));
    if (!larger.slots)
        return false;
    for (size_t i = 0; i < table->capacity; i++) {
        const uint64_t *slot = slot_at(table, i);
        if (*slot)
            memcpy(probe(&larger, *slot), slot, slot_bytes(table));
    }
    free(table->slots);
    table->slots = larger.slots;
    table->capacity = larger.capacity;
    return true;
}

void *gp_lookup_find(const struct gp_lookup *table, uint64_t key)
{
    uint64_t *slot = table->count ? probe(table, tag_of(key)) : NULL;
    return slot && *slot ? slot + 1 : NULL;
}

void *gp_lookup_get(struct gp_lookup *table, uint64_t key)
{
    void *value = gp_lookup_find(table, key);
    if (value || (2 * table->count >= table->capacity && !grow(table)))
        return value;
    uint64_t *slot = probe(table, tag_of(key));
    *slot = tag_of(key);
    table->count++;
    return slot + 1;
}

void *gp_lookup_any(const struct gp_lookup *table)
{
    for (size_t i = 0; i < table->capacity; i++)
        if (*slot_at(table, i))
            return slot_at(table, i) + 1;
    return NULL;
}

void gp_lookup_remove(struct gp_lookup *table, void *value)
{
    size_t mask = table->capacity - 1;
    size_t hole = (size_t)((char *)value - (char *)table->slots) / slot_bytes(table);
    /* Move up each later slot that the hole would cut off from its home. */
    for (size_t next = hole + 1; *slot_at(table, next); next++) {
        const uint64_t *slot = slot_at(table, next);
        if (((next - *slot) & mask) >= next - hole) {
            memcpy(slot_at(table, hole), slot, slot_bytes(table));
            hole = next;
        }
    }
    memset(slot_at(table, hole), 0, slot_bytes(table));
    table->count--;
}
