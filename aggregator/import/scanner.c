#include "aggregator/import/scanner.h"

#include <errno.h>
#include <inttypes.h>
#include <string.h>
#include <sys/stat.h>
#include <zlib.h>

#include "aggregator/import/walker.h"
#include "proto/progress.h"

#define BYTE_ORDER_MARK "\xef\xbb\xbf"

/* docs/import.md states these limits. Real traces inflate 10 to 50 times. */
enum {
    CHUNK_BYTES = 256 << 10,
    MAX_TOKEN_MIB = 8,
    MAX_FILE_GIB = 64,
    MAX_INFLATION = 200,
    FREELY_INFLATED_MIB = 128,
};

struct reading {
    struct gp_walker walker;
    gzFile file;
    yajl_handle parser;
    int64_t offset, stored_bytes; /* of the text that is parsed, and of the file */
    int64_t lines;
    int64_t quiet_bytes; /* since the last token */
};

static int64_t count_lines(const uint8_t *text, size_t size)
{
    int64_t lines = 0;
    for (const uint8_t *at = text; (at = memchr(at, '\n', size - (size_t)(at - text))); at++)
        lines++;
    return lines;
}

static void explain_syntax(struct reading *reading, struct gp_error *err)
{
    char *cause = (char *)yajl_get_error(reading->parser, false, NULL, 0);
    gp_fail(err, "this is not JSON: %.*s", (int)strcspn(cause, "\n"), cause);
    yajl_free_error(reading->parser, (unsigned char *)cause);
}

static bool parse(struct reading *reading, const uint8_t *text, size_t size, struct gp_error *err)
{
    uint64_t tokens = reading->walker.tokens;
    yajl_status status = yajl_parse(reading->parser, text, size);
    size_t used = status == yajl_status_ok ? size : yajl_get_bytes_consumed(reading->parser);
    used = GP_MIN(used, size);
    reading->offset += (int64_t)used;
    reading->lines += count_lines(text, used - (status != yajl_status_ok && used));
    reading->quiet_bytes =
        tokens == reading->walker.tokens ? reading->quiet_bytes + (int64_t)size : 0;
    if (status == yajl_status_error)
        explain_syntax(reading, err);
    return status == yajl_status_ok;
}

static bool check_limits(const struct reading *reading, struct gp_error *err)
{
    if (reading->quiet_bytes >> 20 >= MAX_TOKEN_MIB)
        return gp_fail(err, "a value or a blank is longer than %d MiB, which is the limit",
                       MAX_TOKEN_MIB);
    if (reading->offset >> 30 >= MAX_FILE_GIB)
        return gp_fail(err, "it is larger than %d GiB, which is the limit", MAX_FILE_GIB);
    if (reading->offset >> 20 >= FREELY_INFLATED_MIB &&
        reading->offset / MAX_INFLATION > reading->stored_bytes)
        return gp_fail(err, "it decompresses to over %d times its size, which is the limit",
                       MAX_INFLATION);
    return true;
}

/* A stream that is only cut short is no failure. */
static bool check_stream(gzFile file, const char *path, struct gp_error *err)
{
    int code;
    const char *cause = gzerror(file, &code);
    if (code == Z_OK || code == Z_BUF_ERROR)
        return true;
    if (strncmp(cause, path, strlen(path)) == 0)
        cause += strlen(path) + strlen(": ");
    return gp_fail(err, "%s: %s", code == Z_ERRNO ? "cannot read it" : "its gzip data is damaged",
                   cause);
}

static bool read_all(struct reading *reading, const char *path, struct gp_error *err)
{
    uint8_t *chunk = gp_alloc(CHUNK_BYTES, 1);
    bool ok = true;
    for (int size; ok && (size = gzread(reading->file, chunk, CHUNK_BYTES)) > 0;) {
        int64_t before = reading->stored_bytes, now = gzoffset(reading->file);
        reading->stored_bytes = now < 0 ? INT64_MAX : now; /* a pipe does not tell */
        gp_progress_add(now < 0 ? 0 : now - before);
        size_t mark = strlen(BYTE_ORDER_MARK);
        if (reading->offset || (size_t)size < mark || memcmp(chunk, BYTE_ORDER_MARK, mark) != 0)
            mark = 0;
        reading->offset += (int64_t)mark;
        ok = parse(reading, chunk + mark, (size_t)size - mark, err) && check_limits(reading, err);
    }
    free(chunk);
    return ok && check_stream(reading->file, path, err);
}

static enum gp_scan_ending judge(const struct gp_walker *walker, bool sound, struct gp_error *err)
{
    if (walker->finished && !walker->has_events) {
        gp_fail(err, "it has no \"traceEvents\", so it is no PyTorch Profiler trace");
        return GP_SCAN_FOREIGN;
    }
    if (!sound)
        return walker->looks_like_trace ? GP_SCAN_FAILED : GP_SCAN_UNREADABLE;
    if (walker->finished)
        return GP_SCAN_WHOLE;
    gp_fail(err, "%s", !walker->tokens ? "it holds no JSON" : "it is cut off");
    return walker->has_events ? GP_SCAN_CUT_OFF : GP_SCAN_UNREADABLE;
}

enum gp_scan_ending gp_scan_file(struct gp_scan *scan, const char *path, struct gp_error *err)
{
    struct stat info;
    if (stat(path, &info) == 0 && info.st_size >> 30 >= MAX_FILE_GIB) {
        gp_fail(err, "%s is larger than %d GiB, which is the limit", path, MAX_FILE_GIB);
        return GP_SCAN_FAILED;
    }
    struct reading reading = {.walker = {.scan = scan, .err = err, .fields = &scan->header},
                              .file = gzopen(path, "rbe")};
    if (!reading.file) {
        gp_fail(err, "cannot open %s: %s", path, strerror(errno));
        return GP_SCAN_FAILED;
    }
    gzbuffer(reading.file, CHUNK_BYTES / 4);
    reading.parser = yajl_alloc(&gp_walker_callbacks, NULL, &reading.walker);
    yajl_config(reading.parser, yajl_dont_validate_strings, true);
    enum gp_scan_ending ending = judge(&reading.walker, read_all(&reading, path, err), err);
    if (ending == GP_SCAN_FOREIGN)
        gp_wrap(err, "%s", path);
    else if (ending != GP_SCAN_WHOLE)
        gp_wrap(err, "%s, line %" PRId64 ", byte %" PRId64 "%s", path, reading.lines + 1,
                reading.offset, gzdirect(reading.file) ? "" : " when decompressed");
    yajl_free(reading.parser);
    gzclose(reading.file);
    gp_fields_free(&reading.walker.item);
    return ending;
}
