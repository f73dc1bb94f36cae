/* A run's one secret, and all that is derived from it. Whoever holds it may add to the run. */
#ifndef GP_PROTO_KEY_H
#define GP_PROTO_KEY_H

#include "proto/array.h"

enum {
    GP_KEY_BYTES = 32
};

struct gp_key_pair {
    uint8_t public_key[GP_KEY_BYTES], secret_key[GP_KEY_BYTES];
};

struct gp_key {
    struct gp_key_pair server, client; /* for CURVE */
    uint8_t probe[GP_KEY_BYTES];
};

/* The length of what is spelt like a key at the start of the text, or 0. */
size_t gp_key_measure(const char *text);

/* Refuses a key in place of its file's name, without repeating it. Accepts NULL. */
GP_NODISCARD bool gp_key_check_path(const char *path, struct gp_error *err);

/* Writes a fresh key file that only its owner can read. */
GP_NODISCARD bool gp_key_create(const char *path, struct gp_error *err);
GP_NODISCARD bool gp_key_load(const char *path, struct gp_key *key, struct gp_error *err);

/* Never 0. */
uint64_t gp_key_random_id(void);

/* A clock probe. The agent sends it with received_ns = 0; the aggregator fills in the rest. Both
 * directions have one size, so that the trips take the same time. */
struct gp_probe {
    uint64_t nonce;
    int64_t received_ns, answered_ns;
    uint64_t reference; /* names the clock that those two were read from */
    uint8_t signature[16];
};

void gp_key_sign(const struct gp_key *key, struct gp_probe *probe);
bool gp_key_verify(const struct gp_key *key, const struct gp_probe *probe);

#endif
