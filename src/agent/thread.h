// Each thread's own writer. A thread that ends leaves its writer, chunk and all, to the next.
#pragma once
#include "agent/writer.h"

struct thread_slot {
    struct writer writer;
    uint32_t last_range; // With the stream's number, it makes a start/end range's id.
    atomic_bool taken;
    struct thread_slot *next;
};

struct thread_state {
    struct thread_slot *slot;
    bool busy; // Inside the agent.
    uint8_t exit_rounds;
};

extern _Thread_local struct thread_state this_thread;

bool threads_init(void);
void threads_reset_after_fork(void);
struct thread_slot *thread_take_slot(void);

INLINE void thread_leave(struct thread_state *self)
{
    atomic_signal_fence(memory_order_seq_cst); // The two fences keep the work inside `busy`.
    self->busy = false;
}

// Returns false if a signal handler has interrupted the agent on this thread.
INLINE bool thread_try_enter(struct thread_state *self)
{
    if (unlikely(self->busy))
        return false;
    self->busy = true;
    atomic_signal_fence(memory_order_seq_cst);
    return true;
}

// Returns the writer, to be followed by thread_leave(), or NULL after counting the drop.
INLINE struct writer *thread_enter(struct thread_state *self, uint32_t generation, bool for_end)
{
    if (unlikely(!thread_try_enter(self))) {
        session_count_drops(generation, for_end ? DROP_END : DROP_REENTERED, 1);
        return NULL;
    }
    struct thread_slot *slot = self->slot;
    if (likely(slot) || (slot = thread_take_slot()))
        return &slot->writer;
    session_count_drops(generation, for_end ? DROP_END : DROP_SPOOL_FAILED, 1);
    thread_leave(self);
    return NULL;
}
