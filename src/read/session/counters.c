// Counters that are worked out from records, rather than sampled.
#include "trace/counters.h"
#include "base/deadline.h"
#include "read/session/events.h"

#include <inttypes.h>
#include <stdlib.h>

static int compare_allocations(const void *left, const void *right)
{
    const struct allocation *a = left;
    const struct allocation *b = right;
    if (a->process != b->process)
        return a->process < b->process ? -1 : 1;
    // At one moment a release comes first, since its address may be given out again.
    return a->body.ns != b->body.ns ? (a->body.ns < b->body.ns ? -1 : 1)
                                    : (a->body.bytes > 0) - (b->body.bytes > 0);
}

// What was allocated before the capture is unknown, and so its release changes nothing.
static struct error *add_memory_in_use(struct reading *reading, struct gatherer *gatherer)
{
    if (!reading->allocations.count)
        return NULL;
    qsort(reading->allocations.items, reading->allocations.count, sizeof(struct allocation),
          compare_allocations);
    name_id name;
    TRY(names_intern(reading->trace->names, STR(COUNTER_DEVICE_MEMORY), &name));
    CLEANUP(map_deinit) struct map live = {0}; // From an address to its allocation.
    CLEANUP(map_deinit) struct map totals = {0};
    for (size_t i = 0; i < reading->allocations.count; i++) {
        const struct allocation *change = &reading->allocations.items[i];
        if (i && change->process != change[-1].process) {
            map_deinit(&live);
            map_deinit(&totals);
        }
        const uint64_t *index = map_find(&live, change->body.address);
        if (!change->body.bytes && !index)
            continue;
        const struct allocation_body *made =
            change->body.bytes ? &change->body : &reading->allocations.items[*index].body;
        const uint64_t *before = map_find(&totals, made->device);
        uint64_t total = (before ? *before : 0) + (change->body.bytes ? made->bytes : -made->bytes);
        TRY(map_put(&totals, made->device, total));
        if (change->body.bytes)
            TRY(map_put(&live, made->address, i));
        else
            map_remove(&live, made->address);
        TRY(add_counter(gatherer,
                        (struct counter_value){time_since(reading->origin_ns, change->body.ns),
                                               change->process, (uint16_t)made->device, name,
                                               (double)total}));
    }
    return NULL;
}

static struct error *add_communicators(struct gatherer *gatherer, const struct process_page *page,
                                       struct counter_value counter)
{
    for (size_t i = 0; i < COUNTED_COMMUNICATORS; i++) {
        uint64_t id = page->communicators[i].id;
        if (!id)
            continue;
        char name[64];
        snprintf(name, sizeof name, "Collectives entered in %" PRIu64 " (count)", id);
        TRY(names_intern(gatherer->batcher.trace->names, str_from(name), &counter.name));
        counter.value = (double)page->communicators[i].count;
        TRY(add_counter(gatherer, counter));
    }
    return NULL;
}

// Ranks that are still going differ by a few at any moment, so only a final count is given.
static struct error *add_collectives(struct reading *reading, struct gatherer *gatherer)
{
    const struct session_folder *folder = reading->folder;
    for (size_t i = 0; i < folder->processes.count; i++) {
        const struct process_page *page = &folder->processes.items[i].page;
        const uint64_t *process =
            map_find(&reading->process_by_token, folder->processes.items[i].token);
        int64_t time = time_since(reading->origin_ns, page->last_collective_ns);
        if (!process || time < 0 ||
            (has_live_control_thread(page) &&
             time_since(page->last_collective_ns, monotonic_ns()) < SECONDS))
            continue;
        struct counter_value last = {.time = time > reading->window_start ? time
                                                                          : reading->window_start,
                                     .process = (uint32_t)*process,
                                     .device = NO_DEVICE};
        TRY(add_communicators(gatherer, page, last));
    }
    return NULL;
}

struct error *add_derived_counters(struct reading *reading)
{
    CLEANUP(gatherer_deinit) struct gatherer gatherer = gatherer_of(reading);
    TRY(add_memory_in_use(reading, &gatherer));
    TRY(add_collectives(reading, &gatherer));
    return gatherer_flush(&gatherer);
}
