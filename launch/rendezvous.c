#include "launch/rendezvous.h"

#include <errno.h>
#include <stdio.h>
#include <unistd.h>

#include "launch/claim.h"
#include "proto/file.h"
#include "proto/folder.h"
#include "proto/hash.h"
#include "proto/lobby.h"
#include "proto/port.h"
#include "proto/reference.h"

/* A claim is made and then written. One that stays empty was left by a crash or a full disk. */
#define EMPTY_CLAIM_WAIT_NS (3 * GP_SECOND)
#define SHARE_WAIT_NS (10 * GP_SECOND)
#define OPTIONAL_SHARE_WAIT_NS (1500 * GP_MS) /* the first does not wait long for latecomers */
#define REVIVAL_WAIT_NS GP_SECOND             /* for the last one to start */
#define STAND_IN_WAIT_NS (4 * GP_SECOND)
#define UNBROKEN_NS (2 * GP_SECOND) /* between two searches of one silence */

enum {
    MAX_REVIVALS = 10
};

enum verdict {
    WAIT,
    FOUND,
    TAKEN,
    FAILED,
};

/* A folder with other things in it, such as ".", is where the user wants runs put. */
static char *choose_base(const struct gp_rendezvous *rendezvous)
{
    const char *name = rendezvous->launcher.name;
    char *base = gp_format("%s", rendezvous->output ? rendezvous->output : name);
    for (size_t length = strlen(base); length > 1 && base[length - 1] == '/';)
        base[--length] = '\0';
    if (gp_folder_is_empty(base) || gp_folder_is_run(base) || !rendezvous->output)
        return base;
    char *inside = gp_format("%s/%s", base, name);
    free(base);
    return inside;
}

static bool open_lobby(const struct gp_rendezvous *rendezvous, const char *folder,
                       struct gp_error *err)
{
    const struct gp_launcher *launcher = &rendezvous->launcher;
    if (!gp_lobby_open(folder, err))
        return false;
    char *restarter = gp_format("%d", launcher->restarter);
    if (launcher->restarter)
        gp_lobby_write(folder, GP_LOBBY_RESTARTER, restarter);
    free(restarter);
    gp_shares_publish(folder, launcher, rendezvous->aggregators);
    return true;
}

static bool start_aggregator(struct gp_rendezvous *rendezvous, const char *folder,
                             struct gp_error *err)
{
    rendezvous->revived_ns = gp_clock_now();
    return gp_shares_start(folder, &rendezvous->launcher, rendezvous->share.number,
                           rendezvous->metrics, &rendezvous->started, err);
}

/* It is asked on the host where that would run, so the lock is sure to be seen. */
static bool lacks_aggregator(const struct gp_rendezvous *rendezvous, const char *folder)
{
    int fd;
    if (!rendezvous->share.number)
        return gp_lobby_is_abandoned(folder);
    if (!gp_lobby_hold_share(folder, rendezvous->share.number, &fd) || fd < 0)
        return false;
    close(fd);
    return true;
}

static enum verdict read_contact(struct gp_rendezvous *rendezvous, const char *folder,
                                 struct gp_search *result, struct gp_error *err)
{
    /* The aggregator writes its contact before the manifest, and removes it when it leaves. */
    bool begun = gp_folder_has(folder, GP_FOLDER_MANIFEST);
    char *text = gp_lobby_read_contact(folder, rendezvous->share.number);
    if (!text) {
        char *log = gp_folder_read(folder, GP_FOLDER_LOG);
        bool failed = !begun && log && strchr(log, '\n');
        if (failed)
            gp_fail(err, "the aggregator did not start: %.*s", (int)strcspn(log, "\n"), log);
        free(log);
        return failed ? FAILED : begun ? TAKEN : WAIT;
    }
    rendezvous->contact_hash = gp_hash_text(0, text);
    char *key = gp_format("%s/" GP_FOLDER_KEY, folder);
    bool ok = gp_key_load(key, &result->contact.key, err);
    if (ok)
        result->contact.addresses = gp_strings_split(text, "\n");
    free(key);
    free(text);
    return ok ? FOUND : FAILED;
}

/* The run's first aggregator is found. If its own does not come, the agent stays with that. */
static enum verdict turn_to_share(struct gp_rendezvous *rendezvous, const char *folder,
                                  struct gp_search *result, struct gp_error *err)
{
    struct gp_share share = gp_shares_find(folder, &rendezvous->launcher);
    char *contact = gp_lobby_read_contact(folder, share.number);
    bool is_first_look = !rendezvous->share_awaited_ns, has_come = contact;
    free(contact);
    if (is_first_look)
        rendezvous->share_awaited_ns = gp_clock_now();
    int64_t wait_ns = share.optional && !share.starts_it ? OPTIONAL_SHARE_WAIT_NS : SHARE_WAIT_NS;
    if (!share.number || (!has_come && gp_clock_now() - rendezvous->share_awaited_ns > wait_ns))
        return FOUND;
    gp_strings_free(&result->contact.addresses);
    rendezvous->share = share;
    if (is_first_look && share.starts_it && (!has_come || lacks_aggregator(rendezvous, folder)) &&
        !start_aggregator(rendezvous, folder, err))
        gp_strings_add(&result->notices, "%s", err->text);
    if (has_come && read_contact(rendezvous, folder, result, err) == FOUND)
        return FOUND;
    rendezvous->share = (struct gp_share){0};
    return WAIT;
}

