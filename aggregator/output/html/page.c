#include "aggregator/output/html/page.h"

#include <errno.h>
#include <sodium.h>
#include <string.h>

#include "proto/text.h"

enum {
    MAX_SENTENCE_BYTES = 1500,
    MAX_LIST_BYTES = 50 * GP_KB,
};

char *gp_page_shorten(struct gp_page *page, const char *text, size_t bytes)
{
    size_t length = strnlen(text, bytes);
    for (int i = 0; i < 3 && length && (text[length] & 0xc0) == 0x80; i++)
        length--;
    char *clean = gp_text_clean_bytes(text, length);
    char *whole = gp_format("%s%s", clean, text[length] ? "\u2026" : "");
    page->shortened += text[length] != '\0';
    free(clean);
    return whole;
}

void gp_page_escape(FILE *out, const char *text, size_t size)
{
    for (const char *c = text; c < text + size; c++)
        if (strchr("<>&", *c))
            fprintf(out, "&#%d;", *c);
        else
            fputc(*c, out);
}

void gp_page_element(struct gp_page *page, const char *tag, const char *style, const char *text)
{
    char *shown = gp_page_shorten(page, text, MAX_SENTENCE_BYTES);
    fprintf(page->out, "<%s%s%s%s>", tag, *style ? " class=\"" : "", style, *style ? "\"" : "");
    gp_page_escape(page->out, shown, strlen(shown));
    fprintf(page->out, "</%s>\n", tag);
    free(shown);
}

void gp_page_elements(struct gp_page *page, const char *tag, char *const *texts, size_t count,
                      const char *what)
{
    size_t i = 0;
    for (long start = ftell(page->out); i < count && ftell(page->out) - start < MAX_LIST_BYTES; i++)
        gp_page_element(page, tag, "", texts[i]);
    if (i < count)
        fprintf(page->out, "<%s>%zu more %s are left out; --json has them all.</%s>\n", tag,
                count - i, what, tag);
}

void gp_page_warnings(struct gp_page *page, const gp_strings *warnings)
{
    if (!warnings->count)
        return;
    fputs("<div class=\"warnings\"><h3>Warnings</h3><ul>\n", page->out);
    gp_page_elements(page, "li", warnings->items, warnings->count, "warnings");
    fputs("</ul></div>\n", page->out);
}

void gp_page_opening(struct gp_page *page, const gp_strings *findings, const gp_strings *warnings)
{
    fputs("</header>\n<section id=\"findings\"><div class=\"lead study\">\n", page->out);
    gp_page_elements(page, "p", findings->items, findings->count, "sentences");
    fputs("</div>\n", page->out);
    gp_page_warnings(page, warnings);
    fputs("</section>\n", page->out);
}

/* The browser may fetch nothing, and run no script but this one. */
static void put_policy(FILE *out)
{
    unsigned char hash[crypto_hash_sha256_BYTES];
    char text[sodium_base64_ENCODED_LEN(sizeof hash, sodium_base64_VARIANT_ORIGINAL)];
    crypto_hash_sha256(hash, gp_page_script, strlen((const char *)gp_page_script));
    sodium_bin2base64(text, sizeof text, hash, sizeof hash, sodium_base64_VARIANT_ORIGINAL);
    fprintf(out,
            "<meta http-equiv=\"Content-Security-Policy\" content=\"default-src 'none'; "
            "script-src 'sha256-%s'; style-src 'unsafe-inline'; base-uri 'none'; "
            "form-action 'none'\">\n",
            text);
}

void gp_page_begin(struct gp_page *page, const char *kind, const char *subject, bool simulated)
{
    *page = (struct gp_page){0};
    page->out = open_memstream(&page->text, &page->size);
    if (!page->out) {
        gp_say("out of memory");
        exit(EXIT_FAILURE);
    }
    char *title = gp_format("%s%s - gpuprof %s", simulated ? "Simulated: " : "", subject, kind);
    fputs("<!DOCTYPE html>\n<html lang=\"en\"><head><meta charset=\"utf-8\">\n", page->out);
    put_policy(page->out);
    fputs("<meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n", page->out);
    gp_page_element(page, "title", "", title);
    fprintf(page->out,
            "<style>%s</style></head>\n<body><main>\n<header><p class=\"kind\">gpuprof %s%s</p>\n",
            gp_page_style, kind,
            simulated ? " <strong class=\"badge\">Simulated: not a measurement</strong>" : "");
    gp_page_element(page, "h1", "", subject);
    free(title);
}

void gp_page_charts(struct gp_page *page)
{
    fputs("<div id=\"charts\"><p class=\"note\">The charts and tables need JavaScript.</p></div>\n",
          page->out);
}

void gp_page_begin_data(struct gp_page *page, const char *kind)
{
    fprintf(page->out,
            "<footer id=\"footer\"><p>Made by gpuprof " GP_VERSION ".</p></footer></main>\n"
            "<script id=\"data\" type=\"application/json\">{\"kind\":\"%s\",\n",
            kind);
}

static void put_reductions(struct gp_page *page)
{
    if (page->shortened)
        gp_strings_add(&page->reductions, "Long names are cut short, and end in \u2026");
    fputs("\"reductions\":[", page->out);
    GP_EACH (sentence, page->reductions) {
        fputs(sentence == page->reductions.items ? "" : ",", page->out);
        gp_page_string(page, *sentence);
    }
    fputc(']', page->out);
}

static bool save(const struct gp_page *page, struct gp_destination *to, struct gp_error *err)
{
    FILE *out = fopen(to->draft, "we");
    bool whole = out && fwrite(page->text, 1, page->size, out) == page->size;
    if (out && fclose(out) != 0)
        whole = false;
    return whole || gp_destination_fail(to, strerror(errno), err);
}

bool gp_page_finish(struct gp_page *page, struct gp_destination *to, struct gp_error *err)
{
    put_reductions(page);
    fprintf(page->out, "}</script>\n<script>%s</script></body></html>\n", gp_page_script);
    bool failed = ferror(page->out);
    failed |= fclose(page->out) != 0;
    bool ok = (!failed || gp_destination_fail(to, strerror(ENOMEM), err)) &&
              gp_destination_open(to, err) && save(page, to, err) && gp_destination_commit(to, err);
    gp_strings_free(&page->reductions);
    free(page->text);
    return ok;
}
