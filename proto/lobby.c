#include "proto/lobby.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "proto/clock.h"
#include "proto/file.h"
#include "proto/folder.h"

enum {
    CLOSING_TRIES = 100
};

static char *path_of(const char *run, const char *name)
{
    return gp_format("%s/" GP_LOBBY "/%s", run, name);
}

bool gp_lobby_open(const char *run, struct gp_error *err)
{
    char *lobby = path_of(run, "");
    bool ok = gp_file_make_folder(lobby, err);
    free(lobby);
    return ok;
}

void gp_lobby_close(const char *run)
{
    gp_folder_remove(run, GP_FOLDER_CONTACT);
    gp_folder_remove(run, GP_FOLDER_KEY);
    char *lobby = path_of(run, "");
    /* Agents that have just left write their notes while the others are being removed. */
    for (int tries = CLOSING_TRIES; tries > 0 && rmdir(lobby) != 0 && errno != ENOENT; tries--) {
        gp_strings notes = gp_file_list(lobby);
        GP_EACH (note, notes)
            gp_folder_remove(lobby, *note);
        gp_strings_free(&notes);
    }
    free(lobby);
}

void gp_lobby_write(const char *run, const char *name, const char *text)
{
    struct gp_error closed;
    char *path = path_of(run, name);
    (void)!gp_file_publish(path, text, 0666, &closed);
    free(path);
}

void gp_lobby_remove(const char *run, const char *name)
{
    char *path = path_of(run, name);
    unlink(path);
    free(path);
}

char *gp_lobby_read(const char *run, const char *name)
{
    char *lobby = path_of(run, "");
    /* Listing a folder makes NFS look again for files that it has found missing. */
    char *text = gp_folder_is_empty(lobby) ? NULL : gp_folder_read(lobby, name);
    free(lobby);
    return text;
}

bool gp_lobby_has(const char *run, const char *name)
{
    char *text = gp_lobby_read(run, name);
    free(text);
    return text != NULL;
}

gp_strings gp_lobby_list(const char *run, const char *prefix)
{
    gp_strings names = {0};
    char *lobby = path_of(run, "");
    gp_strings notes = gp_file_list(lobby);
    GP_EACH (note, notes) /* one with a suffix is still being written */
        if (strncmp(*note, prefix, strlen(prefix)) == 0 && !strchr(*note, '.'))
            gp_strings_add(&names, "%s", *note);
    gp_strings_free(&notes);
    free(lobby);
    return names;
}

static char *contact_path(const char *run, int64_t share)
{
    return share ? gp_format("%s/" GP_LOBBY "/share-%" PRId64, run, share)
                 : gp_format("%s/" GP_FOLDER_CONTACT, run);
}

bool gp_lobby_write_contact(const char *run, int64_t share, const gp_strings *addresses,
                            struct gp_error *err)
{
    gp_strings text = {0};
    gp_strings_add(&text, "%s", "");
    GP_EACH (address, *addresses)
        gp_strings_extend(&text, "%s\n", *address);
    char *path = contact_path(run, share);
    bool ok = gp_file_publish(path, text.items[0], 0600, err);
    free(path);
    gp_strings_free(&text);
    return ok;
}

char *gp_lobby_read_contact(const char *run, int64_t share)
{
    char *path = contact_path(run, share);
    char *text = (share ? gp_lobby_read : gp_folder_read)(run, strrchr(path, '/') + 1);
    free(path);
    return text;
}

bool gp_lobby_hold_share(const char *run, int64_t share, int *fd)
{
    char *path = gp_format("%s/" GP_LOBBY "/share-%" PRId64 ".lock", run, share);
    *fd = open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0600);
    free(path);
    if (*fd < 0 || flock(*fd, LOCK_EX | LOCK_NB) == 0)
        return true;
    bool taken = errno == EWOULDBLOCK;
    close(*fd);
    *fd = -1;
    return !taken;
}

void gp_lobby_beat(const char *run)
{
    char *path = contact_path(run, 0);
    utimensat(AT_FDCWD, path, NULL, 0);
    free(path);
}

int64_t gp_lobby_pulse(const char *run)
{
    char *path = contact_path(run, 0);
    int fd = open(path, O_RDONLY | O_CLOEXEC); /* NFS answers a bare stat() from its cache */
    struct stat status;
    bool seen = fd >= 0 && fstat(fd, &status) == 0;
    if (fd >= 0)
        close(fd);
    free(path);
    return seen ? status.st_mtim.tv_sec * GP_SECOND + status.st_mtim.tv_nsec : 0;
}

bool gp_lobby_is_abandoned(const char *run)
{
    /* An aggregator that closes removes its contact before it lets go of the lock. */
    return gp_folder_has(run, GP_FOLDER_CONTACT) && !gp_folder_is_live(run) &&
           gp_folder_has(run, GP_FOLDER_CONTACT);
}
