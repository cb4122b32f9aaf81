#include "agent/collectives.h"

#include "agent/process.h"
#include "agent/thread.h"

static struct communicator_count communicators[COUNTED_COMMUNICATORS];

bool names_a_collective(const char *range_name)
{
    static const char *const beginnings[] = {"ncclAll",    "ncclBroadcast", "ncclBcast",
                                             "ncclReduce", "ncclGather",    "ncclScatter"};
    for (size_t i = 0; i < sizeof beginnings / sizeof beginnings[0]; i++)
        if (strncmp(range_name, beginnings[i], strlen(beginnings[i])) == 0)
            return true;
    return false;
}

void count_collective_in(uint64_t communicator)
{
    for (size_t i = 0; i < COUNTED_COMMUNICATORS; i++) {
        uint64_t found = atomic_load(&communicators[i].id);
        if (!found)
            atomic_compare_exchange_strong(&communicators[i].id, &found, communicator);
        if (found && found != communicator)
            continue;
        uint64_t count = atomic_fetch_add(&communicators[i].count, 1) + 1;
        struct process_page *page = process_attached_page();
        if (page) {
            atomic_store(&page->communicators[i].count, count);
            atomic_store(&page->communicators[i].id, communicator);
            atomic_store(&page->last_collective_ns, clock_read_ns());
        }
        return;
    }
}

void collectives_reset_after_fork(void)
{
    memset(communicators, 0, sizeof communicators);
}
