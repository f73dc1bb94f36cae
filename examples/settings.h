/* The trainer's command line. */
#ifndef EXAMPLES_SETTINGS_H
#define EXAMPLES_SETTINGS_H

#include <stdbool.h>

struct settings {
    int steps, layers, width;
    int batch; /* for each rank */
    double bucket_mib;
    bool no_overlap;
    int slow_rank, slow_ms, slow_every;
};

/* Changes the defaults in *settings. Returns -1 to go on, or else the status to exit with. Only a
 * rank that `speaks` prints help or errors. */
int settings_parse(struct settings *settings, int argc, char **argv, int ranks, bool speaks);

#endif
