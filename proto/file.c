#include "proto/file.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <libgen.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

static bool fail(struct gp_error *err, const char *verb, const char *path)
{
    return gp_fail(err, "cannot %s %s: %s", verb, path, strerror(errno));
}

bool gp_file_map(const char *path, struct gp_mapping *out, struct gp_error *err)
{
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return fail(err, "open", path);
    struct stat info;
    void *data = NULL;
    bool ok = fstat(fd, &info) == 0;
    if (ok && info.st_size > 0) {
        data = mmap(NULL, (size_t)info.st_size, PROT_READ, MAP_PRIVATE, fd, 0);
        ok = data != MAP_FAILED;
    }
    if (ok)
        *out = (struct gp_mapping){data, (size_t)info.st_size};
    else
        fail(err, "read", path);
    close(fd);
    return ok;
}

void gp_file_unmap(struct gp_mapping *mapping)
{
    if (mapping->data)
        munmap((void *)mapping->data, mapping->size);
    *mapping = (struct gp_mapping){0};
}

bool gp_file_read(const char *path, char **text, struct gp_error *err)
{
    char buffer[64 << 10];
    FILE *file = fopen(path, "re");
    if (!file)
        return fail(err, "open", path);
    size_t size = fread(buffer, 1, sizeof buffer, file);
    bool ok = !ferror(file) || fail(err, "read", path);
    fclose(file);
    if (ok)
        *text = gp_format("%.*s", (int)size, buffer);
    return ok;
}

bool gp_file_read_part(const char *path, size_t offset, void *data, size_t size,
                       struct gp_error *err)
{
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return fail(err, "open", path);
    ssize_t got = TEMP_FAILURE_RETRY(pread(fd, data, size, (off_t)offset));
    bool ok = got < 0 ? fail(err, "read", path)
                      : (size_t)got == size || gp_fail(err, "%s shrank while it was read", path);
    close(fd);
    return ok;
}

static bool write_all(int fd, const void *data, size_t size)
{
    for (const char *next = data; size;) {
        ssize_t written = TEMP_FAILURE_RETRY(write(fd, next, size));
        if (written < 0)
            return false;
        next += written;
        size -= (size_t)written;
    }
    return true;
}

bool gp_file_publish(const char *path, const char *text, mode_t mode, struct gp_error *err)
{
    char *draft = gp_format("%s.%d.new", path, getpid());
    int fd = open(draft, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode);
    bool ok = fd >= 0 && write_all(fd, text, strlen(text));
    if (fd >= 0 && close(fd) != 0)
        ok = false;
    ok = (ok && rename(draft, path) == 0) || fail(err, "write", path);
    if (!ok && fd >= 0)
        unlink(draft);
    free(draft);
    return ok;
}

bool gp_file_append(const char *path, const void *data, size_t size, struct gp_error *err)
{
    /* Closing after each write is what shows the data to other hosts on NFS. */
    int fd = open(path, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0666);
    if (fd < 0)
        return fail(err, "write", path);
    off_t before = lseek(fd, 0, SEEK_END);
    bool ok = write_all(fd, data, size) || fail(err, "write", path);
    if (close(fd) != 0 && ok)
        ok = fail(err, "write", path);
    if (!ok && truncate(path, before) != 0)
        return gp_wrap(err, "a part was written");
    return ok;
}

bool gp_file_make_folder(const char *path, struct gp_error *err)
{
    char *prefix = gp_format("%s", path);
    for (char *slash = strchr(prefix, '/'); slash; slash = strchr(slash + 1, '/')) {
        *slash = '\0';
        mkdir(prefix, 0777); /* a failure that matters shows below */
        *slash = '/';
    }
    free(prefix);
    struct stat info;
    if (mkdir(path, 0777) == 0 ||
        (errno == EEXIST && stat(path, &info) == 0 && S_ISDIR(info.st_mode)))
        return true;
    return fail(err, "make the folder", path);
}

gp_strings gp_file_list(const char *folder)
{
    gp_strings names = {0};
    DIR *dir = opendir(folder);
    for (const struct dirent *entry; dir && (entry = readdir(dir));)
        if (strcmp(entry->d_name, ".") != 0 && strcmp(entry->d_name, "..") != 0)
            gp_strings_add(&names, "%s", entry->d_name);
    if (dir)
        closedir(dir);
    return names;
}

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *place)
{
    (void)status, (void)type, (void)place;
    return remove(path);
}

void gp_file_remove_tree(const char *folder)
{
    nftw(folder, remove_entry, 4, FTW_DEPTH | FTW_PHYS);
}

char *gp_file_beside_program(const char *relative)
{
    char *program = realpath("/proc/self/exe", NULL);
    char *path = gp_format("%s/%s", program ? dirname(program) : ".", relative);
    char *resolved = realpath(path, NULL);
    free(program);
    if (!resolved)
        return path;
    free(path);
    return resolved;
}

const char *gp_file_borrow_temporary_folder(void)
{
    const char *folder = getenv("TMPDIR");
    return folder && *folder == '/' && access(folder, W_OK) == 0 ? folder : "/tmp";
}
