#include "proto/options.h"

#include <ctype.h>
#include <errno.h>
#include <getopt.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "proto/clock.h"

enum {
    MAX_OPTIONS = 32,
    VERSION = 256,
    FIRST_LONG, /* getopt's code for row 0 */
};

/* The man pages and the completion are read from this: see cmake/manual.awk. */
static void print_help(const struct gp_command_line *line)
{
    printf("Usage: %s %s\n\n%s\n\n", line->name, line->usage, line->about);
    for (const struct gp_option *option = line->options; option->name; option++) {
        char letter[] = {'-', option->letter, ',', '\0'};
        char *form = gp_format("%3s --%s %s", option->letter ? letter : "", option->name,
                               option->value_name ? option->value_name : "");
        if (option->help)
            printf("  %-27s  %s\n", form, option->help);
        free(form);
    }
    printf("  %-28s %s\n  %-28s %s\n", "-h, --help", "print this help", "    --version",
           "print the version");
    if (line->wraps_program)
        puts("\nEach option is also a variable: --ring-mib is GPUPROF_RING_MIB, and so on.");
}

static bool set_duration(const struct gp_option *option, const char *value, struct gp_error *err)
{
    static const struct {
        const char *name;
        double seconds;
    } units[] = {{"", 1}, {"ms", 1e-3}, {"s", 1}, {"m", 60}, {"h", 3600}, {"d", 86400}};
    char *unit;
    double count = strtod(value, &unit);
    for (size_t i = 0; unit != value && i < GP_COUNT(units); i++) {
        double seconds = count * units[i].seconds;
        if (strcmp(unit, units[i].name) == 0 && seconds >= 0 && seconds < 1e9) {
            *option->duration_ns = (int64_t)(seconds * (double)GP_SECOND + 0.5);
            return true;
        }
    }
    return gp_misuse(err, "'%s' is not a length of time, such as 30, 0.5, 10m or 2h", value);
}

static bool set_real(const struct gp_option *option, const char *value, struct gp_error *err)
{
    char *end;
    *option->real = strtod(value, &end);
    return (!*end && *option->real >= (double)option->least &&
            *option->real <= (double)option->most) ||
           gp_misuse(err, "'%s' is not a plain number from %" PRId64 " to %" PRId64, value,
                     option->least, option->most);
}

static bool set(const struct gp_option *option, const char *value, struct gp_error *err)
{
    if (option->flag) {
        *option->flag = !value || strcmp(value, "1") == 0;
        return *option->flag || strcmp(value, "0") == 0 ||
               gp_misuse(err, "'%s' is neither 0 nor 1", value);
    }
    if (!*value)
        return gp_misuse(err, "the value is empty");
    if (option->text) {
        *option->text = value;
        return true;
    }
    if (option->duration_ns)
        return set_duration(option, value, err);
    if (option->real)
        return set_real(option, value, err);
    char *end;
    errno = 0;
    *option->number = strtoll(value, &end, 10);
    if (errno || *end || *option->number < option->least || *option->number > option->most)
        return gp_misuse(err, "'%s' is not a whole number from %" PRId64 " to %" PRId64, value,
                         option->least, option->most);
    return true;
}

static bool read_variable(const struct gp_option *option, struct gp_error *err)
{
    char *name = gp_format("GPUPROF_%s", option->name);
    for (char *c = name; *c; c++)
        *c = (char)(*c == '-' ? '_' : toupper((unsigned char)*c));
    const char *value = getenv(name);
    bool ok = !value || !*value || set(option, value, err) || gp_wrap(err, "%s", name);
    free(name);
    return ok;
}

static const struct gp_option *find(const struct gp_command_line *line, int code)
{
    for (const struct gp_option *option = line->options; option->name; option++)
        if (code == option->letter || code == FIRST_LONG + (option - line->options))
            return option;
    return NULL;
}

static bool take(const struct gp_command_line *line, int code, char **argv, struct gp_error *err)
{
    if (code == 'h' || code == VERSION) {
        if (code == 'h')
            print_help(line);
        else
            puts("gpuprof " GP_VERSION);
        exit(0);
    }
    if (code == ':')
        return gp_misuse(err, "%s needs a value; see %s --help", argv[optind - 1], line->name);
    const struct gp_option *option = find(line, code);
    if (option)
        return set(option, optarg, err) || gp_wrap(err, "--%s", option->name);
    if (optopt > 0 && optopt < VERSION)
        return gp_misuse(err, "unknown option -%c; see %s --help", optopt, line->name);
    return gp_misuse(err, "unknown option %s; see %s --help", argv[optind - 1], line->name);
}

bool gp_options_parse(const struct gp_command_line *line, int argc, char **argv, int *operands,
                      struct gp_error *err)
{
    struct option longs[MAX_OPTIONS + 3] = {{"help", no_argument, NULL, 'h'},
                                            {"version", no_argument, NULL, VERSION}};
    char letters[2 * MAX_OPTIONS + 4] = "";
    char *letter = stpcpy(letters, line->wraps_program ? "+:h" : ":h");
    bool variables_ok = true; /* a wrong one must not keep --help from being printed */
    for (int i = 0; i < MAX_OPTIONS && line->options[i].name; i++) {
        const struct gp_option *option = &line->options[i];
        longs[i + 2] = (struct option){option->name, !option->flag, NULL, FIRST_LONG + i};
        if (option->letter) {
            *letter++ = option->letter;
            letter = stpcpy(letter, option->flag ? "" : ":");
        }
        if (line->wraps_program && variables_ok)
            variables_ok = read_variable(option, err);
    }
    for (int code; (code = getopt_long(argc, argv, letters, longs, NULL)) != -1;)
        if (!take(line, code, argv, err))
            return false;
    *operands = optind;
    return variables_ok;
}
