#include "aggregator/cli/selection.h"

#include <ctype.h>
#include <inttypes.h>
#include <string.h>

static bool take_number(const char **text, int64_t *number)
{
    char *end;
    if (!isdigit((unsigned char)**text))
        return false;
    *number = strtoll(*text, &end, 10);
    *text = end;
    return true;
}

static bool take_range(const char **text, int64_t *first, int64_t *last)
{
    if (!take_number(text, first))
        return false;
    *last = *first;
    if (**text == '-') {
        ++*text;
        if (!take_number(text, last))
            *last = INT64_MAX;
    }
    return *first <= *last;
}

bool gp_selection_parse_steps(const char *text, struct gp_cover_request *request,
                              struct gp_error *err)
{
    const char *rest = text;
    if (!text)
        return true;
    if (request->all)
        return gp_misuse(err, "give --all or --steps, not both");
    if (!take_range(&rest, &request->first_step, &request->last_step) || *rest)
        return gp_misuse(err, "--steps: '%s' is not a range of steps, such as 5-9, 5- or 5", text);
    return request->first_step || gp_misuse(err, "--steps: steps are counted from 1");
}

static bool choose_ranks(const struct gp_run *run, int64_t first, int64_t last, bool *chosen)
{
    bool any = false;
    GP_EACH (source, run->sources)
        if (source->rank >= first && source->rank <= last)
            any = chosen[source - run->sources.items] = true;
    return any;
}

bool gp_selection_parse_ranks(const char *text, const struct gp_run *run, bool *chosen,
                              struct gp_error *err)
{
    for (const char *rest = text;; rest++) {
        int64_t first, last;
        if (!take_range(&rest, &first, &last) || (*rest && *rest != ','))
            return gp_misuse(err, "--ranks: '%s' is not a list of ranks, such as 0,4-7", text);
        if (!choose_ranks(run, first, last, chosen))
            return gp_misuse(err, "--ranks: %s has no rank %" PRId64, run->path, first);
        if (!*rest)
            return true;
    }
}

static bool refuse_table(const char *text, const char *trouble, struct gp_error *err)
{
    char *list = NULL;
    for (enum gp_table_id id = 0; id < GP_TABLE_COUNT; id++)
        gp_extend(&list, "%s%s", id ? ", " : "", gp_report_borrow_table_name(id));
    gp_error_set(err, true, "--csv: '%s' %s; the tables are: %s", text, trouble, list);
    free(list);
    return false;
}

bool gp_selection_parse_table(const char *text, enum gp_table_id *id, struct gp_error *err)
{
    size_t endings = 0;
    if (!text)
        return true;
    for (enum gp_table_id each = 0; each < GP_TABLE_COUNT; each++) {
        const char *name = gp_report_borrow_table_name(each), *dot = strrchr(name, '.');
        if (strcmp(name, text) == 0) {
            *id = each;
            return true;
        }
        if (dot && strcmp(dot + 1, text) == 0) {
            *id = each;
            endings++;
        }
    }
    return endings == 1 ||
           refuse_table(text, endings ? "could be several tables" : "is not a table", err);
}
