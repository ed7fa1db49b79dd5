#include "service/events/tables/array_sets.h"

#include <inttypes.h>
#include <stdio.h>
#include <strings.h>

enum { ALL_ROLES = (1 << ROLE_COUNT) - 1, XY_ROLES = 1 << ROLE_X | 1 << ROLE_Y };

// Without the `path` option, only the sets of the highest rank in the file compete.
typedef enum {
    RANK_NONE,
    RANK_UNLIKELY, // empty, or with other columns than events have
    RANK_SHAPED,   // four columns, and nothing else to go by
    RANK_NAMED,
} Rank;

typedef struct {
    const Array *first;
    size_t siblings; // how many arrays the group has; 0 if the set is the array `first`
    Rank rank;
} Set;

typedef ARRAY(Set) Sets;

static void auto_sets(Sets *sets) {
    free(sets->items);
}

// The length of the path of the array's group, which is 0 for the root.
static size_t parent_length(const Array *array) {
    return (size_t)(array_name(array) - array->path) - 1;
}

static int compare_parents(const Array *a, const Array *b) {
    size_t length_a = parent_length(a), length_b = parent_length(b);
    int order = memcmp(a->path, b->path, MIN(length_a, length_b));
    return order ? order : (length_a > length_b) - (length_a < length_b);
}

static int compare_arrays(const void *left, const void *right) {
    const Array *a = left, *b = right;
    int order = compare_parents(a, b);
    return order ? order : (a->position > b->position) - (a->position < b->position);
}

static int set_path_length(const Set *set) {
    return (int)(set->siblings ? MAX(parent_length(set->first), 1) : strlen(set->first->path));
}

static bool is_plain(const Array *array) {
    return array->members.count == 1 && !*array->members.items->name;
}

static bool is_vector(const Array *array) {
    return array->outer == 1 || array->inner == 1 || (array->outer == 0 && array->inner == 0);
}

static bool is_xy(const Array *array) {
    return (!strcasecmp(array_name(array), "xy") || !strcasecmp(array_name(array), "xys")) &&
           (array->inner == 2 || array->outer == 2);
}

static unsigned role_bit(const char *name) {
    return 1U << column_label(name, strlen(name)).role & ALL_ROLES;
}

// Whether an array can be one column of its group's events, or two.
static bool is_field(const Array *array) {
    return is_plain(array) && (is_xy(array) || is_vector(array));
}

static unsigned field_roles(const Array *array) {
    return is_xy(array) ? XY_ROLES : role_bit(array_name(array));
}

static uint64_t field_rows(const Array *array) {
    return array_items(array) / (is_xy(array) ? 2 : 1);
}

// The number of columns of a plain array as a table.
static uint64_t table_width(const Array *array) {
    if (array->outer == ROLE_COUNT || array->inner == ROLE_COUNT)
        return ROLE_COUNT;
    return MIN(array->outer, array->inner);
}

static Rank rank_array(const Array *array, bool alone) {
    bool plain = is_plain(array);
    uint64_t width = plain ? table_width(array) : array->members.count;
    if (width < ROLE_COUNT || width > MAX_COLUMNS || (!plain && !is_vector(array)))
        return RANK_NONE;
    bool says_events = strcasestr(array_name(array), "event");
    if (plain && is_vector(array) && !alone && (!says_events || field_roles(array)))
        return RANK_NONE; // four numbers are one event only where nothing else is likelier
    unsigned roles = 0;
    for (size_t i = 0; i < array->members.count; i++)
        roles |= role_bit(array->members.items[i].name);
    if (array_items(array) == 0)
        return RANK_UNLIKELY;
    if (roles == ALL_ROLES)
        return RANK_NAMED;
    if (width > ROLE_COUNT)
        return RANK_UNLIKELY;
    return says_events ? RANK_NAMED : RANK_SHAPED;
}

static Rank rank_group(const Array *first, size_t count) {
    unsigned roles = 0;
    bool empty = true;
    for (const Array *array = first; array < first + count; array++)
        if ((is_field(array) || array->obstacle) && field_roles(array)) {
            roles |= field_roles(array);
            empty &= array_items(array) == 0;
        }
    if ((roles & XY_ROLES) != XY_ROLES)
        return RANK_NONE;
    return roles == ALL_ROLES && !empty ? RANK_NAMED : RANK_UNLIKELY;
}

static bool set_is_named(const Set *set, const char *name) {
    size_t length = (size_t)set_path_length(set), name_length = strlen(name);
    return length >= name_length &&
           memcmp(set->first->path + length - name_length, name, name_length) == 0;
}

