#include "aggregator/cli/terminal.h"

#define NCURSES_NOMACROS
#include <curses.h>
#include <signal.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "aggregator/output/grid.h"
#include "proto/clock.h"

#define COMMON_TERMINAL "xterm" /* for a node that does not know the user's */

enum {
    USUAL_COLOUR = -1
};

static const struct {
    attr_t attributes;
    short colour;
} looks[GP_STYLE_COUNT] = {
    [GP_STYLE_PLAIN] = {A_NORMAL, USUAL_COLOUR},  [GP_STYLE_BOLD] = {A_BOLD, USUAL_COLOUR},
    [GP_STYLE_DIM] = {A_DIM, USUAL_COLOUR},       [GP_STYLE_ALARM] = {A_BOLD, COLOR_RED},
    [GP_STYLE_GREEN] = {A_NORMAL, COLOR_GREEN},   [GP_STYLE_CYAN] = {A_NORMAL, COLOR_CYAN},
    [GP_STYLE_YELLOW] = {A_NORMAL, COLOR_YELLOW}, [GP_STYLE_MAGENTA] = {A_NORMAL, COLOR_MAGENTA},
};

static volatile sig_atomic_t taken;

static bool is_set(const char *value)
{
    return value && *value;
}

static bool takes_styles(void)
{
    const char *kind = getenv("TERM");
    return isatty(STDOUT_FILENO) && !(kind && strcmp(kind, "dumb") == 0);
}

static bool wants_colour(void)
{
    return takes_styles() && !is_set(getenv("NO_COLOR"));
}

bool gp_terminal_is_screen(void)
{
    return takes_styles() && isatty(STDIN_FILENO);
}

/* By the locale's name, since a node often lacks the locale that a user's login brings. */
static bool shows_unicode(void)
{
    static const char *const names[] = {"LC_ALL", "LC_CTYPE", "LANG"};
    for (size_t i = 0; MB_CUR_MAX > 1 && i < GP_COUNT(names); i++) {
        const char *locale = getenv(names[i]);
        if (is_set(locale))
            return strcasestr(locale, "utf-8") || strcasestr(locale, "utf8");
    }
    return false;
}

struct gp_canvas gp_terminal_make_canvas(void)
{
    if (taken)
        return (struct gp_canvas){(size_t)COLS, (size_t)LINES, .unicode = shows_unicode()};
    struct winsize size = {0};
    ioctl(STDOUT_FILENO, TIOCGWINSZ, &size);
    return (struct gp_canvas){size.ws_col ? size.ws_col : GP_GRID_WIDTH, SIZE_MAX,
                              .unicode = shows_unicode()};
}

static void print_styled(const struct gp_span *span)
{
    attr_t attributes = looks[span->style].attributes;
    printf("\033[%d", attributes == A_BOLD ? 1 : attributes == A_DIM ? 2 : 0);
    if (looks[span->style].colour != USUAL_COLOUR)
        printf(";3%d", looks[span->style].colour);
    printf("m%s\033[0m", span->text);
}

void gp_terminal_print(const struct gp_canvas *canvas)
{
    bool styled = wants_colour();
    size_t line = 0;
    GP_EACH (span, canvas->spans) {
        for (; line < span->line; line++)
            putchar('\n');
        if (styled && span->style != GP_STYLE_PLAIN)
            print_styled(span);
        else
            fputs(span->text, stdout);
    }
    putchar('\n');
}

void gp_terminal_give_back(void)
{
    if (taken)
        endwin();
    taken = false;
}

/* As ncurses' own handler, which would turn the signal into an exit status of 1. */
static void on_signal(int number)
{
    gp_terminal_give_back();
    raise(number);
}

bool gp_terminal_take(struct gp_error *err)
{
    static const int caught[] = {SIGINT, SIGTERM, SIGHUP, SIGQUIT};
    for (size_t i = 0; i < GP_COUNT(caught); i++)
        sigaction(caught[i],
                  &(struct sigaction){.sa_handler = on_signal, .sa_flags = (int)SA_RESETHAND},
                  NULL);
    use_tioctl(true); /* else $LINES and $COLUMNS would outlast a resize */
    if (!newterm(NULL, stdout, stdin) && !newterm(COMMON_TERMINAL, stdout, stdin))
        return gp_fail(err, "found no terminfo entry for $TERM or " COMMON_TERMINAL "; try --once");
    taken = true;
    atexit(gp_terminal_give_back);
    cbreak();
    noecho();
    keypad(stdscr, true);
    curs_set(0);
    if (wants_colour() && start_color() == OK && use_default_colors() == OK)
        for (int style = 1; style < GP_STYLE_COUNT; style++)
            init_pair((short)style, looks[style].colour, USUAL_COLOUR);
    return true;
}

void gp_terminal_show(const struct gp_canvas *canvas)
{
    erase();
    GP_EACH (span, canvas->spans) {
        attr_set(looks[span->style].attributes, (short)(COLORS ? span->style : 0), NULL);
        mvaddstr((int)span->line, (int)span->column, span->text);
    }
    refresh();
}

enum gp_key_press gp_terminal_wait(int64_t most_ns)
{
    static const struct {
        int letter, key;
        enum gp_key_press press;
    } keys[] = {
        {'q', 'Q', GP_PRESS_QUIT},          {'s', 'S', GP_PRESS_SORT},
        {'k', KEY_UP, GP_PRESS_UP},         {'j', KEY_DOWN, GP_PRESS_DOWN},
        {'b', KEY_PPAGE, GP_PRESS_PAGE_UP}, {' ', KEY_NPAGE, GP_PRESS_PAGE_DOWN},
        {'g', KEY_HOME, GP_PRESS_HOME},     {'G', KEY_END, GP_PRESS_END},
    };
    timeout((int)(GP_MAX(most_ns, 0) / GP_MS) + 1);
    int typed = getch();
    for (size_t i = 0; i < GP_COUNT(keys); i++)
        if (typed == keys[i].letter || typed == keys[i].key)
            return keys[i].press;
    return isatty(STDIN_FILENO) ? GP_PRESS_NONE : GP_PRESS_QUIT; /* the terminal may be gone */
}
