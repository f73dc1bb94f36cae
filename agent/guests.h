/* The processes that an agent serves: every descendant whose tracer has called on it. */
#ifndef GP_AGENT_GUESTS_H
#define GP_AGENT_GUESTS_H

#include "agent/feed.h"
#include "agent/sender.h"
#include "agent/vault.h"

struct gp_guest {
    pid_t pid;
    int socket;               /* -1 once the process has closed it */
    struct gp_feed *feed;     /* from its greeting to its final status */
    struct gp_outbox *outbox; /* from its greeting until all is acknowledged */
    struct gp_ledger *ledger; /* likewise, if it is in the vault */
    int64_t ended_ns;         /* 0 while it runs */
};

/* The caller sets the first eight. */
struct gp_guests {
    int listener;
    const struct gp_job *job;
    struct gp_sender *sender;
    struct gp_spool *spool;
    const struct gp_vault *vault; /* may be NULL */
    struct gp_sampler *sampler;   /* likewise */
    gp_strings *notices;          /* gains what the user should be told */
    struct gp_schedule schedule;  /* the caller keeps its origin up to date */

    GP_ARRAY(struct gp_guest) all;
    struct gp_wall_watch wall;
    struct gp_clock_sample latest_clock; /* for a newcomer; all zeroes until there is one */
    bool sample_wanted;                  /* a guest has ended; the caller clears this */
};

/* Makes the socket that tracers call on. Returns it, or -1 with errno set. */
int gp_guests_listen(const char *name);

/* Takes on the guests that an earlier drainer has left in the vault. */
void gp_guests_inherit(struct gp_guests *guests);

/* Admits newcomers, drains every ring, and sees off those who are done. */
void gp_guests_serve(struct gp_guests *guests, bool program_ended);

void gp_guests_add_clock_sample(struct gp_guests *guests, const struct gp_clock_sample *sample);

/* How many are still running; and how many have yet to have their final status written. */
size_t gp_guests_count_running(const struct gp_guests *guests);
size_t gp_guests_count_open(const struct gp_guests *guests);

/* Sees every guest off, whatever is undelivered. */
void gp_guests_free(struct gp_guests *guests);

#endif
