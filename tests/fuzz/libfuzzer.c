// libFuzzer's entry points. The name under which the program runs is its target.
#include <errno.h>

#include "tests/fuzz/harness.h"

const char *__asan_default_options();
int LLVMFuzzerInitialize(int *argc, char ***argv);
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

// With the usual quarantine, most of the time goes to page faults. This one outlasts an input.
const char *__asan_default_options() {
    return "quarantine_size_mb=4";
}

int LLVMFuzzerInitialize(int *, char ***) {
    harness_start(program_invocation_short_name);
    return 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    harness_run(data, size);
    return 0;
}
