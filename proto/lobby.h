/* Notes that a job's agents leave for each other and for the aggregator, in a folder of the run
 * that lasts as long as the aggregator. Only a run that an agent has claimed, or that has
 * several aggregators, has one. */
#ifndef GP_PROTO_LOBBY_H
#define GP_PROTO_LOBBY_H

#include "proto/array.h"
#include "proto/clock.h"

#define GP_LOBBY "lobby"

#define GP_LOBBY_RESTARTER                                                                         \
    "restarter" /* a pid, on the first aggregator's host: it may restart the agents */
#define GP_LOBBY_RESTART "restart" /* a program has failed, so new agents may come */

GP_NODISCARD bool gp_lobby_open(const char *run, struct gp_error *err);

/* Removes the lobby, and all else that shows an aggregator to be at work. */
void gp_lobby_close(const char *run);

/* Does nothing once the lobby is closed. */
void gp_lobby_write(const char *run, const char *name, const char *text);
void gp_lobby_remove(const char *run, const char *name);

/* NULL if there is no such note. The caller frees the text. */
char *gp_lobby_read(const char *run, const char *name);
bool gp_lobby_has(const char *run, const char *name);

/* The names of the notes that begin so. The caller frees them. */
gp_strings gp_lobby_list(const char *run, const char *prefix);

/* The addresses of a share's aggregator, one a line. Those of share 0, the first, are the run's own
 * contact. The second gives NULL if there are none; the caller frees the text. */
GP_NODISCARD bool gp_lobby_write_contact(const char *run, int64_t share,
                                         const gp_strings *addresses, struct gp_error *err);
char *gp_lobby_read_contact(const char *run, int64_t share);

/* Takes a further share, for as long as *fd stays open; it is -1 where there are no locks. False if
 * another has the share. */
GP_NODISCARD bool gp_lobby_hold_share(const char *run, int64_t share, int *fd);

/* The aggregator shows that it is alive, since a lock need not reach other hosts. Readers compare
 * two pulses: they differ within a second or so, and are 0 once the run is closed. */
void gp_lobby_beat(const char *run);
int64_t gp_lobby_pulse(const char *run);
#define GP_LOBBY_PULSE_WAIT_NS (3 * GP_SECOND) /* one that stays the same so long has stopped */

/* The run is not closed, yet nobody holds its lock. On the aggregator's host, that is proof of its
 * death. */
bool gp_lobby_is_abandoned(const char *run);

#endif
