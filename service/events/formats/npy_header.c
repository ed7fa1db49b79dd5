#include "service/events/formats/npy_header.h"

#include <ctype.h>
#include <stdckdint.h>

#include "common/text.h"

enum { VERSION_AT = 6, LENGTH_AT = 8, MAX_RANK = 64, MAX_NESTING = 16 };

// Once `bad` is set, nothing more is accepted, so every loop ends.
typedef struct {
    const uint8_t *at, *end;
    bool bad, pickled;
} Parser;

typedef struct {
    char text[64]; // cut to fit
} Word;

typedef struct {
    uint64_t sizes[MAX_RANK];
    size_t rank;
} Shape;

static size_t text_start(Bytes header) {
    return LENGTH_AT + (header.data[VERSION_AT] == 1 ? sizeof(uint16_t) : sizeof(uint32_t));
}

bool npy_header_size(size_t *bytes, Bytes prefix, Error *err) {
    if (prefix.size < NPY_PREFIX_BYTES || !bytes_start_with(prefix, NPY_SIGNATURE))
        FAIL(err, ERR_UNREADABLE, "there is no NumPy header");
    unsigned version = prefix.data[VERSION_AT];
    if (version < 1 || version > 3)
        FAIL(err, ERR_UNREADABLE, "the NumPy format has version %u; 1 to 3 can be read", version);
    const uint8_t *length = prefix.data + LENGTH_AT;
    *bytes = text_start(prefix) + (version == 1 ? LOAD(uint16_t, length) : LOAD(uint32_t, length));
    if (*bytes < NPY_PREFIX_BYTES || *bytes > MAX_NPY_HEADER_BYTES)
        FAIL(err, ERR_UNREADABLE, "the NumPy header is damaged, or longer than 1 MiB");
    return true;
}

// The next character that is no space, or 0.
static int peek(Parser *parser) {
    while (parser->at < parser->end && isspace(*parser->at))
        parser->at++;
    return parser->at < parser->end && !parser->bad ? *parser->at : 0;
}

static bool take(Parser *parser, const char *token) {
    bool found = peek(parser) &&
                 bytes_start_with((Bytes){parser->at, (size_t)(parser->end - parser->at)}, token);
    parser->at += found ? strlen(token) : 0;
    return found;
}

static void expect(Parser *parser, const char *token) {
    parser->bad |= !take(parser, token);
}

// Whether a list has another item before `closer`.
static bool has_item(Parser *parser, const char *closer) {
    take(parser, ",");
    return !take(parser, closer) && !parser->bad;
}

static Word parse_string(Parser *parser) {
    Word word = {""};
    take(parser, "u"); // Python 2
    const char *quote = peek(parser) == '"' ? "\"" : "'";
    expect(parser, quote);
    for (size_t length = 0; parser->at < parser->end && *parser->at != (uint8_t)*quote;
         parser->at++) {
        parser->at += *parser->at == '\\' && parser->at + 1 < parser->end;
        if (length + 1 < sizeof word.text)
            word.text[length++] = (char)*parser->at;
    }
    expect(parser, quote);
    return word;
}

static Shape parse_shape(Parser *parser) {
    Shape shape = {};
    expect(parser, "(");
    while (has_item(parser, ")")) {
        uint64_t size = 0;
        parser->bad |= !isdigit(peek(parser)) || shape.rank == MAX_RANK;
        for (; parser->at < parser->end && isdigit(*parser->at); parser->at++)
            parser->bad |= ckd_mul(&size, size, 10) || ckd_add(&size, size, *parser->at - '0');
        take(parser, "L"); // Python 2
        if (!parser->bad)
            shape.sizes[shape.rank++] = size;
    }
    return shape;
}

