#include "proto/secrets.h"

#include <ctype.h>
#include <string.h>

#include "proto/key.h"

#define MASK "***"
#define BLANKS " \t\n"

/* Whether the last word of the name that ends here is one of these. "max_tokens" and
 * "NCCL_IB_PKEY" are no secrets. */
static bool names_secret(const char *text, const char *end)
{
    static const char *const words[] = {"key", "apikey", "token", "secret", "password", "passwd"};
    const char *word = end;
    while (word > text && isalnum((unsigned char)word[-1]))
        word--;
    size_t length = (size_t)(end - word);
    for (size_t i = 0; i < GP_COUNT(words); i++)
        if (strlen(words[i]) == length && strncasecmp(word, words[i], length) == 0)
            return true;
    return false;
}

static bool ends_option(const char *text, const char *end)
{
    while (end > text && !strchr(BLANKS, end[-1]))
        end--;
    return *end == '-';
}

/* The length of the secret that begins here, or 0. */
static size_t measure_secret(const char *text, const char *at)
{
    bool assigned = at > text && at[-1] == '=' && names_secret(text, at - 1);
    bool follows = at > text && at[-1] == ' ' && *at != '-' && names_secret(text, at - 1) &&
                   ends_option(text, at - 1);
    if (assigned || follows) {
        const char *closing = *at == '"' || *at == '\'' ? strchr(at + 1, *at) : NULL;
        return closing ? (size_t)(closing + 1 - at) : strcspn(at, BLANKS);
    }
    return gp_key_measure(at);
}

char *gp_secrets_hide(const char *text)
{
    gp_bytes shown = {0};
    for (const char *at = text; *at;) {
        size_t length = measure_secret(text, at);
        gp_bytes_append(&shown, length ? MASK : at, length ? strlen(MASK) : 1);
        at += length ? length : 1;
    }
    GP_PUSH(shown) = '\0';
    return (char *)shown.items;
}
