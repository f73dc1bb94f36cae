#include "agent/versions.h"

#include <ctype.h>

#include "proto/array.h"

const char *gp_version_borrow_name(uint32_t component)
{
    static const char *const names[] = {
        [GP_COMPONENT_DRIVER] = "CUDA driver version",
        [GP_COMPONENT_CUPTI] = "CUPTI version",
        [GP_COMPONENT_NCCL] = "NCCL version",
        [GP_COMPONENT_MPI] = "MPI version",
    };
    return component < GP_COUNT(names) ? names[component] : NULL;
}

/* Before 13.0, CUPTI numbered its interfaces, and not its releases. */
static char *spell_cupti(int number)
{
    static const char *const releases[] = {
        [20] = "12.2", [21] = "12.3", [22] = "12.4", [23] = "12.5",
        [24] = "12.6", [26] = "12.8", [27] = "12.9", [28] = "12.9 Update 1",
    };
    int major = number / 10000, minor = number / 100 % 100, update = number % 100;
    if (major > 0)
        return update ? gp_format("%d.%d Update %d", major, minor, update)
                      : gp_format("%d.%d", major, minor);
    if ((size_t)number < GP_COUNT(releases) && releases[number])
        return gp_format("%s", releases[number]);
    return gp_format("interface %d", number);
}

/* The name and number, from "Open MPI v4.1.4, package: ..." or "MPICH Version: 4.0.2". */
static char *spell_mpi(const struct gp_ring_version *version)
{
    char *line = gp_format("%.*s", (int)sizeof version->text, version->text), *rest = NULL;
    char *spelled = gp_alloc(sizeof version->text + 1, 1), *end = spelled;
    line[strcspn(line, ",\n")] = '\0';
    for (char *word = strtok_r(line, " \t", &rest); word; word = strtok_r(NULL, " \t", &rest)) {
        if (strcmp(word, "Version:") == 0)
            continue;
        end = stpcpy(end, end == spelled ? "" : " ");
        end = stpcpy(end, word + (*word == 'v' && isdigit((unsigned char)word[1])));
    }
    free(line);
    return spelled;
}

char *gp_version_spell(enum gp_component component, const struct gp_ring_version *version)
{
    int number = (int)version->number;
    int unit = number < 10000 ? 1000 : 10000; /* NCCL's minor number had one digit before 2.9 */
    switch (component) {
    case GP_COMPONENT_DRIVER:
        return gp_format("%d.%d", number / 1000, number % 1000 / 10);
    case GP_COMPONENT_CUPTI:
        return spell_cupti(number);
    case GP_COMPONENT_NCCL:
        return gp_format("%d.%d.%d", number / unit, number % unit / 100, number % 100);
    default:
        return spell_mpi(version);
    }
}
