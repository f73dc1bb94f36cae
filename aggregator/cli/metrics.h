/* Serves a run's Prometheus metrics from a process of its own, so that no client, and no fault in
 * the analysis, can hold up or end the aggregator. */
#ifndef GP_CLI_METRICS_H
#define GP_CLI_METRICS_H

#include <sys/types.h>

/* Call it before any thread starts. Returns 0 if the server could not be started; either way the
 * caller owns a notice for the user. The server ends with this process. */
pid_t gp_metrics_start(const char *folder, const char *address, char **notice);
void gp_metrics_stop(pid_t server); /* accepts 0 */

#endif
