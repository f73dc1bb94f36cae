#include "proto/key.h"

#include <sodium.h>
#include <string.h>

#include "proto/file.h"

bool gp_key_check_path(const char *path, struct gp_error *err)
{
    size_t digits = path ? gp_key_measure(path) : 0;
    return !digits || path[digits] ||
           gp_misuse(err, "--key takes the name of a file, never the key: other users can read a "
                          "command line");
}

size_t gp_key_measure(const char *text)
{
    size_t digits = strspn(text, "0123456789abcdefABCDEF");
    return digits >= (size_t)2 * GP_KEY_BYTES ? digits : 0;
}

bool gp_key_create(const char *path, struct gp_error *err)
{
    uint8_t secret[GP_KEY_BYTES];
    char hex[2 * GP_KEY_BYTES + 1];
    randombytes_buf(secret, sizeof secret);
    char *text = gp_format("%s\n", sodium_bin2hex(hex, sizeof hex, secret, sizeof secret));
    bool ok = gp_file_publish(path, text, 0600, err);
    free(text);
    return ok;
}

static void derive(uint8_t *out, const uint8_t *secret, uint64_t purpose)
{
    crypto_kdf_derive_from_key(out, GP_KEY_BYTES, purpose, "gpuprof1", secret);
}

bool gp_key_load(const char *path, struct gp_key *key, struct gp_error *err)
{
    static const char ignored[] = " \t\r\n\xef\xbb\xbf"; /* what editors add */
    char *text;
    if (sodium_init() < 0)
        return gp_fail(err, "libsodium cannot start");
    if (!gp_file_read(path, &text, err))
        return false;
    uint8_t secret[GP_KEY_BYTES];
    size_t size = 0;
    int failed = sodium_hex2bin(secret, sizeof secret, text, strlen(text), ignored, &size, NULL);
    free(text);
    if (failed || size != sizeof secret)
        return gp_fail(err, "%s is not a gpuprof key, which is 64 hexadecimal digits", path);
    derive(key->server.secret_key, secret, 1);
    derive(key->client.secret_key, secret, 2);
    derive(key->probe, secret, 3);
    crypto_scalarmult_base(key->server.public_key, key->server.secret_key);
    crypto_scalarmult_base(key->client.public_key, key->client.secret_key);
    return true;
}

uint64_t gp_key_random_id(void)
{
    uint64_t id;
    randombytes_buf(&id, sizeof id);
    return id ? id : 1;
}

void gp_key_sign(const struct gp_key *key, struct gp_probe *probe)
{
    crypto_shorthash_siphashx24(probe->signature, (const uint8_t *)probe,
                                offsetof(struct gp_probe, signature), key->probe);
}

bool gp_key_verify(const struct gp_key *key, const struct gp_probe *probe)
{
    struct gp_probe expected = *probe;
    gp_key_sign(key, &expected);
    return crypto_verify_16(expected.signature, probe->signature) == 0;
}
