#include "launch/rendezvous.h"

#include <fcntl.h>
#include <spawn.h>
#include <unistd.h>

#include "launch/claim.h"
#include "proto/file.h"
#include "proto/folder.h"

/* A claim is made and then written. One that stays empty was left by a crash or a full disk. */
#define EMPTY_CLAIM_WAIT_NS (3 * GP_SECOND)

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

static bool start_aggregator(const char *folder, bool one_host, struct gp_error *err)
{
    char *program = gp_file_beside_program("gpuprof");
    char *log = gp_format("%s/" GP_FOLDER_LOG, folder);
    char *argv[] = {
        program, "collect", "--claimed", "-o", (char *)folder, one_host ? "--local" : NULL, NULL};
    posix_spawn_file_actions_t actions;
    posix_spawnattr_t attributes;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_addopen(&actions, STDERR_FILENO, log, O_WRONLY | O_CREAT | O_APPEND,
                                     0666);
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSID);
    int failure = posix_spawn(&(pid_t){0}, program, &actions, &attributes, argv, environ);
    if (failure)
        gp_fail(err, "cannot start %s: %s", program, strerror(failure));
    posix_spawnattr_destroy(&attributes);
    posix_spawn_file_actions_destroy(&actions);
    free(log);
    free(program);
    return !failure;
}

static enum verdict read_contact(const char *folder, struct gp_search *result, struct gp_error *err)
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
    char *key = gp_format("%s/" GP_FOLDER_KEY, folder), *rest = text;
    bool ok = gp_key_load(key, &result->contact.key, err);
    for (char *line; ok && (line = strsep(&rest, "\n"));)
        if (*line)
            gp_strings_add(&result->contact.addresses, "%s", line);
    free(key);
    free(text);
    return ok ? FOUND : FAILED;
}

static enum verdict try_to_claim(const struct gp_rendezvous *rendezvous, const char *folder,
                                 struct gp_search *result, struct gp_error *err)
{
    bool won = false;
    if (!gp_file_make_folder(folder, err) ||
        !gp_folder_claim(folder, rendezvous->claim, &won, err) ||
        (won && !start_aggregator(folder, rendezvous->launcher.one_host, err)))
        return FAILED;
    if (won && rendezvous->passed_over)
        gp_strings_add(&result->notices, "recording to %s, since %s is taken", folder,
                       rendezvous->base);
    else if (won)
        gp_strings_add(&result->notices, "recording to %s", folder);
    return WAIT;
}

static enum verdict examine(struct gp_rendezvous *rendezvous, const char *folder,
                            struct gp_search *result, struct gp_error *err)
{
    /* Listing the folder also makes NFS look again for files that it has found missing. */
    if (gp_folder_is_empty(folder))
        return try_to_claim(rendezvous, folder, result, err);
    char *claim = gp_folder_read(folder, GP_FOLDER_CLAIM);
    enum verdict verdict = TAKEN;
    if (claim && !*claim) {
        if (!rendezvous->waiting_since_ns)
            rendezvous->waiting_since_ns = gp_clock_now();
        if (gp_clock_now() - rendezvous->waiting_since_ns < EMPTY_CLAIM_WAIT_NS)
            verdict = WAIT;
    } else if (claim && (gp_claim_matches(rendezvous->claim, claim) ||
                         strcmp(claim, GP_FOLDER_ANY_JOB) == 0)) {
        verdict = read_contact(folder, result, err);
    }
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
    for (;; rendezvous->passed_over++, rendezvous->waiting_since_ns = 0) {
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

static enum verdict take_named(const struct gp_rendezvous *rendezvous, struct gp_search *result,
                               struct gp_error *err)
{
    if (!gp_key_load(rendezvous->key, &result->contact.key, err))
        return FAILED;
    gp_strings_add(&result->contact.addresses, "%s", rendezvous->aggregator);
    return FOUND;
}

void gp_rendezvous_search(void *state, struct gp_search *result)
{
    struct gp_rendezvous *rendezvous = state;
    struct gp_error err;
    enum verdict verdict = rendezvous->aggregator ? take_named(rendezvous, result, &err)
                                                  : search_folders(rendezvous, result, &err);
    result->over = verdict != WAIT;
    if (verdict == FAILED)
        gp_strings_add(&result->notices, "%s; records will go to a local spool", err.text);
    if (result->over) {
        free(rendezvous->base);
        free(rendezvous->claim);
        rendezvous->base = rendezvous->claim = NULL;
    }
}
