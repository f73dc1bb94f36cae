#include "launch/program.h"

#include <fcntl.h>
#include <link.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <sys/xattr.h>
#include <unistd.h>

#include "proto/file.h"

enum {
    MAX_SCRIPT_DEPTH = 4, /* the kernel's */
    MAX_LOADER_PATH = 256,
};

static const char *const containers[] = {"docker",      "podman", "nerdctl", "apptainer",
                                         "singularity", "enroot", "ch-run",  "shifter"};
static const char *const launchers[] = {"mpirun", "mpiexec", "orterun", "prterun", "srun"};
static const char *const resets[] = {"-", "-i", "--ignore-environment"}; /* env's */
static const char *const remotes[] = {"sbatch", "ssh", "kubectl"};

/* Also takes mpirun.openmpi and the like. */
#define IS_AMONG(name, list) is_among(name, list, GP_COUNT(list))

static bool is_among(const char *name, const char *const *list, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        size_t length = strlen(list[i]);
        const char *rest = strncmp(name, list[i], length) == 0 ? name + length : "?";
        if (!*rest || !strcmp(rest, ".openmpi") || !strcmp(rest, ".mpich") ||
            !strcmp(rest, ".hydra"))
            return true;
    }
    return false;
}

static bool is_program(const char *path)
{
    struct stat status;
    return stat(path, &status) == 0 && S_ISREG(status.st_mode) && access(path, X_OK) == 0;
}

char *gp_program_locate(const char *name)
{
    if (strchr(name, '/'))
        return is_program(name) ? gp_format("%s", name) : NULL;
    const char *folders = getenv("PATH"), *folder = folders ? folders : "/bin:/usr/bin";
    for (size_t length;; folder += length + 1) {
        length = strcspn(folder, ":");
        char *path = gp_format("%.*s%s%s", (int)length, folder, length ? "/" : "", name);
        if (is_program(path))
            return path;
        free(path);
        if (!folder[length])
            return NULL;
    }
}

struct image {
    ElfW(Ehdr) header;
    char loader[MAX_LOADER_PATH]; /* empty if it needs none */
};

static bool is_like(const struct image *a, const struct image *b)
{
    return memcmp(a->header.e_ident, b->header.e_ident, EI_VERSION) == 0 &&
           a->header.e_machine == b->header.e_machine;
}

/* False if it is not an ELF file that can be read. `loader` is right only for our architecture. */
static bool read_image(const char *path, struct image *image)
{
    *image = (struct image){0};
    const ElfW(Ehdr) *header = &image->header;
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    bool ok = fd >= 0 && read(fd, &image->header, sizeof *header) == sizeof *header &&
              memcmp(header->e_ident, ELFMAG, SELFMAG) == 0;
    ElfW(Phdr) segment;
    for (size_t i = 0; ok && i < header->e_phnum; i++)
        if (pread(fd, &segment, sizeof segment, (off_t)(header->e_phoff + i * sizeof segment)) !=
                sizeof segment ||
            (segment.p_type == PT_INTERP &&
             pread(fd, image->loader, sizeof image->loader - 1, (off_t)segment.p_offset) > 0))
            break;
    if (fd >= 0)
        close(fd);
    return ok;
}

/* The loader then ignores LD_PRELOAD. */
static bool gains_privilege(const char *path)
{
    struct stat status;
    struct statvfs volume;
    if (stat(path, &status) != 0 || statvfs(path, &volume) != 0 || volume.f_flag & ST_NOSUID)
        return false;
    return (status.st_mode & S_ISUID && status.st_uid != getuid()) ||
           (status.st_mode & S_ISGID && status.st_mode & S_IXGRP && status.st_gid != getgid()) ||
           (getuid() != 0 && getxattr(path, "security.capability", NULL, 0) > 0);
}

