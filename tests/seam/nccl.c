/* A stand-in for NCCL's start: it has a version, and opens the plugin from its own code. */
#include <stddef.h>
#include <stdint.h>

typedef int init_v5(void **context, uint64_t id, int *mask, const char *name, int nodes, int size,
                    int rank, void *logger);

int ncclGetVersion(int *version)
{
    *version = 22809;
    return 0;
}

int seam_open(init_v5 *init)
{
    static int mask;
    void *context = NULL;
    return init(&context, 1, &mask, NULL, 1, 1, 0, NULL) == 0 && context;
}
