#include "agent/cuda/drain.h"

#include "agent/cuda/activity.h"
#include "agent/cuda/buffers.h"
#include "agent/cuda/captures.h"
#include "agent/process.h"
#include "agent/session.h"

static struct {
    uint32_t generation;
    int64_t deadline_ns;
    // It waits for the buffers numbered above the first, up to the second.
    uint64_t given_up_buffer;
    uint64_t last_buffer;
} drain;

void drain_begin(uint32_t generation)
{
    drain.generation = generation;
    drain.deadline_ns = clock_read_ns() + atomic_load(&session->drain_ns);
    drain.last_buffer = buffers_handed_out();
}

uint32_t drain_generation(void)
{
    return drain.generation;
}

static void finish(struct process_page *page, uint32_t drained_generation)
{
    drain.generation = 0;
    atomic_store(&page->drained_generation, drained_generation);
    futex_raise(&session->progress);
}

void drain_abandon(struct process_page *page, uint32_t generation)
{
    drain.given_up_buffer = buffers_handed_out();
    finish(page, generation);
}

static bool has_all_buffers(void)
{
    return buffers_are_back(drain.given_up_buffer, drain.last_buffer);
}

void drain_continue(struct process_page *page, uint32_t recording, int64_t exit_deadline_ns)
{
    activity_flush(FLUSH_GENTLY, drain.generation);
    int64_t now = clock_read_ns();
    bool is_late = now >= drain.deadline_ns || (exit_deadline_ns && now >= exit_deadline_ns);
    if (!has_all_buffers() && !is_late)
        return;
    // Force would destroy a later capture's work in flight too.
    if (!has_all_buffers() && !recording)
        activity_flush(FLUSH_BY_FORCE, drain.generation);
    if (!has_all_buffers()) {
        drain.given_up_buffer = drain.last_buffer;
        session_report(drain.generation,
                       "some GPU work is missing: CUPTI did not give its buffers back in time. "
                       "The work is still running, or another tool has taken the buffers");
    }
    captures_retire(drain.generation);
    process_describe();
    buffers_note_counts();
    finish(page, recording ? recording - 1 : drain.generation);
}
