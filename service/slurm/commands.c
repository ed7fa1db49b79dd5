#include "service/slurm/commands.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>

#include "common/json.h"
#include "common/text.h"
#include "service/jobs/child.h"
#include "service/jobs/spawn.h"
#include "storage/files.h"

enum { SILENCE_MS = 300'000, READ_BYTES = 1 << 14, MAX_WORDS = 96, COMPLAINT_BYTES = 400 };

// All that the commands, and through sbatch the tasks, see of the server's environment.
static const char *const passed_on[] = {"PATH=",
                                        "HOME=",
                                        "USER=",
                                        "LOGNAME=",
                                        "SLURM_CONF=",
                                        "SLURM_CONF_SERVER=",
                                        "LD_LIBRARY_PATH=",
                                        "EVENT_LSTM_KERNELS="};

// In sbatch's complaints when the fault is not the job's. Its exit status is the same for all.
static const char *const passing_troubles[] = {
    "unable to contact",      "timed out",  "zero bytes", "temporarily",
    "communication",          "connection", "standby",    "munge",
    "authentication",         "credential", "try again",  "rate limit",
    "partition not available"};
static const char *const submission_limits[] = {"maxsubmit", "grpsubmit"};

// With any of these, the server would lose track of its jobs.
static const char *const reserved_options[] = {"--array", "--clusters", "--test-only", "--wait",
                                               "--wrap"};

static const char *const final_states[] = {"BOOT_FAIL",     "CANCELLED", "COMPLETED",
                                           "DEADLINE",      "FAILED",    "NODE_FAIL",
                                           "OUT_OF_MEMORY", "PREEMPTED", "TIMEOUT"};

typedef struct {
    char *items[MAX_WORDS + 1];
    size_t count;
    bool failed;
} Words;

static void auto_words_free(Words *words) {
    for (size_t i = 0; i < words->count; i++)
        free(words->items[i]);
}

// Takes over `word`, which is null if there was no memory for it.
static void add_word(Words *words, char *word) {
    if (word && words->count < MAX_WORDS) {
        words->items[words->count++] = word;
    } else {
        words->failed = true;
        free(word);
    }
}

#define ADD(words, ...) add_word(words, text_format(&(Error){}, __VA_ARGS__))

static char *read_to_end(int fd, const char *program, int stop_fd, Error *err) {
    AUTO(free) ARRAY(char) text = {};
    for (ssize_t n = 1; n > 0; text.count += (size_t)n) {
        struct pollfd watched[] = {{stop_fd, POLLIN, 0}, {fd, POLLIN, 0}};
        if (TEMP_FAILURE_RETRY(poll(watched, COUNT_OF(watched), SILENCE_MS)) <= 0)
            FAIL(err, ERR_UNAVAILABLE, "%s does not answer", program);
        if (watched[0].revents)
            FAIL(err, ERR_UNAVAILABLE, STOPPING_DETAIL);
        TRY(RESERVE(text, text.count + READ_BYTES, err));
        if ((n = TEMP_FAILURE_RETRY(read(fd, text.items + text.count, READ_BYTES))) < 0)
            FAIL_ERRNO(err, "cannot read from %s", program);
    }
    text.items[text.count] = '\0';
    return TAKE(text.items);
}

// ERR_INVALID with the end of what the program wrote to `error_fd`, unless it was killed.
static void blame_command(const char *program, int status, int error_fd, Error *err) {
    char text[COMPLAINT_BYTES + 1];
    file_last_words(text, sizeof text, error_fd);
    if (WIFSIGNALED(status))
        error_set(err, ERR_UNAVAILABLE, "%s died of signal %d", program, WTERMSIG(status));
    else if (*text)
        error_set(err, ERR_INVALID, "%s", text_printable(text));
    else if (WEXITSTATUS(status) == EXIT_NOT_STARTED)
        error_set(err, ERR_INVALID, "cannot run %s; put Slurm's commands on the server's PATH",
                  program);
    else
        error_set(err, ERR_INVALID, "%s exited with status %d", program, WEXITSTATUS(status));
}

// Returns its standard output, released with free().
static char *run(char *const *words, int stop_fd, Error *err) {
    char *environment[COUNT_OF(passed_on) + 1] = {};
    size_t count = 0;
    for (char **entry = environ; *entry; entry++)
        for (size_t i = 0; i < COUNT_OF(passed_on) && count < COUNT_OF(passed_on); i++)
            if (strncmp(*entry, passed_on[i], strlen(passed_on[i])) == 0)
                environment[count++] = *entry;
    int ends[2];
    AUTO(close) int error_fd = memfd_create("stderr", MFD_CLOEXEC);
    if (error_fd < 0 || pipe2(ends, O_CLOEXEC) != 0)
        FAIL(err, ERR_UNAVAILABLE, "cannot start %s: %m", words[0]);
    AUTO(close) int output_fd = ends[0];
    pid_t pid = spawn(&(Program){words[0], words, environment, ends[1], error_fd});
    close(ends[1]);
    if (pid < 0)
        FAIL(err, ERR_UNAVAILABLE, "cannot start %s: %m", words[0]);
    AUTO(free) char *output = read_to_end(output_fd, words[0], stop_fd, err);
    if (!output)
        kill(pid, SIGKILL);
    int status;
    TEMP_FAILURE_RETRY(waitpid(pid, &status, 0));
    TRY(output);
    if (status != 0)
        LEAVE_AFTER(blame_command(words[0], status, error_fd, err));
    return TAKE(output);
}

static bool add_site_options(Words *words, const char *text, Error *err) {
    while (text && *(text += strspn(text, " "))) {
        int length = (int)strcspn(text, " ");
        if (length < 3 || strncmp(text, "--", 2) != 0)
            FAIL(err, ERR_INVALID, "--slurm-options takes words like --name=value, not \"%.*s\"",
                 length, text);
        for (size_t i = 0; i < COUNT_OF(reserved_options); i++)
            if (strncmp(text, reserved_options[i], strcspn(text, "= ")) == 0) // or an abbreviation
                FAIL(err, ERR_INVALID, "--slurm-options cannot hold %s", reserved_options[i]);
        ADD(words, "%.*s", length, text);
        text += length;
    }
    return true;
}

static bool mentions(const Error *err, const char *const *phrases, size_t count) {
    for (size_t i = 0; i < count; i++)
        if (strcasestr(err->detail, phrases[i]))
            return true;
    return false;
}

static char *sbatch(const SlurmOptions *options, const Submission *submission, int stop_fd,
                    Error *err) {
    AUTO(words_free) Words words = {};
    ADD(&words, "sbatch");
    TRY(add_site_options(&words, options->options, err)); // first, so that the others win
    // The script keeps its own output, so that no path is read as a pattern with %.
    ADD(&words, "--output=/dev/null");
    ADD(&words, "--chdir=/");
    ADD(&words, "--export=ALL");
    ADD(&words, "--propagate=NONE");
    ADD(&words, "--parsable");
    ADD(&words, "--nodes=1");
    ADD(&words, "--ntasks=1");
    ADD(&words, "--cpus-per-task=%" PRId64, options->cpus);
    ADD(&words, "--job-name=%s", submission->name);
    if (options->partition)
        ADD(&words, "--partition=%s", options->partition);
    if (options->account)
        ADD(&words, "--account=%s", options->account);
    if (options->qos)
        ADD(&words, "--qos=%s", options->qos);
    if (options->memory_bytes != FIELD_UNSET)
        ADD(&words, "--mem=%" PRId64 "M", (options->memory_bytes + (1 << 20) - 1) >> 20);
    if (submission->seconds != FIELD_UNSET)
        ADD(&words, "--time=%" PRId64, (submission->seconds + 59) / 60);
    if (submission->indexes)
        ADD(&words, "--array=%s", submission->indexes);
    for (char *const *word = submission->script; *word; word++)
        ADD(&words, "%s", *word);
    if (words.failed)
        FAIL(err, ERR_INVALID, "there are too many --slurm-options, or there is no memory");
    char *output = run(words.items, stop_fd, err);
    if (!output && mentions(err, passing_troubles, COUNT_OF(passing_troubles)))
        err->code = ERR_UNAVAILABLE;
    if (!output && mentions(err, submission_limits, COUNT_OF(submission_limits)))
        err->code = ERR_TOO_MANY;
    return output;
}

int64_t slurm_submit(const SlurmOptions *options, const Submission *submission, int stop_fd,
                     Error *err) {
    AUTO(free) char *output = sbatch(options, submission, stop_fd, err);
    TRY(output);
    char *end;
    int64_t id = strtoll(output, &end, 10);
    if (id <= 0 || !strchr(";\n", *end)) // a site's wrapper may talk; squeue will tell the id
        FAIL(err, ERR_UNAVAILABLE, "sbatch gave no job id");
    return id;
}

bool slurm_try_options(const SlurmOptions *options, int64_t seconds, Error *err) {
    char last[24];
    snprintf(last, sizeof last, "%" PRId64, options->max_parts - 1);
    Submission trial = {SLURM_NAME_PREFIX "trial", options->max_parts > 1 ? last : nullptr, seconds,
                        (char *[]){"--test-only", "--wrap=true", nullptr}};
    AUTO(free) char *output = sbatch(options, &trial, -1, err);
    // A trial says this of nodes that are drained or down too, though a real job would be queued.
    if (!output && (err->code == ERR_TOO_MANY || strcasestr(err->detail, "node configuration")))
        err->code = ERR_UNAVAILABLE;
    return output != nullptr;
}

static json_t *printable(char *text) {
    return json_string(text_printable(text));
}

static bool add_row(json_t *jobs, char *line, Error *err) {
    char *name = strsep(&line, "|"), *id = strsep(&line, "|"), *index = strsep(&line, "|"),
         *state = strsep(&line, "|"), *node = strsep(&line, "|");
    if (!line || strncmp(name, SLURM_NAME_PREFIX, strlen(SLURM_NAME_PREFIX)) != 0)
        return true;
    if (!json_object_get(jobs, text_printable(name)))
        json_object_set_new(jobs, name, json_object());
    json_t *row = json_pack("{sI so so so}", "id", (json_int_t)strtoll(id, nullptr, 10), "state",
                            printable(state), "node", printable(node), "reason", printable(line));
    if (json_object_set_new(json_object_get(jobs, name),
                            strcmp(index, "N/A") == 0 ? "0" : text_printable(index), row) != 0)
        FAIL(err, ERR_NO_MEMORY, "out of memory");
    return true;
}

json_t *slurm_list(int stop_fd, Error *err) {
    // Without --all, a job in a hidden partition would seem to be gone.
    AUTO(free) char *output = run((char *[]){"squeue", "--me", "--all", "--states=all", "--array",
                                             "--noheader", "--format=%j|%F|%K|%T|%N|%r", nullptr},
                                  stop_fd, err);
    TRY(output);
    json_auto_t *jobs = json_made(json_object(), err);
    TRY(jobs);
    for (char *rest = output; rest;)
        TRY(add_row(jobs, strsep(&rest, "\n"), err));
    return TAKE(jobs);
}

bool slurm_has_ended(const char *state) {
    for (size_t i = 0; i < COUNT_OF(final_states); i++)
        if (strcmp(state, final_states[i]) == 0)
            return true;
    return false;
}

bool slurm_cancel(int64_t id, int stop_fd, Error *err) {
    char text[24];
    snprintf(text, sizeof text, "%" PRId64, id);
    AUTO(free) char *output = run((char *[]){"scancel", "--quiet", text, nullptr}, stop_fd, err);
    return output != nullptr;
}
