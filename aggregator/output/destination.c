#include "aggregator/output/destination.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "proto/file.h"
#include "proto/folder.h"

static volatile sig_atomic_t ending_signal;

bool gp_destination_fail(const struct gp_destination *to, const char *cause, struct gp_error *err)
{
    return gp_fail(err, "cannot write %s: %s", to->path, cause);
}

bool gp_path_ends_with(const char *path, const char *suffix)
{
    size_t length = strlen(path), tail = strlen(suffix);
    return length >= tail && strcmp(path + length - tail, suffix) == 0;
}

/* The paths of a folder's entries; none if it is no folder. */
static gp_strings list(const char *folder)
{
    gp_strings paths = {0}, names = gp_file_list(folder);
    GP_EACH (name, names)
        gp_strings_add(&paths, "%s/%s", folder, *name);
    gp_strings_free(&names);
    return paths;
}

/* As realpath(), but the last part need not exist. */
static char *resolve(const char *path)
{
    char *real = realpath(path, NULL);
    if (real || errno != ENOENT || !*path)
        return real;
    char *head = gp_format("%s", path), *tail = gp_format("%s", path);
    char *folder = realpath(dirname(head), NULL);
    if (folder)
        real = gp_format("%s/%s", folder[1] ? folder : "", basename(tail));
    free(folder);
    free(head);
    free(tail);
    return real;
}

/* Nor need the parts before it, unless the path climbs back out of them. */
static char *resolve_deep(const char *path)
{
    char *head = gp_format("%s", path), *known, *slash;
    while (!(known = resolve(head)) && errno == ENOENT && (slash = strrchr(head, '/')))
        *slash = '\0';
    const char *rest = path + strlen(head);
    char *real = known && !strstr(rest, "/..") ? gp_format("%s%s", known, rest) : NULL;
    if (known && !real)
        errno = ENOENT;
    free(known);
    free(head);
    return real;
}

/* What follows the folder in a path that is in it, or "" for the folder itself; else NULL. */
static const char *within(const char *path, const char *folder)
{
    size_t length = strlen(folder);
    if (strncmp(path, folder, length) != 0 || (path[length] && path[length] != '/'))
        return NULL;
    return path + length + (path[length] == '/');
}

static bool is_trace(const char *path)
{
    return gp_path_ends_with(path, ".json") || gp_path_ends_with(path, ".gz");
}

static bool would_replace(const struct gp_destination *to, const char *file)
{
    char *real = realpath(file, NULL);
    const char *rest = real ? within(real, to->real) : NULL;
    bool replaced = rest && (!*rest || (to->is_folder && is_trace(rest) && !strchr(rest, '/')));
    free(real);
    return replaced;
}

static bool is_part_of_run(const char *relative)
{
    static const char *const parts[] = {GP_FOLDER_MANIFEST, GP_FOLDER_SOURCES, GP_FOLDER_CLAIM,
                                        GP_FOLDER_CONTACT,  GP_FOLDER_KEY,     GP_FOLDER_LOG};
    for (size_t i = 0; i < GP_COUNT(parts); i++)
        if (within(relative, parts[i]))
            return true;
    return false;
}

/* A new trace among the input's would be read as one of them the next time. */
static bool harms(const struct gp_destination *to, const char *input)
{
    char *real = realpath(input, NULL);
    const char *inside = real ? within(to->real, real) : NULL;
    bool is_run = gp_folder_has(input, GP_FOLDER_MANIFEST), harmed = would_replace(to, input);
    if (inside)
        harmed |= is_run ? is_part_of_run(inside) : to->is_folder || is_trace(inside);
    gp_strings entries = list(input);
    GP_EACH (entry, entries)
        harmed |= !is_run && is_trace(*entry) && would_replace(to, *entry);
    gp_strings_free(&entries);
    free(real);
    return harmed;
}

static bool is_earlier_export(const char *path)
{
    char start[sizeof GP_DESTINATION_SIGNATURE] = "";
    const char *name = strrchr(path, '/') + 1;
    int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    bool signed_so = fd >= 0 && read(fd, start, sizeof start - 1) > 0 &&
                     strcmp(start, GP_DESTINATION_SIGNATURE) == 0;
    if (fd >= 0)
        close(fd);
    return signed_so && strncmp(name, "rank-", strlen("rank-")) == 0;
}

/* Readers take every trace in a folder for a rank of the same job. */
static bool check_folder(const struct gp_destination *to, struct gp_error *err)
{
    gp_strings entries = list(to->real);
    bool ok = true;
    GP_EACH (entry, entries)
        if (ok && is_trace(*entry) && !is_earlier_export(*entry))
            ok = gp_misuse(err,
                           "-o: %s holds %s, which readers would take for a rank's trace; name "
                           "another folder",
                           to->path, strrchr(*entry, '/') + 1);
    gp_strings_free(&entries);
    return ok;
}

