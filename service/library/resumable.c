#include "service/library/internal.h"

bool resumable_sweep(Library *library, Error *err) {
    (void)library, (void)err;
    return true;
}
