#include "api/cli/console.h"

#include <stdarg.h>
#include <stdatomic.h>
#include <stdio.h>
#include <sys/ioctl.h>

#include "common/clock.h"
#include "common/memory.h"
#include "common/text.h"

enum { BAR_CELLS = 24, LINE_SIZE = 160 };
static constexpr double REDRAW_S = 0.05;
#define ERASE_LINE "\r\033[K"

static struct {
    const char *label;
    double started_s, drawn_s;
    atomic_bool visible;
} bar;

void console_clear_bar() {
    if (atomic_exchange(&bar.visible, false))
        fputs(ERASE_LINE, stderr);
}

void console_say(const char *format, ...) {
    char line[2 * sizeof(Error)];
    va_list args;
    va_start(args, format);
    vsnprintf(line, sizeof line, format, args);
    va_end(args);
    console_clear_bar();
    fprintf(stderr, "event-lstm: %s\n", text_printable(line));
}

bool console_flush(Error *err) {
    if (fflush(stdout) != 0 || ferror(stdout))
        FAIL_ERRNO(err, "cannot write to standard output");
    return true;
}

bool console_print_json(const json_t *value, Error *err) {
    console_clear_bar();
    AUTO(free) char *text = json_dumps(value, JSON_INDENT(2) | JSON_REAL_PRECISION(9));
    if (!text)
        FAIL(err, ERR_NO_MEMORY, "out of memory");
    puts(text);
    return console_flush(err);
}

// A line that wrapped could not be erased, so it is cut to the terminal's width.
static int usable_columns() {
    struct winsize size;
    return ioctl(STDERR_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col ? size.ws_col - 1 : 79;
}

static void draw(double fraction, const char *note) {
    double now_s = clock_seconds();
    if ((now_s - bar.drawn_s < REDRAW_S && fraction < 1) || !isatty(STDERR_FILENO))
        return;
    bar.drawn_s = now_s;
    char cells[BAR_CELLS + 1] = "", eta[32] = "", line[LINE_SIZE];
    for (int i = 0; i < BAR_CELLS; i++)
        cells[i] = i + 1 <= fraction * BAR_CELLS ? '#' : '.';
    if (fraction > 1e-6) {
        long left_s = (long)((now_s - bar.started_s) * (1 - fraction) / fraction + 0.5);
        snprintf(eta, sizeof eta, "  ETA %ld:%02ld", left_s / 60, left_s % 60);
    }
    snprintf(line, sizeof line, "%s [%s] %3d%%%s%s", bar.label, cells, (int)(100 * fraction), eta,
             note);
    bar.visible = true;
    fprintf(stderr, ERASE_LINE "%.*s", usable_columns(), line);
}

static void report(void *, const json_t *progress) {
    char note[64] = "";
    const json_t *loss = json_object_get(progress, "validation_loss");
    if (json_is_number(loss))
        snprintf(note, sizeof note, "  epoch %.0f  loss %.4f",
                 json_number_value(json_object_get(progress, "epoch")), json_number_value(loss));
    draw(json_number_value(json_object_get(progress, "fraction")), note);
}

void console_show_fraction(double fraction) {
    draw(fraction, "");
}

Progress console_start_bar(const char *label) {
    bar.label = label;
    bar.started_s = clock_seconds();
    bar.drawn_s = 0;
    draw(0, "");
    return (Progress){.report = report};
}
