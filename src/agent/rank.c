#include "agent/rank.h"

#include <fcntl.h>
#include <stdatomic.h>
#include <unistd.h>

enum {
    ATTEMPTS = 3,
    MOST_VARIABLES = 1 << 16,
    BATCH = 64
};

static struct rank_variables at_start;
static _Atomic int32_t given_rank = -1;

void rank_init(void)
{
    at_start = NO_RANK_VARIABLES;
    for (char **entry = environ; entry && *entry; entry++)
        rank_variables_take(&at_start, *entry);
}

void rank_set(int32_t rank)
{
    atomic_store(&given_rank, rank);
}

// setenv() frees the list that getenv() walks. Read through the kernel, freed memory gives an error
// or nonsense, but no fault. Returns false if the list changed meanwhile.
static bool read_environment(int memory, struct rank_variables *variables)
{
    char **list = __atomic_load_n(&environ, __ATOMIC_ACQUIRE);
    *variables = NO_RANK_VARIABLES;
    for (size_t done = 0; list && done < MOST_VARIABLES;) {
        uintptr_t entries[BATCH];
        ssize_t size = pread(memory, entries, sizeof entries, (off_t)(uintptr_t)(list + done));
        if (size < (ssize_t)sizeof *entries)
            return false;
        for (size_t i = 0; i < (size_t)size / sizeof *entries; i++, done++) {
            if (!entries[i])
                return list == __atomic_load_n(&environ, __ATOMIC_ACQUIRE);
            char entry[LONGEST_RANK_VARIABLE + 1] = "";
            if (pread(memory, entry, LONGEST_RANK_VARIABLE, (off_t)entries[i]) <= 0)
                return false;
            rank_variables_take(variables, entry);
        }
    }
    return false;
}

struct rank_variables rank_read(void)
{
    struct rank_variables variables;
    int memory = open("/proc/self/mem", O_RDONLY | O_CLOEXEC);
    bool is_read = false;
    for (int attempt = 0; memory >= 0 && !is_read && attempt < ATTEMPTS; attempt++)
        is_read = read_environment(memory, &variables);
    if (memory >= 0)
        close(memory);
    if (!is_read || rank_from(variables) < 0)
        variables = at_start;
    if (variables.rank < 0)
        variables.rank = atomic_load(&given_rank);
    return variables;
}
