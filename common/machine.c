#include "common/machine.h"

#include <limits.h>
#include <stdio.h>
#include <string.h>

#include "common/memory.h"

DEFINE_AUTO(FILE, fclose)

// A missing file, or one that says "max", sets no limit.
static int64_t read_limit(const char *path) {
    AUTO(fclose) FILE *file = fopen(path, "re");
    char text[32];
    int64_t bytes = file && fgets(text, sizeof text, file) ? strtoll(text, nullptr, 10) : 0;
    return bytes > 0 ? bytes : INT64_MAX;
}

// The least of the group's limit and those of the groups above it. Cuts `group` short.
static int64_t group_limit(const char *mount, char *group, const char *name) {
    int64_t least = INT64_MAX;
    for (char *end = strchr(group, '\n'); end; end = strrchr(group, '/')) {
        *end = '\0';
        char path[2 * PATH_MAX];
        snprintf(path, sizeof path, "%s%s/%s", mount, group, name);
        int64_t bytes = read_limit(path);
        least = MIN(least, bytes);
    }
    return least;
}

int64_t machine_memory_bytes() {
    static const struct {
        const char *label, *mount, *name;
    } versions[] = {{"::", "/sys/fs/cgroup", "memory.max"},
                    {":memory:", "/sys/fs/cgroup/memory", "memory.limit_in_bytes"}};
    int64_t least = (int64_t)sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE);
    AUTO(fclose) FILE *groups = fopen("/proc/self/cgroup", "re");
    for (char line[PATH_MAX]; groups && fgets(line, sizeof line, groups);)
        for (size_t i = 0; i < COUNT_OF(versions); i++) {
            char *label = strstr(line, versions[i].label);
            int64_t bytes = label ? group_limit(versions[i].mount,
                                                label + strlen(versions[i].label), versions[i].name)
                                  : INT64_MAX;
            least = MIN(least, bytes);
        }
    return least;
}
