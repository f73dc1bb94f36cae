#include "aggregator/import/walker.h"

#include <string.h>

enum {
    MAX_LIST_BYTES = 64 << 10 /* the rest of a longer one is passed over */
};

/* What the open object or list is. */
enum place {
    OUTSIDE,
    SKIPPED,
    SPELLED, /* a field's list */
    ROOT,
    SETTINGS,
    LISTING, /* of GPUs, or of process groups */
    LISTED,
    EVENTS,
    EVENT,
    ARGUMENTS,
    PLACES,
};

struct gp_key {
    const char *text;
    size_t size;
    enum place opens; /* SPELLED for a field */
    enum gp_field field;
};

#define FIELD(text, field)                                                                         \
    {                                                                                              \
        text, sizeof(text) - 1, SPELLED, GP_FIELD_##field                                          \
    }
#define OPENS(text, place)                                                                         \
    {                                                                                              \
        text, sizeof(text) - 1, place, 0                                                           \
    }

static const struct gp_key root_keys[] = {
    OPENS("traceEvents", EVENTS),
    OPENS("deviceProperties", LISTING),
    OPENS("distributedInfo", SETTINGS),
    FIELD("baseTimeNanoseconds", BASE_TIME),
    FIELD("host_name", HOST),
    OPENS("gpuprof", SETTINGS), /* in its own exports */
    {0},
};

static const struct gp_key setting_keys[] = {
    FIELD("rank", RANK),         FIELD("world_size", WORLD_SIZE), FIELD("simulated", SIMULATED),
    FIELD("warnings", WARNINGS), OPENS("pg_config", LISTING),     {0},
};

static const struct gp_key listed_keys[] = {
    FIELD("id", DEVICE), FIELD("name", NAME), FIELD("pg_size", GROUP_SIZE), {0}};

static const struct gp_key event_keys[] = {
    FIELD("ph", PHASE),     FIELD("cat", CATEGORY),   FIELD("name", NAME),
    FIELD("pid", PID),      FIELD("tid", TID),        FIELD("ts", START),
    FIELD("dur", DURATION), OPENS("args", ARGUMENTS), {0},
};

static const struct gp_key argument_keys[] = {
    FIELD("External id", EXTERNAL_ID),
    FIELD("external id", EXTERNAL_ID),
    FIELD("correlation", CORRELATION),
    FIELD("Input Dims", INPUT_DIMS),
    FIELD("Input dims", INPUT_DIMS),
    FIELD("Input type", INPUT_TYPES),
    FIELD("device", DEVICE),
    FIELD("stream", STREAM),
    FIELD("grid", GRID),
    FIELD("block", BLOCK),
    FIELD("bytes", BYTES),
    FIELD("size", BYTES), /* on HIP's calls */
    FIELD("name", LABEL),
    FIELD("true name", NAME),      /* in gpuprof's exports */
    FIELD("match_key", MATCH_KEY), /* likewise */
    FIELD("rank", RANK),           /* in merged files; PyTorch's own "Rank" is something else */
    FIELD("Collective name", COLLECTIVE),
    FIELD("dtype", TYPE),
    FIELD("In msg nelems", IN_ELEMENTS),
    FIELD("Out msg nelems", OUT_ELEMENTS),
    FIELD("In msg size", IN_ELEMENTS),
    FIELD("Out msg size", OUT_ELEMENTS),
    FIELD("Group size", GROUP_SIZE),
    FIELD("Process Group Name", GROUP_NAME),
    FIELD("Process Group ID", GROUP_NAME),
    FIELD("Process Group Description", GROUP_ABOUT),
    FIELD("Process Group Ranks", GROUP_RANKS),
    FIELD("Src Rank", PEER),
    FIELD("Dst Rank", PEER),
    FIELD("Bytes", BYTES),
    FIELD("Device Id", DEVICE),
    FIELD("Device Type", DEVICE_TYPE),
    FIELD("Total Allocated", ALLOCATED),
    FIELD("Total Reserved", RESERVED),
    {0},
};

static const struct gp_key *const keys_of[PLACES] = {
    [ROOT] = root_keys,   [SETTINGS] = setting_keys,   [LISTED] = listed_keys,
    [EVENT] = event_keys, [ARGUMENTS] = argument_keys,
};

static enum place place_of(const struct gp_walker *walker)
{
    return walker->places[walker->depth];
}

static void spell(struct gp_walker *walker, const void *text, size_t size, bool is_item)
{
    struct gp_fields *fields = walker->fields;
    if (gp_fields_measure(fields, walker->key->field) > MAX_LIST_BYTES)
        return;
    if (is_item && walker->list_begun)
        gp_fields_append(fields, walker->key->field, ", ", strlen(", "));
    gp_fields_append(fields, walker->key->field, text, size);
}

