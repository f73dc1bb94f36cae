#include "agent/settings.h"

#include "agent/versions.h"
#include "proto/define.h"
#include "proto/hash.h"
#include "proto/secrets.h"
#include "proto/wire.h"

enum {
    MAX_STORED = 512,
    ROOM_FOR_VERSIONS = 16,
};

struct setting {
    uint64_t value_hash;
    size_t snapshot; /* the last that had it; 0 for a version */
};

void gp_settings_free(struct gp_settings *settings)
{
    gp_map_clear(&settings->by_name);
}

static void store(struct gp_settings *settings, gp_bytes *packed, const char *name,
                  const char *value, size_t snapshot)
{
    struct setting *known = gp_map_find(&settings->by_name, name, strlen(name) + 1);
    struct setting now = {gp_hash_text(0, value), snapshot};
    if (!known || known->value_hash != now.value_hash) {
        if (settings->stored >= (snapshot ? MAX_STORED : MAX_STORED + ROOM_FOR_VERSIONS)) {
            settings->full = true;
            return;
        }
        Gp__Setting setting = GP__SETTING__INIT;
        setting.name = gp_wire_text(name);
        setting.value = gp_wire_text(value);
        GP_DEFINE(packed, settings, &setting);
        settings->stored++;
    }
    *(struct setting *)gp_map_get(&settings->by_name, name, strlen(name) + 1, sizeof now) = now;
}

void gp_settings_add(struct gp_settings *settings, gp_bytes *packed, const char *name,
                     const char *value)
{
    store(settings, packed, name, value, 0);
}

void gp_settings_add_version(struct gp_settings *settings, gp_bytes *packed, uint32_t component,
                             const struct gp_ring_version *version)
{
    const char *name = gp_version_borrow_name(component);
    char *value = name ? gp_version_spell(component, version) : NULL;
    if (value && *value)
        store(settings, packed, name, value, 0);
    free(value);
}

static gp_strings split(const char *snapshot, size_t size)
{
    gp_strings variables = {0};
    for (size_t at = 0, length; at < size; at += length + 1) {
        length = strnlen(snapshot + at, size - at);
        char *variable = gp_format("%.*s%s", (int)GP_MIN(length, GP_RING_MAX_VARIABLE_BYTES),
                                   snapshot + at, length > GP_RING_MAX_VARIABLE_BYTES ? "..." : "");
        GP_PUSH(variables) = gp_secrets_hide(variable);
        free(variable);
    }
    return variables;
}

/* The user's value, or NULL. Where gpuprof is NCCL's plugin, theirs is the one that it chains. */
static const char *value_of(const char *variable, const gp_strings *all)
{
    const char *equals = gp_ring_is_recorded(variable) ? strchr(variable, '=') : NULL;
    if (!gp_ring_is_named(variable, "NCCL_PROFILER_PLUGIN") || !strstr(variable, GP_RING_TRACER))
        return equals ? equals + 1 : NULL;
    GP_EACH (other, *all)
        if (gp_ring_is_named(*other, GP_RING_PLUGIN_VARIABLE))
            return strchr(*other, '=') + 1;
    return NULL;
}

void gp_settings_add_variables(struct gp_settings *settings, gp_bytes *packed, const char *snapshot,
                               size_t size)
{
    gp_strings variables = split(snapshot, size);
    size_t number = ++settings->snapshots;
    /* Backwards, since getenv() takes the first of two with one name. */
    for (size_t i = variables.count; i-- > 0;) {
        const char *variable = variables.items[i], *value = value_of(variable, &variables);
        char *name = gp_format("%.*s", (int)strcspn(variable, "="), variable);
        if (value)
            store(settings, packed, name, value, number);
        free(name);
    }
    gp_strings_free(&variables);
    /* A run is only added to, so a variable that has gone cannot be taken out of it. */
    for (struct setting *one = gp_map_first(&settings->by_name); one; one = gp_map_next(one))
        if (one->snapshot && one->snapshot != number)
            store(settings, packed, gp_map_borrow_key(one), "(unset)", number);
}
