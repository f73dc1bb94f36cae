/* Sentences on energy, memory and what is amiss with the machines. */
#include <math.h>

#include "aggregator/analysis/findings/findings.h"

enum {
    MAX_ALERTS_TOLD = 5
};

void gp_findings_tell_alerts(gp_strings *out, const struct gp_table *t)
{
    for (size_t row = 0; row < GP_MIN(t->row_count, MAX_ALERTS_TOLD); row++)
        gp_strings_add(out, "%s", gp_table_borrow_cell(t, row, "text")->text);
    if (t->row_count > MAX_ALERTS_TOLD)
        gp_strings_extend(out, " There are %zu such alerts in all.", t->row_count);
}

static void tell_energy(gp_strings *out, const struct gp_table *machine)
{
    double joules = gp_table_number(machine, 0, "energy_j"),
           per_step = gp_table_number(machine, 0, "energy_per_step_j"),
           throttled_pct = gp_table_number(machine, 0, "throttled_pct");
    if (isnan(joules))
        return;
    gp_strings_add(out, "The GPUs used %s J%s",
                   gp_text_real(isnan(per_step) ? joules : per_step).text,
                   isnan(per_step) ? "" : " a step");
    if (throttled_pct >= 1)
        gp_strings_extend(out, ", and were throttled for %.0f%% of the time", throttled_pct);
    gp_strings_extend(out, ".");
}

void gp_findings_tell_machine(gp_strings *out, const struct gp_table *tables)
{
    const struct gp_table *machine = &tables[GP_TABLE_MACHINE], *memory = &tables[GP_TABLE_MEMORY];
    const struct gp_cell *peak = gp_table_borrow_cell(machine, 0, "peak_memory_bytes");
    tell_energy(out, machine);
    if (!peak->known)
        return;
    bool tensors = strcmp(gp_table_borrow_cell(memory, 0, "basis")->text, "tensors") == 0;
    gp_strings_add(out, "A rank's %s peaked at %s%s.%s", tensors ? "tensors" : "device memory",
                   peak->at_least ? "no less than " : "", gp_text_size((double)peak->integer).text,
                   tensors ? "" : " " GP_MEMORY_CAVEAT);
}
