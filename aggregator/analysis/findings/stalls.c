/* Says who is stuck in what, and what those who never came are doing. */
#include <inttypes.h>

#include "aggregator/analysis/findings/findings.h"
#include "aggregator/analysis/stalls.h"
#include "aggregator/timeline/cursor.h"
#include "proto/terms.h"

enum {
    MAX_TOLD = 4, /* ranks that never came, or versions of a mismatch */
};

static const struct gp_column columns[] = {
    {"communicator", GP_UNIT_TEXT},  {"op", GP_UNIT_TEXT},
    {"sequence", GP_UNIT_NUMBER},    {"or_later", GP_UNIT_FLAG},
    {"bytes", GP_UNIT_BYTES},        {"waited_ns", GP_UNIT_NS},
    {"mismatched", GP_UNIT_FLAG},    {"waiting_ranks", GP_UNIT_TEXT},
    {"missing_ranks", GP_UNIT_TEXT}, {"silent_ranks", GP_UNIT_TEXT},
    {"text", GP_UNIT_TEXT},          {0},
};

static gp_numbers list_ranks(const struct gp_stall *stall, enum gp_part part)
{
    gp_numbers ranks = {0};
    GP_EACH (party, stall->parties)
        if (party->part == part)
            GP_PUSH(ranks) = party->source->rank;
    gp_numbers_sort(&ranks);
    size_t kept = 0;
    GP_EACH (rank, ranks)
        if (!kept || ranks.items[kept - 1] != *rank)
            ranks.items[kept++] = *rank;
    ranks.count = kept;
    return ranks;
}

/* Frees the ranks. False, with nothing said, if there are none. */
static bool tell_ranks(gp_strings *out, const char *before, gp_numbers ranks, const char *after)
{
    if (ranks.count) {
        char *text = gp_text_ranks(&ranks);
        gp_strings_extend(out, "%s%s%s", before, text, after);
        free(text);
    }
    free(ranks.items);
    return ranks.count;
}

static void tell_operation(gp_strings *out, const struct gp_stall *stall)
{
    gp_strings_extend(out, "%s %" PRId64 "%s on %s", gp_ops[stall->entry->op].name,
                      stall->entry->sequence, stall->or_later ? " or a later one" : "",
                      stall->communicator->label);
}

static void tell_last_record(gp_strings *out, const struct gp_source *source, int64_t now_ns)
{
    struct gp_source tail = *source;
    tail.batches.count = GP_MIN(tail.batches.count, GP_SOURCE_LAST_FRAMES);
    if (tail.batches.count)
        tail.batches.items += source->batches.count - tail.batches.count;
    struct gp_cursor *cursor = gp_cursor_new(&tail, NULL);
    const char *name = NULL;
    int64_t end_ns = INT64_MIN;
    for (struct gp_event event; gp_cursor_next(cursor, &event);)
        if (event.end_ns >= end_ns) {
            end_ns = event.end_ns;
            name =
                event.shape ? event.shape->name : gp_source_borrow_name(source, event.call->name);
        }
    gp_cursor_free(cursor, NULL);
    if (!name) {
        gp_strings_extend(out, "has no traced work");
        return;
    }
    gp_strings_extend(out, source->windowed ? "was last traced in " : "last ran ");
    gp_wording_quote(out, name);
    double ago_ns = (double)now_ns - (double)end_ns;
    gp_strings_extend(out, ", %s ago", gp_text_duration(GP_MAX(ago_ns, 0)).text);
}

static const struct gp_stall *find_other_wait(const struct gp_stalls *stalls,
                                              const struct gp_stall *not_this,
                                              const struct gp_source *source)
{
    GP_EACH (stall, stalls->all)
        GP_EACH (party, stall->parties)
            if (stall != not_this && party->source == source && party->part == GP_PART_WAITING)
                return stall;
    return NULL;
}

static void tell_doing(gp_strings *out, const struct gp_stalls *stalls,
                       const struct gp_stall *stall, const struct gp_party *party)
{
    const struct gp_source *source = party->source;
    const struct gp_stall *other = find_other_wait(stalls, stall, source);
    const char *inside = gp_source_borrow_name(source, source->whereabouts.inside);
    gp_strings_extend(out, " Rank %" PRId64, source->rank);
    if (source->host)
        gp_strings_extend(out, " (%s, pid %" PRId64 ")", source->host, source->pid);
    if (party->part == GP_PART_SILENT) {
        double ago_ns = (double)stalls->now_ns - (double)gp_source_correct(source, source->last_ns);
        gp_strings_extend(out, " was last heard from %s ago, and ", gp_text_duration(ago_ns).text);
        tell_last_record(out, source, stalls->now_ns);
    } else if (other) {
        gp_strings_extend(out, " itself waits in ");
        tell_operation(out, other);
    } else if (inside) {
        double for_ns = (double)(source->last_ns - source->whereabouts.inside_since_ns);
        gp_strings_extend(out, " has been inside %s for %s", inside, gp_text_duration(for_ns).text);
    } else {
        bool gone = source->ended && stalls->run->live;
        gp_strings_extend(out, !gone ? " " : source->exited ? " has exited; it " : " died; it ");
        tell_last_record(out, source, stalls->now_ns);
    }
    gp_strings_extend(out, ".");
}

static bool is_alike(const struct gp_line_entry *a, const struct gp_line_entry *b)
{
    return a && b && a->op == b->op && a->bytes == b->bytes;
}

