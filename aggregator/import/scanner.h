/* Streams the JSON of a trace, and gives out the fields that matter, an event at a time. */
#ifndef GP_IMPORT_SCANNER_H
#define GP_IMPORT_SCANNER_H

#include "aggregator/import/fields.h"

enum gp_scan_ending {
    GP_SCAN_WHOLE,
    GP_SCAN_CUT_OFF,
    GP_SCAN_FOREIGN,    /* sound JSON, but no trace */
    GP_SCAN_UNREADABLE, /* it went wrong before it showed whether it is a trace */
    GP_SCAN_FAILED,
};

/* Set all but `header`. A listener that returns false has set the error. */
struct gp_scan {
    void *context;
    bool (*on_event)(void *context, const struct gp_fields *event, struct gp_error *err);
    void (*on_listed)(void *context, const struct gp_fields *item); /* a GPU or a process group */
    struct gp_fields header;                                        /* the caller frees it */
};

/* Unless the file is whole, the error says what is wrong with it and where. */
enum gp_scan_ending gp_scan_file(struct gp_scan *scan, const char *path, struct gp_error *err);

#endif
