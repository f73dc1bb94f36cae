/* What a wrapper owes the rest of the job once its program has ended.
 *
 * Slurm, and a container whose first process ends, kill all that a node's tasks leave behind. That
 * may be the aggregator, on which other nodes still depend. */
#ifndef GP_LAUNCH_PARTING_H
#define GP_LAUNCH_PARTING_H

#include "agent/drainer.h"
#include "launch/child.h"
#include "launch/launcher.h"

/* If this agent started the aggregator and would take it along, waits a while for it to end. A
 * signal ends the wait. */
void gp_parting_shelter(const struct gp_launcher *launcher, const char *run,
                        const struct gp_child *child);

/* If the aggregator is gone, with the pulse that it had before, moves the spools of this agent's
 * drainers into the run. False if there was none to move, or one is still where it was. */
bool gp_parting_rescue(const struct gp_launcher *launcher, const char *run,
                       const struct gp_drainer_settings *drainer, uint32_t handovers,
                       int64_t earlier_pulse);

/* Removes what a gpuprof that was killed had written towards this file of the folder. */
void gp_parting_remove_drafts(const char *folder, const char *name);

/* Runs `gpuprof ARGUMENT...` with its output on stderr, or nowhere, and kills it at the limit.
 * argv[0] is left for its path. True if it succeeded. */
bool gp_parting_run_gpuprof(char **argv, bool quietly, int64_t limit_ns);

#endif
