/* A hash map from bytes to fixed-size values. All zeroes is an empty map. Values do not move,
 * and are visited in the order they were added. Keys that are structs must have no padding. */
#ifndef GP_PROTO_MAP_H
#define GP_PROTO_MAP_H

#include <stddef.h>

#include "proto/array.h"

struct gp_map {
    struct gp_map_entry *head;
};

void *gp_map_find(const struct gp_map *map, const void *key, size_t key_size);
/* Finds the value, or adds a zeroed one. */
GP_NONNULL void *gp_map_get(struct gp_map *map, const void *key, size_t key_size,
                            size_t value_size);
void gp_map_remove(struct gp_map *map, void *value);
size_t gp_map_count(const struct gp_map *map);
void *gp_map_first(const struct gp_map *map);
void *gp_map_next(const void *value);
const void *gp_map_borrow_key(const void *value);
void gp_map_clear(struct gp_map *map);

#endif
