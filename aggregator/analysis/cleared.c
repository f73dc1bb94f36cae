/* Stalls that ended: collectives in which a member waited for long. */
#include "aggregator/analysis/analyses.h"
#include "proto/terms.h"

static const struct gp_column columns[] = {
    {"communicator", GP_UNIT_TEXT}, {"op", GP_UNIT_TEXT},          {"sequence", GP_UNIT_NUMBER},
    {"waited_ns", GP_UNIT_NS},      {"last_rank", GP_UNIT_NUMBER}, {0},
};

struct gp_table gp_cleared_tabulate(const struct gp_profile *profile)
{
    struct gp_table t = gp_table_new(columns);
    GP_EACH (stall, profile->ledger.cleared) {
        gp_table_add_row(&t);
        gp_table_set_text(&t, "communicator", stall->key.communicator->label);
        gp_table_set_text(&t, "op", gp_ops[stall->key.op].name);
        gp_table_set_integer(&t, "sequence", stall->key.sequence % GP_FIRST_OWN_SEQUENCE);
        gp_table_set_integer(&t, "waited_ns", stall->waited_ns);
        gp_table_set_integer(&t, "last_rank", stall->last_rank);
    }
    return t;
}