static enum verdict try_to_claim(struct gp_rendezvous *rendezvous, const char *folder,
                                 struct gp_search *result, struct gp_error *err)
{
    bool won = false;
    bool existed = access(folder, F_OK) == 0;
    if (!gp_file_make_folder(folder, err) ||
        !gp_folder_claim(folder, rendezvous->claim, &won, err)) {
        if (!existed)
            rmdir(folder);
        return FAILED;
    }
    if (!won)
        return WAIT;
    snprintf(rendezvous->claimed, sizeof rendezvous->claimed, "%s", folder);
    if (!open_lobby(rendezvous, folder, err) || !start_aggregator(rendezvous, folder, err))
        return FAILED;
    if (rendezvous->passed_over)
        gp_strings_add(&result->notices, "recording to %s, since %s is taken", folder,
                       rendezvous->base);
    else
        gp_strings_add(&result->notices, "recording to %s", folder);
    return WAIT;
}

static bool has_waited(struct gp_rendezvous *rendezvous, int64_t limit_ns)
{
    if (!rendezvous->waiting_since_ns)
        rendezvous->waiting_since_ns = gp_clock_now();
    return gp_clock_now() - rendezvous->waiting_since_ns >= limit_ns;
}

/* Passes over a folder whose aggregator was killed, and whose contact is stale. */
static enum verdict join_if_alive(struct gp_rendezvous *rendezvous, const char *folder, bool here,
                                  struct gp_search *result, struct gp_error *err)
{
    int64_t pulse = gp_lobby_pulse(folder);
    if (!gp_lobby_is_abandoned(folder) || (rendezvous->pulse && pulse != rendezvous->pulse))
        return read_contact(rendezvous, folder, result, err);
    rendezvous->pulse = pulse;
    return here || has_waited(rendezvous, GP_LOBBY_PULSE_WAIT_NS) ? TAKEN : WAIT;
}

/* The claim may be that of an earlier job with the same id: one that the same tasks ran before
 * this one, or one whose aggregator was killed. */
static enum verdict join(struct gp_rendezvous *rendezvous, const char *folder,
                         struct gp_search *result, struct gp_error *err)
{
    const struct gp_launcher *launcher = &rendezvous->launcher;
    if (*launcher->seat && gp_lobby_has(folder, launcher->seat))
        return TAKEN;
    return launcher->recurs ? join_if_alive(rendezvous, folder, launcher->one_host, result, err)
                            : read_contact(rendezvous, folder, result, err);
}

static enum verdict examine(struct gp_rendezvous *rendezvous, const char *folder,
                            struct gp_search *result, struct gp_error *err)
{
    /* Listing the folder also makes NFS look again for files that it has found missing. */
    if (gp_folder_is_empty(folder))
        return try_to_claim(rendezvous, folder, result, err);
    char *claim = gp_folder_read(folder, GP_FOLDER_CLAIM);
    enum verdict verdict = TAKEN;
    if (claim && !*claim)
        verdict = has_waited(rendezvous, EMPTY_CLAIM_WAIT_NS) ? TAKEN : WAIT;
    else if (claim && strcmp(claim, GP_FOLDER_ANY_JOB) == 0)
        verdict = join_if_alive(rendezvous, folder, gp_reference_is_here(folder), result, err);
    else if (claim && gp_claim_matches(rendezvous->claim, claim))
        verdict = join(rendezvous, folder, result, err);
    free(claim);
    return verdict;
}

static enum verdict search_folders(struct gp_rendezvous *rendezvous, struct gp_search *result,
                                   struct gp_error *err)
{
    if (!rendezvous->base) {
        rendezvous->base = choose_base(rendezvous);
        rendezvous->claim = gp_claim_make(&rendezvous->launcher);
    }
    for (;; rendezvous->passed_over++, rendezvous->waiting_since_ns = rendezvous->pulse = 0) {
        char *folder = rendezvous->passed_over
                           ? gp_format("%s-%u", rendezvous->base, rendezvous->passed_over + 1)
                           : gp_format("%s", rendezvous->base);
        enum verdict verdict = examine(rendezvous, folder, result, err);
        if (verdict == FOUND)
            verdict = turn_to_share(rendezvous, folder, result, err);
        if (verdict == FOUND)
            result->run = folder;
        else
            free(folder);
        if (verdict != TAKEN)
            return verdict;
    }
}