// An ATIS camera's exposure measurements, EM, have the same fields as its events, TD.
static void demote_exposures(Sets *sets) {
    bool has_td = false;
    for (size_t i = 0; i < sets->count; i++)
        has_td |= set_is_named(&sets->items[i], "/TD");
    for (size_t i = 0; has_td && i < sets->count; i++)
        if (set_is_named(&sets->items[i], "/EM"))
            sets->items[i].rank = RANK_NONE;
}

static bool find_sets(Sets *sets, Arrays *arrays, Error *err) {
    Array *list = arrays->list.items;
    size_t count = arrays->list.count;
    if (count)
        qsort(list, count, sizeof *list, compare_arrays);
    for (size_t first = 0, end = 0; first < count; first = end) {
        while (end < count && compare_parents(&list[first], &list[end]) == 0)
            end++;
        Set group = {&list[first], end - first, rank_group(&list[first], end - first)};
        TRY(!group.rank || PUSH(*sets, group, err));
        for (size_t i = first; i < end; i++) {
            Set single = {&list[i], 0, rank_array(&list[i], count == 1)};
            TRY(!single.rank || PUSH(*sets, single, err));
        }
    }
    demote_exposures(sets);
    return true;
}

typedef struct {
    char text[400];
    size_t count;
} Listing;

static void listing_add(Listing *listing, const char *path, int length) {
    enum { LONGEST = 120 };
    size_t used = strlen(listing->text), room = sizeof listing->text - used;
    if (room > LONGEST + sizeof ", , ...")
        snprintf(listing->text + used, room, "%s%.*s", used ? ", " : "", MIN(length, LONGEST),
                 path);
    else if (strcmp(listing->text + used - 3, "...") != 0)
        snprintf(listing->text + used, room, ", ...");
    listing->count++;
}

static Listing list_sets(const Sets *sets, Rank lowest, const Set *except) {
    Listing listing = {};
    for (const Set *set = sets->items; set < sets->items + sets->count; set++)
        if (set->rank >= lowest && set != except)
            listing_add(&listing, set->first->path, set_path_length(set));
    return listing;
}

static const char *first_obstacle(const Arrays *arrays) {
    for (size_t i = 0; i < arrays->list.count; i++)
        if (arrays->list.items[i].obstacle)
            return arrays->list.items[i].obstacle;
    return nullptr;
}

static bool refuse_without_sets(const Arrays *arrays, Error *err) {
    if (first_obstacle(arrays))
        FAIL(err, ERR_UNREADABLE, "%s", first_obstacle(arrays));
    Listing listing = {};
    for (size_t i = 0; i < arrays->list.count; i++) {
        const char *path = arrays->list.items[i].path;
        if (path[1])
            listing_add(&listing, path, (int)strlen(path));
    }
    FAIL(err, ERR_NO_EVENTS,
         "the file holds no events, which are records with the fields x, y, t and p, one array for "
         "each of those, or an N x 4 table%s%s",
         listing.count ? "; its arrays are " : "", listing.text);
}

// Whether the set is at `wanted`, which has no slash at either end, or else anywhere below it.
static bool set_matches(const Set *set, const char *wanted, size_t length, bool exactly) {
    const char *path = set->first->path + 1;
    size_t own = (size_t)set_path_length(set) - 1;
    if (own < length || memcmp(path, wanted, length) != 0)
        return false;
    return own == length || (!exactly && (length == 0 || path[length] == '/'));
}

// Keeps the set that the option names, or else those in the group that it names.
static bool keep_named(Sets *sets, const char *option, const Arrays *arrays, Error *err) {
    const char *wanted = option + strspn(option, "/");
    size_t length = strlen(wanted), kept = 0;
    while (length && wanted[length - 1] == '/')
        length--;
    for (int exactly = 1; exactly >= 0 && !kept; exactly--)
        for (size_t i = 0; i < sets->count; i++)
            if (set_matches(&sets->items[i], wanted, length, exactly))
                sets->items[kept++] = sets->items[i];
    const char *obstacle = first_obstacle(arrays);
    if (!kept)
        FAIL(err, ERR_INVALID, "there are no events at %.120s; set \"path\" to one of %s%s%s",
             option, list_sets(sets, RANK_NONE, nullptr).text, obstacle ? "; " : "",
             obstacle ? obstacle : "");
    sets->count = kept;
    return true;
}

