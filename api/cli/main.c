#include <fcntl.h>
#include <signal.h>
#include <string.h>

#include "api/cli/command.h"
#include "api/cli/console.h"
#include "common/version.h"
#include "service/lstm/encoder.h"

enum { EXIT_USAGE = 2 };

static const Command *const commands[] = {
    &serve_command,   &train_command,   &encode_command,   &convert_command,
    &inspect_command, &preview_command, &simulate_command, &token_command,
    &backup_command,  &check_command,   &task_command,
};

static const Command *find_command(const char *name, Error *err) {
    for (size_t i = 0; i < COUNT_OF(commands); i++)
        if (strcmp(commands[i]->name, name) == 0)
            return commands[i];
    FAIL(err, ERR_INVALID, "unknown command \"%.80s\"", name);
}

static void print_overview(FILE *out) {
    fputs("Usage: event-lstm COMMAND [FLAGS]\n\n"
          "Turns event-camera recordings into learned 2D grids (LSTM-TS).\n\nCommands:\n",
          out);
    for (size_t i = 0; i < COUNT_OF(commands); i++)
        if (commands[i]->summary)
            fprintf(out, "  %-10s %s\n", commands[i]->name, commands[i]->summary);
    fputs("\n`event-lstm COMMAND --help` lists a command's flags.\n"
          "`event-lstm --version` names the release and the kernels in use.\n",
          out);
}

static bool print_help(const Command *command) {
    printf("Usage: event-lstm %s %s%s[FLAGS]\n\n%s\n", command->name, command->usage,
           *command->usage ? " " : "", command->about);
    for (int g = 0; g < MAX_FLAG_GROUPS && command->groups[g]; g++)
        flags_print_help(stdout, command->groups[g]);
    return true;
}

static bool print_version(Error *err) {
    const char *kernels = kernels_in_use(err);
    TRY(kernels);
    printf("event-lstm %s (kernels: %s)\n", EVENT_LSTM_VERSION, kernels);
    return true;
}

static bool run_command(const Command *command, char *const *words, Error *err) {
    AUTO(arguments_free) Arguments *arguments = arguments_parse(words, command->groups, err);
    TRY(arguments);
    if (arguments->help)
        return print_help(command);
    size_t count = arguments->files.count;
    if (count == 0 && (command->files == FILES_ONE || command->files == FILES_MANY))
        FAIL(err, ERR_INVALID, "no file is named; the usage is `event-lstm %s %s`", command->name,
             command->usage);
    if (count > command->files && command->files < FILES_MANY)
        FAIL(err, ERR_INVALID, "unexpected argument \"%.200s\"",
             arguments->files.items[command->files]);
    if (!command->run(arguments, err))
        LEAVE_AFTER(arguments_name_variable(arguments, err));
    return true;
}

// Sets `command` once it is known.
static bool run(const Command **command, char *const *words, Error *err) {
    const char *first = words[0];
    if (strcmp(first, "--version") == 0 || strcmp(first, "version") == 0)
        return print_version(err);
    bool help =
        strcmp(first, "help") == 0 || strcmp(first, "--help") == 0 || strcmp(first, "-h") == 0;
    if (help && !words[1]) {
        print_overview(stdout);
        return true;
    }
    TRY(*command = find_command(words[help], err));
    return help ? print_help(*command) : run_command(*command, words + 1, err);
}

// A closed standard stream would hand its number to the next file opened, and our messages would
// land in that file. Writes to the stand-in fail, as they would have.
static void fill_closed_streams() {
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
        if (fcntl(fd, F_GETFD) < 0)
            open("/dev/null", O_RDONLY);
}

int main(int argc, char **argv) {
    fill_closed_streams();
    // A closed pipe and a file size limit become errors of the write, which is then cleaned up.
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);
    if (argc < 2) {
        print_overview(stderr);
        return EXIT_USAGE;
    }
    const Command *command = nullptr;
    Error err;
    if (run(&command, argv + 1, &err) && console_flush(&err))
        return EXIT_SUCCESS;
    console_say("%s", err.detail);
    if (err.code != ERR_INVALID)
        return EXIT_FAILURE;
    fprintf(stderr, "See `event-lstm %s%s--help`.\n", command ? command->name : "",
            command ? " " : "");
    return EXIT_USAGE;
}
