#include "service/grids/representation.h"

#define ADDRESS(name) &name##_representation,
#define NAME(name) #name,
const Representation *const representations[] = {REPRESENTATIONS(ADDRESS)};
const char *const representation_names[] = {REPRESENTATIONS(NAME) nullptr};

void working_release(Working *working) {
    encoder_scratch_free(working->encoder);
}