static void examine_binary(const char *path, struct gp_program *program)
{
    struct image own, image;
    bool readable = read_image(path, &image) && read_image("/proc/self/exe", &own);
    const char *why = NULL;
    if (gains_privilege(path)) {
        why = "it is setuid, setgid or has capabilities, so the loader keeps the tracer out. Run a "
              "copy without them";
    } else if (readable && !is_like(&image, &own)) {
        why = "it is built for another architecture than gpuprof";
        program->refuses_preload = true;
    } else if (readable && strstr(image.loader, "musl") && !strstr(own.loader, "musl")) {
        why = "it is built for musl, and gpuprof for glibc";
        program->refuses_preload = true;
    } else if (readable && !*image.loader && strcmp(basename(path), basename(own.loader)) != 0) {
        why = "it is statically linked, so it loads no tracer. Link it dynamically. Dynamic "
              "programs that it starts are still traced";
    }
    if (why)
        program->obstacle = gp_format("%s cannot be traced: %s", path, why);
}

/* The program that a script names on its first line, or NULL. */
static char *interpreter_of(const char *path)
{
    struct gp_error unreadable;
    char *text, *rest;
    if (!gp_file_read(path, &text, &unreadable))
        return NULL;
    text[strcspn(text, "\n")] = '\0';
    char *word = strncmp(text, "#!", 2) == 0 ? strtok_r(text + 2, " \t", &rest) : NULL;
    if (word && strcmp(basename(word), "env") == 0)
        word = strtok_r(NULL, " \t", &rest);
    char *interpreter = word ? gp_program_locate(word) : NULL;
    free(text);
    return interpreter;
}

/* Looks past `env NAME=VALUE...`. */
static char *const *skip_env(char *const *argv)
{
    char *const *word = argv + 1;
    if (strcmp(basename(*argv), "env") != 0)
        return argv;
    while (*word && **word != '-' && strchr(*word, '=') && strncmp(*word, "PATH=", 5) != 0)
        word++;
    return *word && **word != '-' && !strchr(*word, '=') ? word : argv;
}

static void examine_name(char *const *argv, struct gp_program *program)
{
    const char *name = basename(*argv);
    /* The loader inside may be of an older glibc, and would then refuse to start anything. */
    program->refuses_preload = IS_AMONG(name, containers);
    if (program->refuses_preload)
        program->obstacle = gp_format("%s starts its program in a container, out of the agent's "
                                      "reach. Run the agent inside: %s ... gpuprof-agent PROGRAM",
                                      name, name);
    else if (!strcmp(name, "sudo") ||
             (!strcmp(name, "env") && argv[1] && IS_AMONG(argv[1], resets)))
        program->obstacle = gp_format("%s drops the variables that load the tracer. Put the agent "
                                      "after it: %s gpuprof-agent PROGRAM",
                                      name, *name == 'e' ? "env -i" : name);
    else if (IS_AMONG(name, launchers))
        program->obstacle = gp_format("what %s starts on other hosts is out of the agent's reach. "
                                      "Put the agent after it: %s ... gpuprof-agent PROGRAM",
                                      name, name);
    else if (IS_AMONG(name, remotes))
        program->obstacle = gp_format("%s starts its program elsewhere, out of the agent's reach. "
                                      "Run the agent there, just before the program",
                                      name);
}

struct gp_program gp_program_examine(char *const *argv)
{
    struct gp_program program = {0};
    argv = skip_env(argv);
    const char *name = *argv;
    char *path = gp_program_locate(name);
    program.missing = !path;
    if (path)
        examine_name(argv, &program);
    else
        program.obstacle = gp_format("%s is not found, or may not be run", name);
    for (int depth = 0; path && !program.obstacle && depth <= MAX_SCRIPT_DEPTH; depth++) {
        char *interpreter = interpreter_of(path);
        if (!interpreter)
            examine_binary(path, &program);
        free(path);
        path = interpreter;
    }
    free(path);
    return program;
}

void gp_program_prepare(char *const *argv, bool aloud, gp_strings *settings)
{
    static const char preload[] = "LD_PRELOAD=";
    struct gp_program program = gp_program_examine(argv);
    if (aloud && program.obstacle && !program.missing)
        gp_say("%s", program.obstacle);
    for (size_t i = 0; program.refuses_preload && i < settings->count; i++)
        if (strncmp(settings->items[i], preload, strlen(preload)) == 0) {
            free(settings->items[i]);
            settings->items[i] = settings->items[--settings->count];
        }
    free(program.obstacle);
}
