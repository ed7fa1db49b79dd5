#include "api/cli/flags.h"

#include <ctype.h>
#include <string.h>

#include "common/text.h"

#define VARIABLE_PREFIX "EVENT_LSTM_"
#define BLANKS " \t\r\n"

enum { NAME_SIZE = 64, MAX_FLAGS = 96, HELP_COLUMN = 30, HELP_WIDTH = 100 };

typedef struct {
    const Field *field;
    char path[NAME_SIZE]; // "window.duration_us"
    char name[NAME_SIZE]; // "--window-duration-us"
} Flag;

typedef struct {
    Flag items[MAX_FLAGS];
    size_t count;
} Flags;

static bool listed(const char *const *names, const char *name) {
    for (; names && *names; names++)
        if (strcmp(*names, name) == 0)
            return true;
    return false;
}

static void dash(char *name) {
    while ((name = strpbrk(name, "._")))
        *name = '-';
}

static void collect(Flags *flags, const FlagGroup *group, const Field *fields, const char *parent) {
    for (const Field *field = fields; field->name && flags->count < MAX_FLAGS; field++) {
        Flag flag = {.field = field};
        snprintf(flag.path, NAME_SIZE, "%.20s%s%.28s", parent, *parent ? "." : "", field->name);
        if (listed(group->hidden, flag.path))
            continue;
        snprintf(flag.name, NAME_SIZE, "--%.10s%.50s",
                 listed(group->prefixed, flag.path) ? group->prefix : "", flag.path);
        dash(flag.name);
        flags->items[flags->count++] = flag;
        if (field->type == FIELD_OBJECT)
            collect(flags, group, field->members, flag.path);
    }
}

static Flags flags_of(const FlagGroup *group) {
    Flags flags = {};
    collect(&flags, group, group->fields, "");
    return flags;
}

static size_t quoted_length(const char *at, const char *name) {
    size_t length = strlen(name);
    return *at == '"' && strncmp(at + 1, name, length) == 0 && at[length + 1] == '"' ? length + 2
                                                                                     : 0;
}

// The length of the mention of `flag` that starts at `at`, or 0: its path or its name in quotes, or
// the bare path where that cannot be a word of the sentence (time_unit, width=640).
static size_t mention(const char *at, const char *start, const Flag *flag) {
    if (*at == '"')
        return MAX(quoted_length(at, flag->path), quoted_length(at, flag->field->name));
    size_t length = strlen(flag->path);
    bool starts_word = at == start || strchr(" (", at[-1]);
    if (!starts_word || strncmp(at, flag->path, length) != 0)
        return 0;
    bool ends_word = !isalnum((unsigned char)at[length]) && at[length] != '_';
    return at[length] == '=' || (ends_word && strpbrk(flag->path, "._")) ? length : 0;
}

void flags_reword(const FlagGroup *group, Error *err) {
    Flags flags = flags_of(group);
    char text[sizeof err->detail + NAME_SIZE];
    char *out = text;
    for (const char *at = err->detail; *at && out < text + sizeof err->detail;) {
        size_t i = 0, length = 0;
        // After "not" comes the value that the user gave, which may look like a field's name.
        bool is_value = at - err->detail >= 4 && strncmp(at - 4, "not ", 4) == 0;
        while (!is_value && i < flags.count &&
               !(length = mention(at, err->detail, &flags.items[i])))
            i++;
        if (length)
            out = stpcpy(out, flags.items[i].name);
        else
            *out++ = *at;
        at += MAX(length, 1);
    }
    error_set(err, err->code, "%.*s", (int)(out - text), text);
}

// The index of the group that has the flag, or -1.
static int find_flag(Flag *found, const FlagGroup *const *groups, const char *word) {
    char name[NAME_SIZE];
    snprintf(name, sizeof name, "%.*s", (int)strcspn(word, "="), word);
    dash(name);
    for (int g = 0; g < MAX_FLAG_GROUPS && groups[g]; g++) {
        Flags flags = flags_of(groups[g]);
        for (size_t i = 0; i < flags.count; i++)
            if (strcmp(flags.items[i].name, strcmp(name, "-o") == 0 ? "--output" : name) == 0) {
                *found = flags.items[i];
                return g;
            }
    }
    return -1;
}

static bool was_given(const json_t *values, const char *path) {
    const char *dot = strchr(path, '.');
    return dot ? was_given(json_object_getn(values, path, (size_t)(dot - path)), dot + 1)
               : json_object_get(values, path) != nullptr;
}

