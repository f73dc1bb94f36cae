/* The page of a roofline. */
#include "aggregator/output/html/html.h"
#include "aggregator/output/html/page.h"

#define TABLE_BYTES (2000 * GP_KB)

bool gp_html_write_roofline(struct gp_destination *to, const struct gp_roofline *roofline,
                            struct gp_error *err)
{
    struct gp_page page;
    char *subject = roofline->files.count == 1 ? gp_format("%s", roofline->files.items[0])
                                               : gp_format("%zu versions", roofline->files.count);
    gp_page_begin(&page, "roofline", subject, roofline->simulated);
    free(subject);
    gp_page_opening(&page, &roofline->findings, &roofline->warnings);
    fputs("<section id=\"roofline\" class=\"card\">\n", page.out);
    gp_html_draw_roofline(page.out, roofline);
    fputs("</section>\n", page.out);
    gp_page_charts(&page);
    gp_page_begin_data(&page, "roofline");
    gp_page_table(&page, "kernels", &roofline->kernels, NULL, TABLE_BYTES);
    gp_page_table(&page, "ceilings", &roofline->ceilings, NULL, TABLE_BYTES);
    return gp_page_finish(&page, to, err);
}
