#include "api/http/router.h"

#include <stdio.h>
#include <string.h>

#include "api/http/metrics.h"
#include "api/http/reply.h"

static const struct {
    const char *name;
    unsigned bit;
} methods[] = {{"GET", GET},     {"HEAD", GET},      {"POST", POST},      {"PUT", PUT},
               {"PATCH", PATCH}, {"DELETE", DELETE}, {"OPTIONS", OPTIONS}};

static const Route *const route_tables[] = {object_routes,     create_routes, upload_routes,
                                            checkpoint_routes, ticket_routes, metrics_routes,
                                            preview_routes,    stream_routes, page_routes};

#define EACH_ROUTE(route)                                                                          \
    for (size_t table = 0; table < COUNT_OF(route_tables); table++)                                \
        for (const Route *route = route_tables[table]; (route)->path; (route)++)

// Its index, or the number of methods if it is unknown.
static size_t find_method(const char *name) {
    size_t i = 0;
    while (i < COUNT_OF(methods) && strcmp(methods[i].name, name) != 0)
        i++;
    return i;
}

typedef struct {
    const char *start; // Null if the pattern has none
    size_t length;
} Slot;

typedef struct {
    Slot id, item;
} Slots;

// The path is compared before it is decoded, so that an encoded slash or dot never picks a route.
// {id} may be empty: an unset shell variable then names no object, instead of the whole list.
static bool matches(const char *pattern, const char *path, Slots *slots) {
    *slots = (Slots){};
    for (Slot *slot = &slots->id; *pattern;)
        if (*pattern == '{') {
            pattern = strchr(pattern, '}') + 1;
            *slot = (Slot){path, strcspn(path, *pattern == '.' ? "/." : "/")};
            path += slot->length;
            slot = &slots->item;
        } else if (*pattern++ != *path++) {
            return false;
        }
    return !*path;
}

static unsigned allowed_methods(const char *path) {
    unsigned allowed = 0;
    Slots slots;
    EACH_ROUTE(route) {
        if (matches(route->path, path, &slots))
            allowed |= route->methods;
    }
    return allowed;
}

const Route *router_find(Request *request, Error *err) {
    size_t known = find_method(request->method);
    unsigned method = known < COUNT_OF(methods) ? methods[known].bit : 0;
    EACH_ROUTE(route) {
        Slots slots;
        if (!(route->methods & method) || !matches(route->path, request->path, &slots))
            continue;
        if (slots.id.start)
            TRY(request->id = url_decode(slots.id.start, slots.id.length, err));
        request->item = slots.item.start;
        request->kind = route->kind;
        return route;
    }
    if (allowed_methods(request->path))
        FAIL(err, ERR_METHOD, "%.200s does not take %.20s; the Allow header lists what it takes",
             request->path, request->method);
    FAIL(err, ERR_NOT_FOUND, "there is no route %.200s; /openapi.yaml lists the routes",
         request->path);
}

bool router_add_allow(Request *request, Error *err) {
    unsigned allowed = allowed_methods(request->path);
    char list[64] = "";
    for (size_t i = 0, used = 0; i < COUNT_OF(methods); i++)
        if (allowed & methods[i].bit)
            used += (size_t)snprintf(list + used, sizeof list - used, "%s%s", used ? ", " : "",
                                     methods[i].name);
    return reply_header(request, err, "Allow", "%s", list);
}

const Route *router_find_path(const char *path) {
    Slots slots;
    EACH_ROUTE(route) {
        if (matches(route->path, path, &slots))
            return route;
    }
    return nullptr;
}

const char *router_method_name(const char *method) {
    size_t i = find_method(method);
    return i < COUNT_OF(methods) ? methods[i].name : "other";
}
