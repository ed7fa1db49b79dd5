// Tells the order of unnamed columns from their values.
#pragma once

#include "service/events/tables/columns.h"

// Gives each role that `roles` [width] lacks to one of the `unnamed` columns, of which there are
// as many as roles are lacking. ERR_AMBIGUOUS unless one order is far likelier than every other.
bool column_order_infer(Role *roles, const size_t *unnamed, size_t count, const Sample *sample,
                        Error *err);

// The roles as the `columns` option spells them, such as "_,t,x,y,p".
typedef struct {
    char text[2 * MAX_COLUMNS];
} OrderName;
OrderName column_order_name(const Role *roles, size_t width);
