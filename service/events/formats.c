#include "service/events/formats.h"

#include <ctype.h>
#include <stdio.h>
#include <strings.h>

// The options that only some formats take.
enum { TAKES_COLUMNS = 1, TAKES_TIME_UNIT = 2, TAKES_STREAM = 4, TAKES_PATH = 8 };
enum { TAKES_TABLE = TAKES_COLUMNS | TAKES_TIME_UNIT };

typedef struct {
    const Format *format;
    const char *spellings; // what users may call it, less punctuation, each between spaces
    unsigned takes;
} Row;

// Of two equally sure formats, the earlier wins.
static const Row rows[] = {
    {&format_evt2, " evt2 evt20 ", 0},
    {&format_evt21, " evt21 ", 0},
    {&format_evt3, " evt3 evt30 ", 0},
    {&format_dat, " dat ", 0},
    {&format_aedat1, " aedat1 aedat10 ", 0},
    {&format_aedat2, " aedat2 aedat20 ", 0},
    {&format_aedat3, " aedat3 aedat30 aedat31 ", TAKES_STREAM},
    {&format_es, " es eventstream ", 0},
    {&format_rosbag, " rosbag bag ros1 ros1bag ", TAKES_STREAM},
    {&format_aedat4, " aedat4 aedat40 ", TAKES_STREAM},
    {&format_npy, " npy numpy ", TAKES_TABLE},
    {&format_npz, " npz ", TAKES_TABLE | TAKES_PATH},
    {&format_mat, " mat matlab ", TAKES_TABLE | TAKES_PATH},
    {&format_hdf5, " hdf5 h5 hdf ", TAKES_TABLE | TAKES_PATH},
    {&format_text, " text txt csv tsv ", TAKES_TABLE},
    {&format_nmnist, " nmnist ncaltech ncaltech101 bin bs2 ", 0},
};

typedef struct {
    char text[256];
} Names;

static Names format_names() {
    Names names = {""};
    for (size_t i = 0; i < COUNT_OF(rows); i++) {
        size_t used = strlen(names.text);
        snprintf(names.text + used, sizeof names.text - used, "%s%s", i ? ", " : "",
                 rows[i].format->name);
    }
    return names;
}

static const Row *row_named(const char *typed, Error *err) {
    char word[32] = " ";
    size_t length = 1;
    for (const char *c = typed; *c && length < sizeof word - 2; c++)
        if (!strchr(" .-_", *c))
            word[length++] = (char)tolower((unsigned char)*c);
    word[length] = ' ';
    for (size_t i = 0; i < COUNT_OF(rows); i++)
        if (strstr(rows[i].spellings, word))
            return &rows[i];
    FAIL(err, ERR_INVALID, "\"format\" must be one of %s, not \"%.80s\"", format_names().text,
         typed);
}

static bool check_options(const Row *row, const ImportOptions *options, Error *err) {
    const char *name = row->format->name;
    if (options->columns && !(row->takes & TAKES_COLUMNS))
        FAIL(err, ERR_INVALID, "\"columns\" does not apply to %s, whose layout is fixed", name);
    if (options->time_unit != TIME_UNIT_AUTO && options->time_unit != TIME_UNIT_US &&
        !(row->takes & TAKES_TIME_UNIT))
        FAIL(err, ERR_INVALID, "\"time_unit\" does not apply to %s, whose times are microseconds",
             name);
    if (options->path && !(row->takes & TAKES_PATH))
        FAIL(err, ERR_INVALID, "\"path\" does not apply to %s, which has no named arrays", name);
    if (options->stream && !(row->takes & TAKES_STREAM))
        FAIL(err, ERR_INVALID, "\"stream\" does not apply to %s, which holds one stream", name);
    return true;
}

bool formats_check_named(const ImportOptions *options, Error *err) {
    if (!options->format)
        return true;
    const Row *row = row_named(options->format, err);
    return row && check_options(row, options, err);
}

static Match find_likeliest(const Row **likeliest, Bytes head, const char *name) {
    Match best = MATCH_NO;
    for (size_t i = 0; i < COUNT_OF(rows) && best != MATCH_SIGNATURE; i++) {
        Match match = rows[i].format->probe(head, name);
        if (match > best) {
            best = match;
            *likeliest = &rows[i];
        }
    }
    return best;
}

Match formats_match(Bytes head, const char *name) {
    return head.size > 0 ? find_likeliest(&(const Row *){nullptr}, head, name) : MATCH_NO;
}

// What people send by mistake, or in the hope that it is read.
static bool check_not_foreign(Bytes head, Error *err) {
    static const char PAGE[] = "a web page, as a failed download leaves; download it again";
    static const char *const kinds[][2] = {
        {"version https://git-lfs", "a Git LFS pointer; run \"git lfs pull\" to get the recording"},
        {"<!doctype html", PAGE},
        {"<html", PAGE},
        {"Rar!\x1a\x07", "a RAR archive; pack its content as zip, tar or 7z"},
        {"\x89MCAP", "MCAP, as in a ROS 2 bag; convert it to a ROS 1 bag"},
        {"SQLite format 3", "an SQLite database, as in a ROS 2 bag; convert it to a ROS 1 bag"},
        {"PAR1\x15", "a Parquet table; save it as CSV, NumPy or HDF5"},
    };
    for (size_t i = 0; i < COUNT_OF(kinds); i++) {
        size_t length = strlen(kinds[i][0]);
        if (head.size >= length && strncasecmp((const char *)head.data, kinds[i][0], length) == 0)
            FAIL(err, ERR_UNREADABLE, "the file is %s", kinds[i][1]);
    }
    return true;
}

const Format *formats_choose(Bytes head, const char *name, const ImportOptions *options,
                             Error *err) {
    const Row *chosen = nullptr, *likeliest = nullptr;
    if (options->format)
        TRY(chosen = row_named(options->format, err));
    if (head.size == 0)
        FAIL(err, ERR_NO_EVENTS, "the file is empty, so it holds no events");
    TRY(check_not_foreign(head, err));
    Match best = find_likeliest(&likeliest, head, name);
    if (chosen && best == MATCH_SIGNATURE && chosen != likeliest)
        FAIL(err, ERR_UNREADABLE, "\"format\" is %s, but the file's header says that it is %s",
             chosen->format->name, likeliest->format->name);
    chosen = chosen ? chosen : likeliest;
    if (!chosen)
        FAIL(err, ERR_UNREADABLE,
             "the file is in no known format; if it is a recording without a header, such as a "
             "capture of a Prophesee sensor's stream, set \"format\" to one of %s",
             format_names().text);
    TRY(check_options(chosen, options, err));
    return chosen->format;
}
