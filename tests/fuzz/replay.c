// Usage: fuzz-replay TARGET FILE...
// Runs each file through the harness without libFuzzer, and prints what became of it.
#include <stdio.h>
#include <stdlib.h>

#include "tests/fuzz/harness.h"

int main(int argc, char **argv) {
    static uint8_t data[1 << 20];
    harness_start(argv[1]);
    for (int i = 2; i < argc; i++) {
        FILE *file = fopen(argv[i], "rb");
        size_t size = file ? fread(data, 1, sizeof data, file) : 0;
        if (!file || !feof(file)) {
            fprintf(stderr, "cannot read all of %s\n", argv[i]);
            return EXIT_FAILURE;
        }
        fclose(file);
        printf("%s\t", argv[i]);
        fflush(stdout);
        if (harness_run(data, size))
            puts("read");
        else
            printf("refused: %s\n", harness_refusal());
    }
    return EXIT_SUCCESS;
}
