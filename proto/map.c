#include "proto/map.h"

#include "proto/hash.h"

#define HASH_FUNCTION(key, size, hash) ((hash) = (unsigned)gp_hash_bytes(0, key, size))
#include <uthash.h>

struct gp_map_entry {
    UT_hash_handle hh;
    max_align_t value[]; /* then the key */
};

static struct gp_map_entry *entry_of(const void *value)
{
    return (void *)((char *)value - offsetof(struct gp_map_entry, value));
}

static void *value_of(struct gp_map_entry *entry)
{
    return entry ? entry->value : NULL;
}

void *gp_map_find(const struct gp_map *map, const void *key, size_t key_size)
{
    struct gp_map_entry *entry;
    HASH_FIND(hh, map->head, key, key_size, entry);
    return value_of(entry);
}

void *gp_map_get(struct gp_map *map, const void *key, size_t key_size, size_t value_size)
{
    void *value = gp_map_find(map, key, key_size);
    if (value)
        return value;
    struct gp_map_entry *entry = gp_alloc(1, sizeof *entry + value_size + key_size);
    char *own_key = memcpy((char *)entry->value + value_size, key, key_size);
    HASH_ADD_KEYPTR(hh, map->head, own_key, key_size, entry);
    return entry->value;
}

void gp_map_remove(struct gp_map *map, void *value)
{
    struct gp_map_entry *entry = entry_of(value);
    HASH_DELETE(hh, map->head, entry);
    free(entry);
}

size_t gp_map_count(const struct gp_map *map)
{
    return HASH_COUNT(map->head);
}

void *gp_map_first(const struct gp_map *map)
{
    return value_of(map->head);
}

void *gp_map_next(const void *value)
{
    return value_of(entry_of(value)->hh.next);
}

const void *gp_map_borrow_key(const void *value)
{
    return entry_of(value)->hh.key;
}

void gp_map_clear(struct gp_map *map)
{
    struct gp_map_entry *entry = map->head;
    HASH_CLEAR(hh, map->head);
    while (entry) {
        struct gp_map_entry *next = entry->hh.next;
        free(entry);
        entry = next;
    }
}
