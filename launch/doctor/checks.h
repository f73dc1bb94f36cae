/* The doctor's checks. Each adds to the findings, and leaves nothing behind. */
#ifndef GP_DOCTOR_CHECKS_H
#define GP_DOCTOR_CHECKS_H

#include "launch/doctor/findings.h"
#include "proto/connection.h"

/* machine.c. The first gives the nearest folder at or above a path that exists and is no run, since
 * an agent makes the rest. The caller frees it. */
char *gp_check_nearest_folder(const char *path);
void gp_check_program(gp_bytes *findings, char *const *argv);
void gp_check_spool(gp_bytes *findings, const char *folder);
void gp_check_variables(gp_bytes *findings);
void gp_check_clock_source(gp_bytes *findings);

/* trial.c: loads the tracer into a child, as into a job, and hears what it says. */
void gp_check_tracer(gp_bytes *findings, int64_t ring_bytes);

/* libraries.c: these load other people's code, and so are for that child. The first has the driver
 * start the tracer, and says whether there is a GPU. */
bool gp_check_driver(gp_bytes *findings);
void gp_check_cupti(gp_bytes *findings);
void gp_check_sensors(gp_bytes *findings);
void gp_check_nccl(gp_bytes *findings);
void gp_check_mpi(gp_bytes *findings);

/* network.c: takes over the contact. The aggregator does not count the doctor as an agent. */
void gp_check_aggregator(gp_bytes *findings, struct gp_contact contact);

#endif
