#include "aggregator/output/trace_file.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

enum {
    BUFFER_BYTES = 128 << 10
};

static void note_failure(struct gp_trace_file *file)
{
    if (!file->cause)
        file->cause = errno ? errno : EIO;
}

static void flush(struct gp_trace_file *file)
{
    const unsigned char *text;
    size_t size;
    yajl_gen_get_buf(file->json, &text, &size);
    if (!file->cause && (gzfwrite(text, 1, size, file->out) != size || gzputc(file->out, '\n') < 0))
        note_failure(file);
    yajl_gen_clear(file->json);
}

/* Holistic Trace Analysis looks for the rank as text, and needs a space after its colon. */
void gp_trace_open(struct gp_trace_file *file, const char *path, bool compressed)
{
    file->out = gzopen(path, compressed ? "wb3e" : "wbTe");
    if (file->out)
        gzbuffer(file->out, BUFFER_BYTES);
    else
        note_failure(file);
    file->json = yajl_gen_alloc(NULL);
    yajl_gen_config(file->json, yajl_gen_beautify, 1);
    yajl_gen_config(file->json, yajl_gen_indent_string, "  ");
    gp_trace_begin_object(file, NULL);
}

void gp_trace_end_header(struct gp_trace_file *file)
{
    gp_trace_begin_list(file, "traceEvents");
    yajl_gen_config(file->json, yajl_gen_beautify, 0);
}

void gp_trace_close(struct gp_trace_file *file)
{
    if (!file->json)
        return;
    gp_trace_end_list(file);
    gp_trace_end_object(file);
    flush(file);
    if (file->out && gzclose(file->out) != Z_OK)
        note_failure(file);
    yajl_gen_free(file->json);
    *file = (struct gp_trace_file){.cause = file->cause};
}

static void put_string(struct gp_trace_file *file, const char *text)
{
    if (text)
        yajl_gen_string(file->json, (const unsigned char *)text, strlen(text));
}

void gp_trace_text(struct gp_trace_file *file, const char *key, const char *text)
{
    put_string(file, text ? key : NULL);
    put_string(file, text);
}

void gp_trace_integer(struct gp_trace_file *file, const char *key, int64_t value)
{
    put_string(file, key);
    yajl_gen_integer(file->json, value);
}

void gp_trace_real(struct gp_trace_file *file, const char *key, double value)
{
    char text[32];
    int length = snprintf(text, sizeof text, "%.6g", value);
    put_string(file, key);
    yajl_gen_number(file->json, text, (size_t)length);
}

void gp_trace_flag(struct gp_trace_file *file, const char *key, bool value)
{
    put_string(file, key);
    yajl_gen_bool(file->json, value);
}

void gp_trace_time(struct gp_trace_file *file, const char *key, int64_t ns)
{
    char text[32];
    int length = snprintf(text, sizeof text, "%s%" PRIdMAX ".%03" PRIdMAX, ns < 0 ? "-" : "",
                          imaxabs(ns / 1000), imaxabs(ns % 1000));
    put_string(file, key);
    yajl_gen_number(file->json, text, (size_t)length);
}

void gp_trace_begin_object(struct gp_trace_file *file, const char *key)
{
    put_string(file, key);
    yajl_gen_map_open(file->json);
}

void gp_trace_end_object(struct gp_trace_file *file)
{
    yajl_gen_map_close(file->json);
}

void gp_trace_begin_list(struct gp_trace_file *file, const char *key)
{
    put_string(file, key);
    yajl_gen_array_open(file->json);
}

void gp_trace_end_list(struct gp_trace_file *file)
{
    yajl_gen_array_close(file->json);
}

void gp_trace_end_event(struct gp_trace_file *file)
{
    gp_trace_end_object(file);
    gp_trace_end_object(file);
    flush(file);
}