static bool set_flag(json_t *values, const FlagGroup *group, const Flag *flag, const char *text,
                     Error *err) {
    if (!text || !*text)
        FAIL(err, ERR_INVALID, "%s needs a value", flag->name);
    if (flag->field->switchable && json_is_object(json_object_get(values, flag->path))) {
        if (strcmp(text, "true") != 0)
            FAIL(err, ERR_INVALID, "%s %.80s would undo an earlier flag", flag->name, text);
        return true;
    }
    if (was_given(values, flag->path))
        FAIL(err, ERR_INVALID, "%s is given twice", flag->name);
    if (listed(group->paths, flag->path))
        json_object_set_new(values, flag->path, json_string_nocheck(text));
    else if (!fields_set_text(values, group->fields, flag->path, text, err)) {
        // The message names a nested field without its parent.
        const char *rest = strstr(err->detail, " must be ");
        if (!rest)
            flags_reword(group, err);
        FAIL(err, ERR_INVALID, "%s%s", rest ? flag->name : "", rest ? rest : err->detail);
    }
    return true;
}

// Takes the flag at words[0] and its value, and returns how many words that was.
static int take_flag(Arguments *arguments, char *const *words, const FlagGroup *const *groups,
                     Error *err) {
    Flag flag;
    int g = find_flag(&flag, groups, words[0]);
    if (g < 0)
        FAIL(err, ERR_INVALID, "unknown flag %.*s", (int)MIN(strcspn(words[0], "="), 80), words[0]);
    const char *equals = strchr(words[0], '='), *next = words[1];
    bool is_switch =
        flag.field->type == FIELD_BOOL || (flag.field->switchable && !(next && *next == '{'));
    bool takes_next =
        !equals && next &&
        (is_switch ? listed(NAMES("true", "false"), next) : strncmp(next, "--", 2) != 0);
    const char *text = equals ? equals + 1 : takes_next ? next : is_switch ? "true" : nullptr;
    TRY(set_flag(arguments->values[g], groups[g], &flag, text, err));
    return 1 + takes_next;
}

static size_t struct_size(const Field *fields) {
    size_t size = 0;
    for (; fields->name; fields++)
        size =
            MAX(size, fields->offset + (fields->type == FIELD_OBJECT ? struct_size(fields->members)
                                                                     : sizeof(int64_t)));
    return size;
}

// Checks the bounds now, so that no mistake shows only after a long import.
static bool check_values(const json_t *values, const FlagGroup *group, Error *err) {
    AUTO(free) void *target = allocate(struct_size(group->fields), 1, err);
    TRY(target);
    json_auto_t *checked = fields_parse(target, group->fields, values, err);
    if (!checked)
        flags_reword(group, err);
    return checked != nullptr;
}

typedef struct {
    char text[sizeof VARIABLE_PREFIX + NAME_SIZE];
} Variable;

static Variable variable_of(const Flag *flag) {
    Variable variable = {VARIABLE_PREFIX};
    char *out = variable.text + strlen(VARIABLE_PREFIX);
    for (const char *at = flag->name + strlen("--"); *at; at++)
        *out++ = *at == '-' ? '_' : (char)toupper((unsigned char)*at);
    return variable;
}

// Files of variables often leave a blank or a carriage return beside the value.
static char *trimmed(const char *text, Error *err) {
    text += strspn(text, BLANKS);
    size_t length = strlen(text);
    while (length > 0 && strchr(BLANKS, text[length - 1]))
        length--;
    return text_format(err, "%.*s", (int)length, text);
}

static const char *spell_switch(const char *text) {
    if (strcasecmp(text, "yes") == 0 || strcasecmp(text, "on") == 0)
        return "true";
    return strcasecmp(text, "no") == 0 || strcasecmp(text, "off") == 0 ? "false" : text;
}

// Sets each flag that was not given from its variable, unless that is empty.
static bool read_environment(Arguments *arguments, json_t *values, const FlagGroup *group,
                             Error *err) {
    Flags flags = flags_of(group);
    for (const Flag *flag = flags.items; flag < flags.items + flags.count; flag++) {
        Variable variable = variable_of(flag);
        AUTO(free) char *text = trimmed(getenv(variable.text) ?: "", err);
        TRY(text);
        if (!*text || was_given(values, flag->path))
            continue;
        json_object_set_new(arguments->variables, flag->name, json_string(variable.text));
        TRY(set_flag(values, group, flag,
                     flag->field->type == FIELD_BOOL ? spell_switch(text) : text, err));
    }
    return true;
}

