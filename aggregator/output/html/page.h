/* A page while it is being written: markup that reads without scripts, then data for them. */
#ifndef GP_OUTPUT_HTML_PAGE_H
#define GP_OUTPUT_HTML_PAGE_H

#include <stdio.h>

#include "aggregator/analysis/scene/scene.h"
#include "aggregator/analysis/table.h"
#include "aggregator/output/destination.h"

#define GP_KB 1000L

struct gp_page {
    FILE *out; /* in memory, so that a draft on disk is short-lived */
    char *text;
    size_t size;
    gp_strings reductions; /* sentences on what was left out */
    size_t shortened;      /* texts */
};

/* page.c. `kind` names what the page is; `subject` is the user's text. The header is left open. */
void gp_page_begin(struct gp_page *page, const char *kind, const char *subject, bool simulated);

/* Writes users' text, escaped, inside an element of this tag. The class may be "". */
void gp_page_element(struct gp_page *page, const char *tag, const char *style, const char *text);

/* The same for several. `what` names them if there are too many. */
void gp_page_elements(struct gp_page *page, const char *tag, char *const *texts, size_t count,
                      const char *what);
/* Writes so many bytes of clean text as the content of an HTML or SVG element. */
void gp_page_escape(FILE *out, const char *text, size_t size);

void gp_page_warnings(struct gp_page *page, const gp_strings *warnings);

/* Closes the header, and adds a section of findings that have no ranking. */
void gp_page_opening(struct gp_page *page, const gp_strings *findings, const gp_strings *warnings);

/* Where the scripts put their charts and tables. */
void gp_page_charts(struct gp_page *page);

/* Ends the markup, and opens the object of data. Each member that is added ends with a comma. */
void gp_page_begin_data(struct gp_page *page, const char *kind);

/* Ends the page, moves it to the destination and frees it. */
GP_NODISCARD bool gp_page_finish(struct gp_page *page, struct gp_destination *to,
                                 struct gp_error *err);

/* A clean copy of at most about so many bytes, which the caller frees. */
char *gp_page_shorten(struct gp_page *page, const char *text, size_t bytes);

/* data.c. Adds the member `name`, with the first rows that fit in `bytes`. `keys` ends with NULL,
 * or is NULL for all columns. */
void gp_page_table(struct gp_page *page, const char *name, const struct gp_table *table,
                   const char *const *keys, long bytes);
void gp_page_string(struct gp_page *page, const char *text);

/* pictures.c: adds the members "lanes", "heat", "timeline" and "stepTimes". */
void gp_page_pictures(struct gp_page *page, const struct gp_cover *cover,
                      const struct gp_scene *scene);

/* gauges.c: adds the members "gauges" and "gaugeBin". Stragglers have curves of their own. */
void gp_page_gauges(struct gp_page *page, const struct gp_run *run,
                    const struct gp_table *stragglers);

/* The build makes these from assets/. */
extern const unsigned char gp_page_style[], gp_page_script[];

#endif
