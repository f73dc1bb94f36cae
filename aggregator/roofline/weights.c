/* Finds a roofline's kernels in a run. Nsight Compute spells C++ names in its own way, so names
 * that are not equal are compared without what differs: first with their template's arguments, and
 * then, if that leaves only one on each side, without. */
#include <ctype.h>
#include <math.h>

#include "aggregator/roofline/roofline.h"

enum likeness {
    WHOLE,
    WITH_ARGUMENTS,
    FUNCTION,
    LIKENESSES,
};

static bool is_word(char c)
{
    return isalnum((unsigned char)c) || c == '_';
}

static void add_word(gp_bytes *out, const char *word, size_t length)
{
    if (isdigit((unsigned char)*word))
        length = strspn(word, "0123456789");
    if (length == strlen("true") && strncmp(word, "true", length) == 0)
        GP_PUSH(*out) = '1';
    else if (length == strlen("false") && strncmp(word, "false", length) == 0)
        GP_PUSH(*out) = '0';
    else if (length != strlen("const") || strncmp(word, "const", length) != 0)
        gp_bytes_append(out, word, length);
}

/* Without its result, namespaces, parameters, casts and spaces. The caller frees it. */
static char *simplify(const char *name, enum likeness likeness)
{
    gp_bytes out = {0};
    int angles = 0, parentheses = 0;
    for (const char *at = name; likeness != WHOLE && *at;) {
        size_t length = 0;
        while (is_word(at[length]))
            length++;
        parentheses += (*at == '(') - (*at == ')');
        angles += *at == '<';
        bool kept = !parentheses && (!angles || likeness == WITH_ARGUMENTS);
        if (kept && length && !angles) /* all before the function's own name goes */
            out.count = 0;
        if (kept && length && strncmp(at + length, "::", 2) != 0)
            add_word(&out, at, length);
        else if (kept && !length && !strchr(" :)", *at))
            GP_PUSH(out) = (uint8_t)*at;
        angles -= *at == '>';
        at += GP_MAX(length, 1);
    }
    char *simple = out.count ? gp_format("%.*s", (int)out.count, out.items) : gp_format("%s", name);
    free(out.items);
    return simple;
}

struct match {
    size_t in_run, in_file;
    double time_ns;
};

static struct match *match_of(struct gp_map *matches, const char *name, enum likeness likeness)
{
    char *simple = simplify(name, likeness);
    struct match *match = gp_map_get(matches, simple, strlen(simple), sizeof *match);
    free(simple);
    return match;
}

static void weigh_by(struct gp_roofline *roofline, size_t file, const struct gp_table *kernels,
                     double all_ns, enum likeness likeness)
{
    struct gp_map matches = {0};
    for (size_t row = 0; row < kernels->row_count; row++) {
        struct match *match =
            match_of(&matches, gp_table_borrow_cell(kernels, row, "name")->text, likeness);
        match->in_run++;
        match->time_ns += gp_table_number(kernels, row, "time_ns");
    }
    GP_EACH (kernel, roofline->all)
        match_of(&matches, kernel->name, likeness)->in_file += kernel->file == file;
    GP_EACH (kernel, roofline->all) {
        const struct match *match = match_of(&matches, kernel->name, likeness);
        if (kernel->file == file && isnan(kernel->step_pct) && match->in_run == 1 &&
            match->in_file == 1)
            kernel->step_pct = gp_percent(match->time_ns, all_ns);
    }
    gp_map_clear(&matches);
}

void gp_roofline_weigh(struct gp_roofline *roofline, const struct gp_report *run)
{
    const struct gp_table *ranks = &run->tables[GP_TABLE_RANKS];
    double all_ns = 0;
    for (size_t row = 0; row < ranks->row_count; row++)
        if (gp_table_borrow_cell(ranks, row, "gpu.index")->known)
            all_ns += fmax(gp_table_number(ranks, row, "span_ns"), 0);
    for (size_t file = 0; file < roofline->files.count; file++)
        for (enum likeness likeness = 0; likeness < LIKENESSES; likeness++)
            weigh_by(roofline, file, &run->tables[GP_TABLE_KERNELS], all_ns, likeness);
    roofline->simulated = gp_table_number(&run->tables[GP_TABLE_RUN], 0, "simulated") > 0;
    GP_EACH (warning, run->warnings)
        gp_strings_add(&roofline->warnings, "In the run: %s", *warning);
}