/* Half of all tokens are keys, and they are too short to be worth a call to memcmp(). */
static bool is_key(const struct gp_key *key, const char *text, size_t size)
{
    if (key->size != size)
        return false;
    while (size && key->text[size - 1] == text[size - 1])
        size--;
    return !size;
}

static int on_key(void *context, const unsigned char *text, size_t size)
{
    struct gp_walker *walker = context;
    const struct gp_key *key = keys_of[place_of(walker)];
    walker->tokens++;
    if (!key)
        return true;
    while (key->text && !is_key(key, (const char *)text, size))
        key++;
    walker->key = key->text ? key : NULL;
    walker->looks_like_trace |= place_of(walker) == ROOT && key->opens > SPELLED;
    return true;
}

static bool refuse_events(struct gp_walker *walker)
{
    return gp_fail(walker->err, "\"traceEvents\" is not a list of objects");
}

/* Whether the value at hand is, or is in, "traceEvents". A bare list may be any other list. */
static bool concerns_events(const struct gp_walker *walker)
{
    return walker->places[1] == ROOT &&
           (place_of(walker) == EVENTS ||
            (place_of(walker) == ROOT && walker->key && walker->key->opens == EVENTS));
}

static int on_value(void *context, const char *text, size_t size)
{
    struct gp_walker *walker = context;
    enum place place = place_of(walker);
    walker->tokens++;
    walker->finished = place == OUTSIDE;
    if (place == SPELLED) {
        spell(walker, text, size, true);
        walker->list_begun = true;
    } else if (keys_of[place] && walker->key && walker->key->opens == SPELLED) {
        gp_fields_set(walker->fields, walker->key->field, text, size);
    } else if (concerns_events(walker)) {
        return refuse_events(walker);
    }
    return true;
}

static int on_string(void *context, const unsigned char *text, size_t size)
{
    return on_value(context, (const char *)text, size);
}

static int on_null(void *context)
{
    return on_value(context, "", 0);
}

static int on_boolean(void *context, int value)
{
    return on_value(context, value ? "1" : "0", 1);
}

static enum place inner_place(const struct gp_walker *walker, bool is_list)
{
    enum place place = place_of(walker);
    if (place == OUTSIDE)
        return is_list ? EVENTS : ROOT;
    if (place == EVENTS || place == LISTING)
        return is_list ? SKIPPED : place == EVENTS ? EVENT : LISTED;
    enum place inner = place == SPELLED                ? SPELLED
                       : keys_of[place] && walker->key ? walker->key->opens
                                                       : SKIPPED;
    return is_list == !keys_of[inner] ? inner : SKIPPED;
}

static bool enter(struct gp_walker *walker, bool is_list)
{
    enum place inner = inner_place(walker, is_list);
    walker->tokens++;
    if (walker->depth == GP_WALKER_MAX_DEPTH)
        return gp_fail(walker->err, "values are nested more than %d deep, which is the limit",
                       GP_WALKER_MAX_DEPTH);
    if (inner == SKIPPED && concerns_events(walker))
        return refuse_events(walker);
    if (inner == SPELLED && place_of(walker) == SPELLED)
        spell(walker, "[", 1, true);
    else if (inner == SPELLED)
        gp_fields_set(walker->fields, walker->key->field, "[", 1);
    if (inner == EVENT || inner == LISTED) {
        walker->fields = &walker->item;
        walker->item.present = 0;
    }
    walker->has_events |= inner == EVENTS && walker->depth;
    walker->list_begun = false;
    walker->places[++walker->depth] = (uint8_t)inner;
    return true;
}

static int on_object(void *context)
{
    return enter(context, false);
}

static int on_list(void *context)
{
    return enter(context, true);
}

static int on_end(void *context)
{
    struct gp_walker *walker = context;
    struct gp_scan *scan = walker->scan;
    enum place place = place_of(walker);
    if (place == SPELLED)
        spell(walker, "]", 1, false);
    walker->list_begun = true;
    walker->finished = --walker->depth == 0;
    if (place == EVENTS || place == LISTING)
        walker->fields = &scan->header;
    if (place == LISTED)
        scan->on_listed(scan->context, &walker->item);
    if (place != EVENT || !gp_fields_measure(&walker->item, GP_FIELD_PHASE))
        return true;
    walker->looks_like_trace = walker->has_events = true;
    return scan->on_event(scan->context, &walker->item, walker->err);
}

const yajl_callbacks gp_walker_callbacks = {
    .yajl_null = on_null,
    .yajl_boolean = on_boolean,
    .yajl_number = on_value,
    .yajl_string = on_string,
    .yajl_start_map = on_object,
    .yajl_map_key = on_key,
    .yajl_end_map = on_end,
    .yajl_start_array = on_list,
    .yajl_end_array = on_end,
};
