/* A 64-bit hash for ids and tables; not for secrets. Header-only, for the tracer's sake. */
#ifndef GP_PROTO_HASH_H
#define GP_PROTO_HASH_H

#include <stdint.h>
#include <string.h>

static inline uint64_t gp_hash_add(uint64_t hash, uint64_t value)
{
    hash = (hash + UINT64_C(0x9e3779b97f4a7c15)) * UINT64_C(0xd6e8feb86659fd93) ^ value;
    hash = (hash ^ hash >> 32) * UINT64_C(0xd6e8feb86659fd93);
    return hash ^ hash >> 29;
}

static inline uint64_t gp_hash_bytes(uint64_t hash, const void *data, size_t size)
{
    const unsigned char *bytes = data;
    uint64_t word;
    hash = gp_hash_add(hash, size);
    for (; size >= sizeof word; size -= sizeof word, bytes += sizeof word) {
        memcpy(&word, bytes, sizeof word);
        hash = gp_hash_add(hash, word);
    }
    word = 0;
    if (size)
        memcpy(&word, bytes, size);
    return gp_hash_add(hash, word);
}

static inline uint64_t gp_hash_text(uint64_t hash, const char *text)
{
    return gp_hash_bytes(hash, text, strlen(text));
}

#endif