static const Set *choose_set(const Sets *sets, Sink *sink, Error *err) {
    const Set *best = sets->items;
    for (const Set *set = best; set < sets->items + sets->count; set++)
        best = set->rank > best->rank ? set : best;
    Listing rivals = list_sets(sets, best->rank, nullptr);
    if (rivals.count > 1)
        FAIL(err, ERR_AMBIGUOUS, "the file holds %zu sets of events; set \"path\" to one of %s",
             rivals.count, rivals.text);
    if (sets->count > 1)
        sink_warn(sink, "took the events from %.*s, not from %s (set \"path\" to change that)",
                  MIN(set_path_length(best), 100), best->first->path,
                  list_sets(sets, RANK_NONE, best).text);
    return best;
}

static void add_column(ArrayTable *table, const char *name, const Member *member, size_t offset) {
    table->columns[table->width++] = (ArrayColumn){
        name, table->strand_count - 1, member->offset + offset, member->type, member->unit};
}

// Adds a plain array as `width` columns, which `names` may name.
static void add_matrix(ArrayTable *table, const Array *array, size_t width,
                       const char *const *names) {
    bool interleaved = array->inner == width && (array->outer != width || !array->column_major);
    for (size_t i = 0; i < width; i++) {
        if (!interleaved || i == 0)
            table->strands[table->strand_count++] =
                (Strand){array, i * table->rows, interleaved ? width : 1};
        add_column(table, names ? names[i] : nullptr, array->members.items,
                   interleaved ? i * array->item_bytes : 0);
    }
}

static void lay_out_array(ArrayTable *table, const Array *array, Sink *sink) {
    if (is_plain(array)) {
        table->rows = array_items(array) / table_width(array);
        add_matrix(table, array, table_width(array), nullptr);
        if (array->outer == array->inner)
            sink_warn(sink, "the table is square; took each row as an event");
        return;
    }
    table->rows = array_items(array);
    table->strands[table->strand_count++] = (Strand){array, 0, 1};
    for (size_t i = 0; i < array->members.count; i++)
        add_column(table, array->members.items[i].name, &array->members.items[i], 0);
}

// Adds the group's arrays that have the table's length and name a role, or else those that name
// none. Returns the roles.
static unsigned add_fields(ArrayTable *table, const Set *set, bool with_role) {
    unsigned roles = 0;
    for (const Array *array = set->first; array < set->first + set->siblings; array++) {
        if (!is_field(array) || field_rows(array) != table->rows ||
            (field_roles(array) != 0) != with_role || table->width + 2 > MAX_COLUMNS)
            continue;
        roles |= field_roles(array);
        if (is_xy(array))
            add_matrix(table, array, 2, (const char *[]){"x", "y"});
        else
            add_matrix(table, array, 1, (const char *[]){array_name(array)});
    }
    return roles;
}

static bool lay_out_group(ArrayTable *table, const Set *set, Error *err) {
    const Array *end = set->first + set->siblings;
    for (const Array *array = set->first; array < end; array++) {
        if (array->obstacle && field_roles(array))
            FAIL(err, ERR_UNREADABLE, "%s", array->obstacle);
        if (is_field(array) && field_roles(array) & 1 << ROLE_X)
            table->rows = MAX(table->rows, field_rows(array));
    }
    unsigned roles = add_fields(table, set, true);
    for (const Array *array = set->first; array < end; array++)
        if (is_field(array) && field_roles(array) & ~roles)
            FAIL(err, ERR_UNREADABLE, "%.200s has %" PRIu64 " values, but x has %" PRIu64,
                 array->path, field_rows(array), table->rows);
    if (roles != ALL_ROLES)
        add_fields(table, set, false);
    return true;
}

bool array_sets_choose(ArrayTable *table, Arrays *arrays, const Reading *reading, Error *err) {
    AUTO(sets) Sets sets = {};
    TRY(find_sets(&sets, arrays, err));
    if (sets.count == 0)
        return refuse_without_sets(arrays, err);
    const char *option = reading->options->path, *obstacle = first_obstacle(arrays);
    TRY(!option || keep_named(&sets, option, arrays, err));
    const Set *set = choose_set(&sets, reading->sink, err);
    TRY(set);
    if (obstacle && !option && set->rank < RANK_SHAPED) // the events are likelier behind it
        FAIL(err, ERR_UNREADABLE, "%s", obstacle);
    if (obstacle && !option)
        sink_warn(reading->sink, "skipped a part of the file: %s", obstacle);
    snprintf(table->path, sizeof table->path, "%.*s", set_path_length(set), set->first->path);
    if (set->siblings)
        return lay_out_group(table, set, err);
    lay_out_array(table, set->first, reading->sink);
    return true;
}
