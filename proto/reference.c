#include "proto/reference.h"

#include "proto/clock.h"
#include "proto/folder.h"
#include "proto/hash.h"
#include "proto/key.h"

uint64_t gp_reference_name(void)
{
    char *boot = gp_folder_read("/proc/sys/kernel/random", "boot_id");
    uint64_t name = boot ? gp_hash_text((uint64_t)gp_clock_namespace_offset(), boot) : 0;
    free(boot);
    return name ? name : gp_key_random_id();
}

bool gp_reference_is_here(const char *run)
{
    uint64_t reference;
    struct gp_error absent;
    return gp_folder_open(run, &reference, &absent) && reference == gp_reference_name();
}