bool gp_destination_check(struct gp_destination *to, const char *input, struct gp_error *err)
{
    struct stat info;
    const char *option = to->option ? to->option : "-o";
    if (*to->path == '-')
        return gp_misuse(err,
                         "%s needs a file's name, not %s. For a pipe give /dev/stdout, and for a "
                         "file of that name ./%s",
                         option, to->path, to->path);
    free(to->real);
    bool exists = stat(to->path, &info) == 0;
    to->is_stream = exists && !S_ISREG(info.st_mode) && !S_ISDIR(info.st_mode);
    to->is_folder &= !to->is_stream;
    to->real = to->is_stream ? gp_format("%s", to->path)
                             : (to->is_shared ? resolve_deep : resolve)(to->path);
    if (!to->real)
        return gp_destination_fail(to, strerror(errno), err);
    if (harms(to, input))
        return gp_misuse(err, "%s: writing %s would change the input, %s", option, to->path, input);
    bool names_folder =
        exists ? S_ISDIR(info.st_mode) : to->is_folder || gp_path_ends_with(to->path, "/");
    if (names_folder != to->is_folder)
        return gp_destination_fail(to, strerror(to->is_folder ? ENOTDIR : EISDIR), err);
    if (exists && access(to->real, W_OK) != 0)
        return gp_destination_fail(to, strerror(errno), err);
    return !to->is_folder || to->is_shared || check_folder(to, err);
}

static void note_signal(int number)
{
    ending_signal = number;
}

static void put_off_signals(void)
{
    static const int numbers[] = {SIGHUP, SIGINT, SIGTERM};
    for (size_t i = 0; i < GP_COUNT(numbers); i++)
        if (signal(numbers[i], note_signal) == SIG_IGN)
            signal(numbers[i], SIG_IGN);
    signal(SIGXFSZ, SIG_IGN); /* the write fails instead */
}

bool gp_destination_is_abandoned(void)
{
    return ending_signal;
}

static bool make_file(const char *path)
{
    int fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
    return fd >= 0 && close(fd) == 0;
}

/* A failure shows when the folder itself is made. */
static void make_parents(char *path)
{
    for (char *slash = path; (slash = strchr(slash + 1, '/')); *slash = '/') {
        *slash = '\0';
        mkdir(path, 0777);
    }
}

bool gp_destination_open(struct gp_destination *to, struct gp_error *err)
{
    if (to->is_stream) {
        to->draft = gp_format("%s", to->real);
        return true;
    }
    put_off_signals();
    if (to->is_shared)
        make_parents(to->real);
    to->made_folder = to->is_folder && mkdir(to->real, 0777) == 0;
    if (to->is_folder && !to->made_folder && errno != EEXIST)
        return gp_destination_fail(to, strerror(errno), err);
    char *draft = gp_format("%s%s.%d.new", to->real, to->is_folder ? "/" : "", getpid());
    if (to->is_folder ? mkdir(draft, 0777) == 0 : make_file(draft)) {
        to->draft = draft;
        return true;
    }
    gp_destination_fail(to, strerror(errno), err);
    free(draft);
    return false;
}

static bool move_into(const char *file, const char *folder)
{
    char *path = gp_format("%s%s", folder, strrchr(file, '/'));
    bool moved = rename(file, path) == 0;
    free(path);
    return moved;
}

/* Ranks that only an earlier export had must go too. */
static bool commit_folder(const struct gp_destination *to)
{
    gp_strings earlier = list(to->real), drafts = list(to->draft);
    bool ok = true;
    GP_EACH (path, earlier)
        if (!to->is_shared && is_trace(*path) && is_earlier_export(*path) &&
            !gp_folder_has(to->draft, strrchr(*path, '/') + 1))
            ok = ok && unlink(*path) == 0;
    GP_EACH (path, drafts)
        ok = ok && move_into(*path, to->real);
    gp_strings_free(&earlier);
    gp_strings_free(&drafts);
    return ok;
}

/* An export that was kept private stays so. */
static bool commit_file(const struct gp_destination *to)
{
    struct stat earlier;
    if (stat(to->real, &earlier) == 0)
        chmod(to->draft, earlier.st_mode & 0777);
    return rename(to->draft, to->real) == 0;
}

bool gp_destination_commit(struct gp_destination *to, struct gp_error *err)
{
    if (ending_signal)
        return gp_destination_fail(to, strsignal(ending_signal), err);
    if (!to->is_stream && !(to->is_folder ? commit_folder(to) : commit_file(to)))
        return gp_destination_fail(to, strerror(errno), err);
    to->made_folder = false;
    return true;
}

void gp_destination_close(struct gp_destination *to)
{
    if (to->draft && !to->is_stream) {
        gp_strings files = list(to->draft);
        GP_EACH (file, files)
            unlink(*file);
        gp_strings_free(&files);
        remove(to->draft);
    }
    if (to->made_folder)
        rmdir(to->real);
    free(to->draft);
    free(to->real);
    if (ending_signal) {
        signal(ending_signal, SIG_DFL);
        raise(ending_signal);
    }
}