void arguments_name_variable(const Arguments *arguments, Error *err) {
    const char *flag;
    json_t *variable;
    json_object_foreach(arguments->variables, flag, variable) {
        const char *at = strstr(err->detail, flag);
        if (at && at[strlen(flag)] != '-')
            error_set(err, err->code, "%s (%s sets %s)", err->detail, json_string_value(variable),
                      flag);
    }
}

Arguments *arguments_parse(char *const *words, const FlagGroup *const *groups, Error *err) {
    AUTO(arguments_free) Arguments *arguments = NEW(Arguments, err);
    TRY(arguments);
    for (int g = 0; g < MAX_FLAG_GROUPS; g++)
        arguments->values[g] = json_object();
    arguments->variables = json_object();
    for (bool flags_ended = false; *words;) {
        const char *word = *words;
        int used = 1;
        if (flags_ended || word[0] != '-' || !word[1])
            TRY(PUSH(arguments->files, word, err));
        else if (strcmp(word, "--") == 0)
            flags_ended = true;
        else if ((arguments->help = listed(NAMES("--help", "-h"), word)))
            return TAKE(arguments);
        else
            TRY(used = take_flag(arguments, words, groups, err));
        words += used;
    }
    for (int g = 0; g < MAX_FLAG_GROUPS && groups[g]; g++) {
        json_t *values = arguments->values[g];
        if ((groups[g]->environment && !read_environment(arguments, values, groups[g], err)) ||
            !check_values(values, groups[g], err))
            LEAVE_AFTER(arguments_name_variable(arguments, err));
    }
    return TAKE(arguments);
}

void arguments_free(Arguments *arguments) {
    if (!arguments)
        return;
    for (int g = 0; g < MAX_FLAG_GROUPS; g++)
        json_decref(arguments->values[g]);
    json_decref(arguments->variables);
    free(arguments->files.items);
    free(arguments);
}

// Prints the text in the help column, going on from `column`, and returns where it ended.
static int print_wrapped(FILE *out, int column, const char *text) {
    for (int length; *text; text += length + (text[length] == ' ')) {
        length = (int)strcspn(text, " ");
        if (column + 1 + length > HELP_WIDTH) {
            fputc('\n', out);
            column = 0;
        }
        column += fprintf(out, "%*s%.*s", MAX(HELP_COLUMN - column, 1), "", length, text);
    }
    return column;
}

static void print_flag(FILE *out, const FlagGroup *group, const Flag *flag) {
    static const char *const placeholders[] = {
        [FIELD_BOOL] = "",          [FIELD_INTEGER] = "N",  [FIELD_NUMBER] = "X",
        [FIELD_TEXT] = "TEXT",      [FIELD_CHOICE] = "",    [FIELD_INTEGERS] = "N,...",
        [FIELD_TEXTS] = "TEXT,...", [FIELD_OBJECT] = "JSON"};
    const Field *field = flag->field;
    int column =
        fprintf(out, "  %s%s %s", strcmp(flag->name, "--output") == 0 ? "-o, " : "", flag->name,
                listed(group->paths, flag->path)
                    ? "PATH"
                    : placeholders[field->switchable ? FIELD_BOOL : field->type]);
    for (int i = 0; field->type == FIELD_CHOICE && field->choices[i]; i++)
        column += fprintf(out, "%s%s", i ? "|" : "", field->choices[i]);
    Error help;
    error_set(&help, ERR_INVALID, "%s", field->help ? field->help : "");
    flags_reword(group, &help);
    if (field->fallback && field->type != FIELD_BOOL && field->type != FIELD_OBJECT)
        error_set(&help, ERR_INVALID, "%s (default: %s)", help.detail, field->fallback);
    print_wrapped(out, column < HELP_COLUMN - 1 ? column : HELP_WIDTH, help.detail);
    fputc('\n', out);
}

void flags_print_help(FILE *out, const FlagGroup *group) {
    Flags flags = flags_of(group);
    fprintf(out, "\n%s:\n", group->title);
    for (size_t i = 0; i < flags.count; i++)
        print_flag(out, group, &flags.items[i]);
    if (group->environment)
        fprintf(out, "  A missing flag is read from the environment: %s from %s%s.\n",
                flags.items[0].name, variable_of(&flags.items[0]).text,
                flags.count > 1 ? ", and so on" : "");
}