static void tell_versions(gp_strings *out, const struct gp_stall *stall)
{
    const struct gp_line_entry *versions[MAX_TOLD];
    size_t count = 0;
    GP_EACH (party, stall->parties) {
        bool seen = !party->entry || count == MAX_TOLD;
        for (size_t i = 0; i < count; i++)
            seen |= is_alike(versions[i], party->entry);
        if (!seen)
            versions[count++] = party->entry;
    }
    for (size_t i = 0; i < count; i++) {
        gp_numbers ranks = {0};
        GP_EACH (party, stall->parties)
            if (is_alike(versions[i], party->entry))
                GP_PUSH(ranks) = party->source->rank;
        tell_ranks(out, i ? "; " : " The ranks disagree: ", ranks, " called ");
        gp_strings_extend(out, "%s", gp_ops[versions[i]->op].name);
        if (versions[i]->bytes > 0)
            gp_strings_extend(out, " of %" PRId64 " bytes", versions[i]->bytes);
    }
    gp_strings_extend(out, ".");
}

static void tell(gp_strings *out, const struct gp_stalls *stalls, const struct gp_stall *stall)
{
    const struct gp_communicator *c = stall->communicator;
    gp_strings_add(out, stalls->run->live ? "Stalled for %s in " : "Stuck at the end, for %s, in ",
                   gp_text_duration((double)stall->waited_ns).text);
    tell_operation(out, stall);
    tell_ranks(out, ": ", list_ranks(stall, GP_PART_WAITING), " waiting");
    bool explained = tell_ranks(out, "; ", list_ranks(stall, GP_PART_MISSING), " never came");
    explained |= tell_ranks(out, "; ", list_ranks(stall, GP_PART_SILENT), " silent");
    gp_strings_extend(out, ".");
    if (stall->mismatched)
        tell_versions(out, stall);
    if (c->present < c->size)
        gp_strings_extend(out, " The run lacks %" PRIu32 " of its members.", c->size - c->present);
    else if (!explained && !stall->mismatched)
        gp_strings_extend(out, " All have called it: the network or earlier work may hold it up, "
                               "or ranks may use two communicators in different orders.");
    const struct gp_source *told[MAX_TOLD];
    size_t count = 0;
    GP_EACH (party, stall->parties) {
        bool due = party->part == GP_PART_MISSING || party->part == GP_PART_SILENT;
        for (size_t i = 0; i < count; i++)
            due &= told[i] != party->source;
        if (due && count < MAX_TOLD) {
            told[count++] = party->source;
            tell_doing(out, stalls, stall, party);
        }
    }
}

static void set_ranks(struct gp_table *t, const char *key, gp_numbers ranks)
{
    gp_table_set_ranks(t, key, &ranks);
    free(ranks.items);
}

struct gp_table gp_stalls_tabulate(const struct gp_stalls *stalls)
{
    struct gp_table t = gp_table_new(columns);
    gp_strings texts = {0};
    GP_EACH (stall, stalls->all) {
        tell(&texts, stalls, stall);
        gp_table_add_row(&t);
        gp_table_set_text(&t, "communicator", stall->communicator->label);
        gp_table_set_text(&t, "op", gp_ops[stall->entry->op].name);
        gp_table_set_integer(&t, "sequence", stall->entry->sequence);
        gp_table_set_integer(&t, "or_later", stall->or_later);
        if (stall->entry->bytes >= 0)
            gp_table_set_integer(&t, "bytes", stall->entry->bytes);
        gp_table_set_integer(&t, "waited_ns", stall->waited_ns);
        gp_table_set_integer(&t, "mismatched", stall->mismatched);
        set_ranks(&t, "waiting_ranks", list_ranks(stall, GP_PART_WAITING));
        set_ranks(&t, "missing_ranks", list_ranks(stall, GP_PART_MISSING));
        set_ranks(&t, "silent_ranks", list_ranks(stall, GP_PART_SILENT));
        gp_table_set_text(&t, "text", texts.items[texts.count - 1]);
    }
    gp_strings_free(&texts);
    return t;
}

void gp_findings_tell_stuck(gp_strings *out, const struct gp_table *t)
{
    for (size_t row = 0; row < GP_MIN(t->row_count, MAX_TOLD); row++)
        gp_strings_add(out, "%s", gp_table_borrow_cell(t, row, "text")->text);
    if (t->row_count > MAX_TOLD)
        gp_strings_extend(out, " There are %zu stalls in all; --json lists them.", t->row_count);
}

void gp_findings_tell_cleared(gp_strings *out, const struct gp_table *t)
{
    size_t longest = 0;
    for (size_t row = 0; row < t->row_count; row++)
        if (gp_table_number(t, row, "waited_ns") > gp_table_number(t, longest, "waited_ns"))
            longest = row;
    if (!t->row_count)
        return;
    if (t->row_count > 1)
        gp_strings_add(out, "%zu stalls cleared. In the longest,", t->row_count);
    else
        gp_strings_add(out, "A stall cleared:");
    gp_strings_extend(out, " ranks waited up to %s for rank %.0f in %s %.0f on %s.",
                      gp_text_duration(gp_table_number(t, longest, "waited_ns")).text,
                      gp_table_number(t, longest, "last_rank"),
                      gp_table_borrow_cell(t, longest, "op")->text,
                      gp_table_number(t, longest, "sequence"),
                      gp_table_borrow_cell(t, longest, "communicator")->text);
}