static enum verdict take_named(struct gp_rendezvous *rendezvous, struct gp_search *result,
                               struct gp_error *err)
{
    if (rendezvous->awaits_key && access(rendezvous->key, F_OK) != 0 && errno == ENOENT) {
        if (!rendezvous->waiting_since_ns && rendezvous->launcher.first)
            gp_strings_add(&result->notices,
                           "there is no key %s yet; records are kept until there is",
                           rendezvous->key);
        rendezvous->waiting_since_ns = gp_clock_now();
        return WAIT;
    }
    if (!gp_key_load(rendezvous->key, &result->contact.key, err))
        return FAILED;
    const struct gp_launcher *launcher = &rendezvous->launcher;
    gp_strings all = gp_strings_split(rendezvous->aggregator, ",");
    size_t own = (size_t)GP_MAX(launcher->index, 0) * all.count / GP_MAX(launcher->agents, 1);
    gp_strings_add(&result->contact.addresses, "%s", all.items[own % all.count]);
    gp_strings_free(&all);
    return FOUND;
}

bool gp_rendezvous_check(const struct gp_rendezvous *rendezvous, struct gp_error *err)
{
    const char *aggregator = rendezvous->aggregator;
    if (!gp_key_check_path(rendezvous->key, err))
        return false;
    if (!aggregator != !rendezvous->key)
        return gp_misuse(err, "--aggregator and --key go together");
    if (aggregator && rendezvous->output)
        return gp_misuse(err, "with --aggregator, give -o to `gpuprof collect` instead");
    if (aggregator && rendezvous->metrics)
        return gp_misuse(err, "with --aggregator, give --metrics to `gpuprof collect` instead");
    if (rendezvous->metrics && !gp_port_check(rendezvous->metrics, err))
        return gp_wrap(err, "--metrics");
    if (aggregator && rendezvous->aggregators)
        return gp_misuse(err, "with --aggregator, start each by hand and list them all there");
    gp_strings all = gp_strings_split(aggregator, ",");
    bool ok = !aggregator || all.count || gp_wire_check_address(aggregator, err);
    GP_EACH (address, all)
        ok = ok && gp_wire_check_address(*address, err);
    gp_strings_free(&all);
    return ok || gp_wrap(err, "--aggregator");
}

void gp_rendezvous_search(void *state, struct gp_search *result)
{
    struct gp_rendezvous *rendezvous = state;
    struct gp_error *err = &rendezvous->failure;
    enum verdict verdict = rendezvous->aggregator ? take_named(rendezvous, result, err)
                                                  : search_folders(rendezvous, result, err);
    result->over = verdict != WAIT;
    if (verdict == FAILED)
        gp_strings_add(&result->notices, "%s; records will go to a local spool", err->text);
    if (result->over) {
        free(rendezvous->base);
        free(rendezvous->claim);
        rendezvous->base = rendezvous->claim = NULL;
    }
}

/* The agent that started a further aggregator may have left. Then any other of its share steps in,
 * once it has long had no answer; of several successors, the share's lock lets one stay. */
static bool is_to_revive(struct gp_rendezvous *rendezvous, const char *run)
{
    int64_t now_ns = gp_clock_now();
    if (now_ns - rendezvous->asked_ns > UNBROKEN_NS)
        rendezvous->ignored_since_ns = now_ns;
    rendezvous->asked_ns = now_ns;
    return gp_shares_find_hosted(run, &rendezvous->launcher) == rendezvous->share.number ||
           (rendezvous->share.number && now_ns - rendezvous->ignored_since_ns > STAND_IN_WAIT_NS);
}

static void revive(struct gp_rendezvous *rendezvous, const char *run, struct gp_search *result)
{
    struct gp_error err;
    if (!is_to_revive(rendezvous, run) || rendezvous->revivals >= MAX_REVIVALS ||
        gp_clock_now() - rendezvous->revived_ns < REVIVAL_WAIT_NS ||
        !lacks_aggregator(rendezvous, run))
        return;
    rendezvous->revivals++;
    gp_strings_add(&result->notices, "the aggregator has died; %s",
                   start_aggregator(rendezvous, run, &err) ? "starting another" : err.text);
}

void gp_rendezvous_search_again(void *state, const char *run, struct gp_search *result)
{
    struct gp_rendezvous *rendezvous = state;
    struct gp_error ignored;
    uint64_t before = rendezvous->contact_hash;
    revive(rendezvous, run, result);
    if (read_contact(rendezvous, run, result, &ignored) != FOUND)
        rendezvous->contact_hash = before;
    if (rendezvous->contact_hash == before)
        gp_strings_free(&result->contact.addresses);
}
