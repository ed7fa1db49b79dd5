#include "service/events/tables/arrays.h"

#include <stdckdint.h>
#include <stdio.h>

#include "common/text.h"
#include "service/events/tables/array_facts.h"
#include "service/events/tables/array_sets.h"

void auto_arrays(Arrays *arrays) {
    for (size_t i = 0; i < arrays->list.count; i++) {
        free(arrays->list.items[i].path);
        free(arrays->list.items[i].members.items);
        free(arrays->list.items[i].obstacle);
    }
    free(arrays->list.items);
}

Array *arrays_add(Arrays *arrays, const char *parent, const char *name, Error *err) {
    size_t position = arrays->list.count;
    if (position == MAX_ARRAYS)
        FAIL(err, ERR_LIMIT, "the file has more than %d arrays, which is the limit", MAX_ARRAYS);
    TRY(PUSH(arrays->list, (Array){.position = position}, err));
    Array *array = &arrays->list.items[position];
    TRY(array->path = text_format(err, "%s/%s", parent, name));
    return array;
}

bool array_set_shape(Array *array, const uint64_t *sizes, size_t rank) {
    array->outer = rank > 0 ? sizes[0] : 1;
    array->inner = rank > 1 ? sizes[1] : 1;
    uint64_t bytes;
    return rank <= 2 && array->item_bytes <= MAX_ITEM_BYTES &&
           !ckd_mul(&bytes, array->outer, array->inner) &&
           !ckd_mul(&bytes, bytes, 2 * array->item_bytes); // offsets fit an int64_t
}

bool array_add_member(Array *array, const char *name, Member member, Error *err) {
    if (member.type.kind == NUMBER_NONE)
        return true;
    snprintf(member.name, sizeof member.name, "%s", name);
    return PUSH(array->members, member, err);
}

bool arrays_read(Arrays *arrays, const Reading *reading, Error *err) {
    AUTO(free) ArrayTable *table = NEW(ArrayTable, err);
    TRY(table && array_sets_choose(table, arrays, reading, err));
    TRY(array_facts_gather(table, arrays, reading->sink, err));
    if (array_table_read(table, arrays, reading, err))
        return true;
    if (table->path[1])
        error_add_context(err, "%.200s", table->path);
    return false;
}
