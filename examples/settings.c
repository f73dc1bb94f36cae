#include "examples/settings.h"

#include <getopt.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

static void print_help(const char *program, const struct settings *defaults)
{
    printf("Usage: mpirun -np N %s [OPTION...]\n\n"
           "Trains a residual network on generated data, in parallel over the batch.\n\n"
           "  --steps N        optimizer updates (default: %d)\n"
           "  --layers N       (default: %d)\n"
           "  --width N        of each layer (default: %d)\n"
           "  --batch N        samples for each rank and step (default: %d)\n"
           "  --bucket-mib X   gradients in one allreduce (default: %g)\n"
           "  --no-overlap     reduce after the backward pass, not during it\n"
           "  --slow-rank R    this rank stalls before each step, as on a slow disk\n"
           "  --slow-ms N      for this long (default: %d)\n"
           "  --slow-every N   but only in every Nth step\n",
           program, defaults->steps, defaults->layers, defaults->width, defaults->batch,
           defaults->bucket_mib, defaults->slow_ms);
}

static bool read_real(double *out, double least, double most)
{
    char *end;
    *out = strtod(optarg, &end);
    return end != optarg && !*end && *out >= least && *out <= most;
}

static bool read_whole(int *out, int least, int most)
{
    double value;
    bool ok = read_real(&value, least, most) && value == floor(value);
    *out = ok ? (int)value : 0;
    return ok;
}

static bool take(struct settings *settings, int code, int ranks)
{
    switch (code) {
    case 's':
        return read_whole(&settings->steps, 1, 1000000000);
    case 'l':
        return read_whole(&settings->layers, 1, 1024);
    case 'w':
        return read_whole(&settings->width, 1, 32768);
    case 'b':
        return read_whole(&settings->batch, 1, 32768);
    case 'B':
        return read_real(&settings->bucket_mib, 0.001, 4096);
    case 'r':
        return read_whole(&settings->slow_rank, 0, ranks - 1);
    case 'm':
        return read_whole(&settings->slow_ms, 0, 3600000);
    case 'e':
        return read_whole(&settings->slow_every, 1, 1000000000);
    default:
        return settings->no_overlap = true;
    }
}

int settings_parse(struct settings *settings, int argc, char **argv, int ranks, bool speaks)
{
    static const struct option options[] = {
        {"steps", required_argument, NULL, 's'},
        {"layers", required_argument, NULL, 'l'},
        {"width", required_argument, NULL, 'w'},
        {"batch", required_argument, NULL, 'b'},
        {"bucket-mib", required_argument, NULL, 'B'},
        {"no-overlap", no_argument, NULL, 'n'},
        {"slow-rank", required_argument, NULL, 'r'},
        {"slow-ms", required_argument, NULL, 'm'},
        {"slow-every", required_argument, NULL, 'e'},
        {"help", no_argument, NULL, 'h'},
        {0},
    };
    const struct settings defaults = *settings;
    opterr = speaks;
    for (int code, index = 0; (code = getopt_long(argc, argv, "h", options, &index)) != -1;) {
        if (code == 'h' && speaks)
            print_help(argv[0], &defaults);
        if (code == 'h' || code == '?')
            return code == 'h' ? 0 : 2;
        if (!take(settings, code, ranks)) {
            if (speaks)
                fprintf(stderr, "%s: --%s cannot be '%s'\n", argv[0], options[index].name, optarg);
            return 2;
        }
    }
    if (optind < argc && speaks)
        fprintf(stderr, "%s: unexpected argument '%s'\n", argv[0], argv[optind]);
    return optind < argc ? 2 : -1;
}