// Reads a type such as '<i8', '|V3' or '<m8[us]', and returns its size.
static size_t parse_scalar(Parser *parser, Member *member) {
    Word word = parse_string(parser);
    const char *code = word.text + strspn(word.text, "<>|=");
    parser->bad |= !*code;
    if (parser->bad)
        return 0;
    char *unit;
    size_t bytes = strtoul(code + 1, &unit, 10);
    parser->bad |= bytes > UINT32_MAX;
    parser->pickled |= *code == 'O';
    if (strchr("mM", *code) && *unit == '[' && islower((unsigned char)unit[1]))
        member->unit = column_label(unit, strlen(unit)).unit;
    NumberKind kind = *code == 'i' || member->unit ? NUMBER_SIGNED
                      : strchr("ub", *code)        ? NUMBER_UNSIGNED
                      : *code == 'f'               ? NUMBER_FLOAT
                                                   : NUMBER_NONE;
    member->type = number_type(kind, bytes, *word.text == '>');
    return *code == 'U' ? 4 * bytes : bytes;
}

// A name, or (title, name), of which the one that tells a role counts.
static Word parse_field_name(Parser *parser) {
    if (!take(parser, "("))
        return parse_string(parser);
    Word title = parse_string(parser);
    expect(parser, ",");
    Word name = parse_string(parser);
    expect(parser, ")");
    return column_label(name.text, strlen(name.text)).role == ROLE_NONE ? title : name;
}

// Reads the fields after a "[", and adds their sizes to `*bytes`. The fields of nested records
// become members like the others.
// NOLINTNEXTLINE(misc-no-recursion): bounded by MAX_NESTING
static bool parse_fields(Parser *parser, Array *array, size_t *bytes, int depth, Error *err) {
    parser->bad |= depth > MAX_NESTING;
    while (has_item(parser, "]")) {
        expect(parser, "(");
        Word name = parse_field_name(parser);
        expect(parser, ",");
        size_t start = *bytes, members = array->members.count;
        if (take(parser, "[")) {
            TRY(parse_fields(parser, array, bytes, depth + 1, err));
        } else {
            Member member = {.offset = start};
            *bytes += parse_scalar(parser, &member);
            TRY(!*name.text || array_add_member(array, name.text, member, err));
        }
        size_t size = *bytes - start;
        if (take(parser, ",") && peek(parser) == '(') {
            Shape shape = parse_shape(parser);
            for (size_t i = 0; i < shape.rank; i++)
                parser->bad |= ckd_mul(&size, size, shape.sizes[i]);
        }
        if (size != *bytes - start) // an array within the record is no column
            array->members.count = members;
        *bytes = start + size;
        parser->bad |= size > UINT32_MAX;
        parser->bad |= has_item(parser, ")");
    }
    return true;
}

static bool parse_type(Parser *parser, Array *array, Error *err) {
    if (take(parser, "["))
        return parse_fields(parser, array, &array->item_bytes, 0, err);
    Member member = {};
    array->item_bytes = parse_scalar(parser, &member);
    return array_add_member(array, "", member, err);
}

bool npy_header_parse(Array *array, Bytes header, Error *err) {
    Parser parser = {.at = header.data + text_start(header), .end = header.data + header.size};
    Shape shape = {};
    bool has_type = false, has_shape = false;
    expect(&parser, "{");
    while (has_item(&parser, "}")) {
        Word key = parse_string(&parser);
        expect(&parser, ":");
        if (strcmp(key.text, "descr") == 0 && !has_type) {
            has_type = true;
            TRY(parse_type(&parser, array, err));
        } else if (strcmp(key.text, "shape") == 0) {
            has_shape = true;
            shape = parse_shape(&parser);
        } else {
            array->column_major = take(&parser, "True");
            parser.bad |= strcmp(key.text, "fortran_order") != 0 ||
                          !(array->column_major || take(&parser, "False"));
        }
    }
    if (parser.bad || !has_type || !has_shape)
        FAIL(err, ERR_UNREADABLE, "the NumPy header is damaged");
    if (array->column_major && shape.rank == 2)
        shape = (Shape){{shape.sizes[1], shape.sizes[0]}, 2};
    if (!array_set_shape(array, shape.sizes, shape.rank) || parser.pickled)
        array->members.count = 0;
    if (parser.pickled)
        TRY(array->obstacle = text_format(
                err,
                "%.200s is a pickled object, not an array, and loading a pickle can run any code; "
                "save plain arrays, as with numpy.savez(file, x=x, y=y, t=t, p=p)",
                array->path[1] ? array->path : "the file"));
    return true;
}
