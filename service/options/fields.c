#include "service/options/fields.h"

#include <errno.h>
#include <math.h>
#include <stdio.h>
#include <string.h>
#include <strings.h>

#include "common/memory.h"
#include "common/text.h"

enum { PATH_SIZE = 128, LIST_SIZE = 512 };

const Field *fields_find(const Field *fields, const char *name) {
    for (; fields->name; fields++)
        if (strcmp(fields->name, name) == 0)
            return fields;
    return nullptr;
}

static void list_add(char list[LIST_SIZE], const char *item) {
    size_t used = strlen(list);
    snprintf(list + used, LIST_SIZE - used, "%s%s", used ? ", " : "", item);
}

static bool refuse_unknown(const Field *fields, const char *prefix, const char *name, Error *err) {
    char known[LIST_SIZE] = "";
    for (; fields->name; fields++)
        list_add(known, fields->name);
    FAIL(err, ERR_INVALID, "unknown field \"%s%.80s\"; the fields are: %s", prefix, name,
         *known ? known : "none");
}

// Says what the field takes. `got` is the refused value as the user wrote it.
static bool refuse(const Field *field, const char *path, const char *got, Error *err) {
    char wanted[LIST_SIZE] = "";
    switch (field->type) {
    case FIELD_BOOL:
        list_add(wanted, "true or false");
        break;
    case FIELD_INTEGER:
        snprintf(wanted, LIST_SIZE, "a whole number from %.0f to %.0f", field->min, field->max);
        break;
    case FIELD_NUMBER:
        snprintf(wanted, LIST_SIZE, "a number from %g to %g", field->min, field->max);
        break;
    case FIELD_TEXT:
        snprintf(wanted, LIST_SIZE, "UTF-8 text that is not empty");
        if (field->max > 0)
            snprintf(wanted, LIST_SIZE, "UTF-8 text of 1 to %.0f bytes", field->max);
        break;
    case FIELD_CHOICE:
        for (const char *const *choice = field->choices; *choice; choice++)
            list_add(wanted, *choice);
        FAIL(err, ERR_INVALID, "\"%s\" must be one of %s, not %.80s", path, wanted, got);
    case FIELD_INTEGERS:
        snprintf(wanted, LIST_SIZE, "a list of 1 to %zu whole numbers, each from %.0f to %.0f",
                 field->max_items, field->min, field->max);
        break;
    case FIELD_TEXTS:
        snprintf(wanted, LIST_SIZE, "a list of 1 to %zu texts, none empty", field->max_items);
        break;
    case FIELD_OBJECT:
        list_add(wanted, field->switchable ? "true, false or an object" : "an object");
        break;
    }
    FAIL(err, ERR_INVALID, "\"%s\" must be %s, not %.80s", path, wanted, got);
}

// JSON does not tell 1e4 from 10000, so a real counts where it is exactly whole.
static json_t *check_integer(const Field *field, const json_t *value) {
    double number = json_number_value(value);
    long double exact = json_is_integer(value) ? (long double)json_integer_value(value) : number;
    TRY(json_is_number(value) && exact >= field->min && exact <= field->max);
    if (json_is_integer(value))
        return json_integer(json_integer_value(value));
    TRY(number == trunc(number) && fabs(number) <= 0x1p53);
    return json_integer((json_int_t)number);
}

static json_t *check_text(const Field *field, const json_t *value) {
    size_t length = json_string_length(value);
    TRY(length > 0 && (field->max == 0 || (double)length <= field->max));
    return json_copy((json_t *)value);
}

static json_t *check_list(const Field *field, const json_t *value) {
    size_t count = json_array_size(value);
    TRY(count > 0 && count <= field->max_items);
    json_auto_t *list = json_array();
    for (size_t i = 0; i < count; i++) {
        const json_t *item = json_array_get(value, i);
        TRY(json_array_append_new(list, field->type == FIELD_INTEGERS
                                            ? check_integer(field, item)
                                            : check_text(field, item)) == 0);
    }
    return TAKE(list);
}

// Stores the value at `slot` and returns its canonical form, or null if the field cannot take it.
static json_t *check(void *slot, const Field *field, const json_t *value) {
    json_t *checked;
    switch (field->type) {
    case FIELD_BOOL:
        TRY(json_is_boolean(value));
        *(bool *)slot = json_is_true(value);
        return json_boolean(json_is_true(value));
    case FIELD_INTEGER:
        checked = check_integer(field, value);
        *(int64_t *)slot = json_integer_value(checked);
        return checked;
    case FIELD_NUMBER: {
        double number = *(double *)slot = json_number_value(value);
        TRY(json_is_number(value) && number >= field->min && number <= field->max);
        return json_real(number);
    }
    case FIELD_TEXT:
        checked = check_text(field, value);
        *(const char **)slot = json_string_value(checked);
        return checked;
    case FIELD_CHOICE:
        for (int i = 0; json_is_string(value) && field->choices[i]; i++)
            if (strcasecmp(field->choices[i], json_string_value(value)) == 0) {
                *(int *)slot = i;
                return json_string(field->choices[i]);
            }
        return nullptr;
    default:
        return *(json_t **)slot = check_list(field, value);
    }
}

