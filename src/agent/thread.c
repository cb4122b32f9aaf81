#include "agent/thread.h"

#include <sys/mman.h>

_Thread_local struct thread_state this_thread;

static _Atomic(struct thread_slot *) slots; // Only ever added to, so walking it needs no lock.
static pthread_key_t exit_key;

static void give_slot_back(void *slot)
{
    // Other destructors may still end ranges, so this one waits. The very last round is left to
    // sanitizers, which end their own state of the thread in it.
    if (++this_thread.exit_rounds < PTHREAD_DESTRUCTOR_ITERATIONS - 1 &&
        pthread_setspecific(exit_key, slot) == 0)
        return;
    struct thread_slot *own = this_thread.slot;
    this_thread.slot = NULL;
    atomic_signal_fence(memory_order_seq_cst);
    if (own)
        atomic_store(&own->taken, false);
}

bool threads_init(void)
{
    return pthread_key_create(&exit_key, give_slot_back) == 0;
}

static struct thread_slot *find_or_make_slot(void)
{
    for (struct thread_slot *slot = atomic_load(&slots); slot; slot = slot->next)
        if (!atomic_load(&slot->taken) && !atomic_exchange(&slot->taken, true))
            return slot;
    // Not malloc(): the job's allocator may be what is calling.
    struct thread_slot *slot =
        mmap(NULL, sizeof *slot, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (slot == MAP_FAILED)
        return NULL;
    atomic_store(&slot->taken, true);
    slot->next = atomic_load(&slots);
    while (!atomic_compare_exchange_weak(&slots, &slot->next, slot))
        ;
    return slot;
}

SLOW_PATH struct thread_slot *thread_take_slot(void)
{
    AS_GUEST;
    struct thread_slot *slot = find_or_make_slot();
    if (!slot)
        return NULL;
    pthread_setspecific(exit_key, slot);
    writer_change_thread(&slot->writer);
    return this_thread.slot = slot;
}

void threads_reset_after_fork(void)
{
    for (struct thread_slot *slot = atomic_load(&slots); slot; slot = slot->next) {
        // If a signal handler forked in the middle of an append, that append needs its chunk.
        if (slot == this_thread.slot && this_thread.busy)
            continue;
        writer_reset_after_fork(&slot->writer);
        atomic_store(&slot->taken, false);
    }
    this_thread.slot = NULL;
}
