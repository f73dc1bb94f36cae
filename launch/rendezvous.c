#include "launch/rendezvous.h"

#include <errno.h>
#include <fcntl.h>
#include <spawn.h>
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
#define REVIVAL_WAIT_NS GP_SECOND /* for the last one to start */

enum {
    MAX_REVIVALS = 10
};

enum verdict {
    WAIT,
    FOUND,
    TAKEN,
    FAILED,
};

static bool is_run(const char *folder)
{
    return gp_folder_has(folder, GP_FOLDER_CLAIM) || gp_folder_has(folder, GP_FOLDER_MANIFEST);
}

/* A folder with other things in it, such as ".", is where the user wants runs put. */
static char *choose_base(const struct gp_rendezvous *rendezvous)
{
    const char *name = rendezvous->launcher.name;
    char *base = gp_format("%s", rendezvous->output ? rendezvous->output : name);
    for (size_t length = strlen(base); length > 1 && base[length - 1] == '/';)
        base[--length] = '\0';
    if (gp_folder_is_empty(base) || is_run(base) || !rendezvous->output)
        return base;
    char *inside = gp_format("%s/%s", base, name);
    free(base);
    return inside;
}

static bool open_lobby(const struct gp_launcher *launcher, const char *folder, struct gp_error *err)
{
    if (!gp_lobby_open(folder, err))
        return false;
    char *restarter = gp_format("%d", launcher->restarter);
    gp_lobby_write(folder, GP_LOBBY_HOST, launcher->agent);
    if (launcher->restarter)
        gp_lobby_write(folder, GP_LOBBY_RESTARTER, restarter);
    free(restarter);
    return true;
}

static bool start_aggregator(struct gp_rendezvous *rendezvous, const char *folder,
                             struct gp_error *err)
{
    bool one_host = rendezvous->launcher.one_host;
    char *program = gp_file_beside_program("gpuprof");
    char *log = gp_format("%s/" GP_FOLDER_LOG, folder);
    char *argv[9] = {program, "collect", "--claimed", "-o", (char *)folder}, **more = argv + 5;
    if (one_host)
        *more++ = "--local";
    if (rendezvous->metrics) {
        *more++ = "--metrics";
        *more = (char *)rendezvous->metrics;
    }
    posix_spawn_file_actions_t actions;
    posix_spawnattr_t attributes;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_addopen(&actions, STDERR_FILENO, log, O_WRONLY | O_CREAT | O_APPEND,
                                     0666);
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSID);
    int failure = posix_spawn(&rendezvous->started, program, &actions, &attributes, argv, environ);
    if (failure)
        gp_fail(err, "cannot start %s: %s", program, strerror(failure));
    posix_spawnattr_destroy(&attributes);
    posix_spawn_file_actions_destroy(&actions);
    free(log);
    free(program);
    return !failure;
}

static enum verdict read_contact(struct gp_rendezvous *rendezvous, const char *folder,
                                 struct gp_search *result, struct gp_error *err)
{
    /* The aggregator writes its contact before the manifest, and removes it when it leaves. */
    bool begun = gp_folder_has(folder, GP_FOLDER_MANIFEST);
    char *text = gp_folder_read(folder, GP_FOLDER_CONTACT);
    if (!text) {
        char *log = gp_folder_read(folder, GP_FOLDER_LOG);
        bool failed = !begun && log && strchr(log, '\n');
        if (failed)
            gp_fail(err, "the aggregator did not start: %.*s", (int)strcspn(log, "\n"), log);
        free(log);
        return failed ? FAILED : begun ? TAKEN : WAIT;
    }
    rendezvous->contact_hash = gp_hash_text(0, text);
    char *key = gp_format("%s/" GP_FOLDER_KEY, folder), *rest = text;
    bool ok = gp_key_load(key, &result->contact.key, err);
    for (char *line; ok && (line = strsep(&rest, "\n"));)
        if (*line)
            gp_strings_add(&result->contact.addresses, "%s", line);
    free(key);
    free(text);
    return ok ? FOUND : FAILED;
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
    if (!open_lobby(&rendezvous->launcher, folder, err) ||
        !start_aggregator(rendezvous, folder, err))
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
    gp_strings_add(&result->contact.addresses, "%s", rendezvous->aggregator);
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
    return !aggregator || gp_wire_check_address(aggregator, err) || gp_wrap(err, "--aggregator");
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

static void revive(struct gp_rendezvous *rendezvous, const char *run, struct gp_search *result)
{
    if (rendezvous->revivals >= MAX_REVIVALS ||
        gp_clock_now() - rendezvous->revived_ns < REVIVAL_WAIT_NS || !gp_lobby_is_abandoned(run))
        return;
    char *host = gp_lobby_read(run, GP_LOBBY_HOST);
    struct gp_error err;
    if (host && strcmp(host, rendezvous->launcher.agent) == 0) {
        rendezvous->revivals++;
        rendezvous->revived_ns = gp_clock_now();
        gp_strings_add(&result->notices, "the aggregator has died; %s",
                       start_aggregator(rendezvous, run, &err) ? "starting another" : err.text);
    }
    free(host);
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