static void store_unset(void *slot, const Field *field) {
    if (field->type == FIELD_INTEGER)
        *(int64_t *)slot = FIELD_UNSET;
    else if (field->type == FIELD_BOOL || field->switchable)
        *(bool *)slot = false;
    else if (field->type == FIELD_NUMBER)
        *(double *)slot = 0;
    else if (field->type == FIELD_CHOICE)
        *(int *)slot = 0;
    else if (field->type != FIELD_OBJECT)
        *(void **)slot = nullptr;
    else
        for (const Field *member = field->members; member->name; member++)
            store_unset((char *)slot + member->offset, member);
}

static json_t *number_from_text(const char *text) {
    char *end;
    errno = 0;
    long long whole = strtoll(text, &end, 10);
    if (end != text && !*end && !errno)
        return json_integer(whole);
    double real = strtod(text, &end);
    return end != text && !*end ? json_real(real) : nullptr;
}

static json_t *list_from_text(const Field *field, const char *text) {
    AUTO(free) char *copy = strdup(text);
    json_auto_t *list = json_array();
    for (char *rest = copy, *item; (item = strsep(&rest, ","));)
        TRY(json_array_append_new(list, field->type == FIELD_INTEGERS ? number_from_text(item)
                                                                      : json_string(item)) == 0);
    return TAKE(list);
}

// Null if the text cannot stand for a value of the field's type.
static json_t *from_text(const Field *field, const char *text) {
    switch (field->switchable && *text != '{' ? FIELD_BOOL : field->type) {
    case FIELD_BOOL:
        if (strcasecmp(text, "true") == 0 || strcmp(text, "1") == 0)
            return json_true();
        return strcasecmp(text, "false") == 0 || strcmp(text, "0") == 0 ? json_false() : nullptr;
    case FIELD_INTEGER:
    case FIELD_NUMBER:
        return number_from_text(text);
    case FIELD_INTEGERS:
    case FIELD_TEXTS:
        return list_from_text(field, text);
    case FIELD_OBJECT:
        return json_loads(text, JSON_REJECT_DUPLICATES, nullptr);
    default:
        return json_string(text);
    }
}

static json_t *parse_object(void *target, const Field *fields, const json_t *given,
                            const char *prefix, Error *err);

static json_t *parse_nested(void *slot, const Field *field, const json_t *value, const char *prefix,
                            Error *err) {
    if (json_is_false(value)) {
        store_unset(slot, field);
        return json_false();
    }
    if (field->switchable)
        *(bool *)slot = true;
    return parse_object(slot, field->members, json_is_true(value) ? nullptr : value, prefix, err);
}

static json_t *parse_object(void *target, const Field *fields, const json_t *given,
                            const char *prefix, Error *err) {
    const char *key;
    json_t *value;
    json_object_foreach((json_t *)given, key, value) {
        TRY(fields_find(fields, key) || refuse_unknown(fields, prefix, key, err));
    }
    json_auto_t *resolved = json_object();
    for (const Field *field = fields; field->name; field++) {
        void *slot = (char *)target + field->offset;
        json_auto_t *fallback = field->fallback ? from_text(field, field->fallback) : nullptr;
        value = json_object_get(given, field->name);
        value = value ? value : fallback;
        if (!value) {
            store_unset(slot, field);
            continue;
        }
        char path[PATH_SIZE];
        bool switched = field->switchable && json_is_boolean(value);
        bool nested = field->type == FIELD_OBJECT && (json_is_object(value) || switched);
        snprintf(path, sizeof path, "%s%s%s", prefix, field->name, nested ? "." : "");
        json_t *checked = nullptr;
        if (nested)
            TRY(checked = parse_nested(slot, field, value, path, err));
        else if (field->type != FIELD_OBJECT)
            checked = check(slot, field, value);
        if (!checked) {
            AUTO(free) char *got = json_dumps(value, JSON_ENCODE_ANY | JSON_REAL_PRECISION(15));
            LEAVE_AFTER(refuse(field, path, got ? got : "that", err));
        }
        if (json_object_set_new(resolved, field->name, checked) != 0)
            FAIL(err, ERR_NO_MEMORY, "out of memory");
    }
    return TAKE(resolved);
}

json_t *fields_parse(void *target, const Field *fields, const json_t *given, Error *err) {
    if (given && !json_is_object(given))
        FAIL(err, ERR_INVALID, "expected a JSON object");
    return parse_object(target, fields, given, "", err);
}

bool fields_set_text(json_t *object, const Field *fields, const char *name, const char *text,
                     Error *err) {
    const char *dot = strchr(name, '.');
    AUTO(free) char *head = text_format(err, "%.*s", (int)strcspn(name, "."), name);
    TRY(head);
    const Field *field = fields_find(fields, head);
    if (!field || (dot && field->type != FIELD_OBJECT))
        return refuse_unknown(fields, "", name, err);
    if (dot) {
        if (json_is_false(json_object_get(object, head)))
            FAIL(err, ERR_INVALID, "\"%s\" is false, so \"%s\" has no use", head, name);
        if (!json_is_object(json_object_get(object, head)))
            json_object_set_new(object, head, json_object());
        return fields_set_text(json_object_get(object, head), field->members, dot + 1, text, err);
    }
    if (json_object_set_new(object, name, from_text(field, text)) == 0)
        return true;
    char quoted[PATH_SIZE];
    snprintf(quoted, sizeof quoted, "\"%.70s\"", text);
    return refuse(field, name, quoted, err);
}

char *fields_dump(const json_t *resolved, Error *err) {
    char *text = json_dumps(resolved, 0);
    if (!text)
        FAIL(err, ERR_NO_MEMORY, "out of memory");
    return text;
}
