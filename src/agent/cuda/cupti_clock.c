#include "agent/cuda/cupti_clock.h"

#include "agent/cuda/activity.h"
#include "agent/cuda/library.h"
#include "agent/session.h"

#include <stdlib.h>

enum {
    SAME_CLOCK_SECONDS = 60
};

static enum clock_owner owner;
static atomic_bool is_watching; // Our buffers may be out, and a change of clock would show.
static atomic_bool is_alarmed;
static _Thread_local bool was_read;

static uint64_t read_clock(void)
{
    was_read = true;
    return (uint64_t)clock_read_ns();
}

static bool is_near(uint64_t time, clockid_t clock)
{
    struct timespec now;
    clock_gettime(clock, &now);
    return llabs((long long)(time / SECOND) - now.tv_sec) < SAME_CLOCK_SECONDS;
}

// Returns false if CUPTI's time came from our clock, or if it gave none.
static bool reads_another_clock(const struct cupti_functions *functions, uint64_t *time)
{
    was_read = false;
    return functions->get_timestamp && functions->get_timestamp(time) == CUPTI_OK && !was_read;
}

enum clock_owner cupti_clock_find_owner(void)
{
    uint64_t time = 0;
    if (owner == CLOCK_OURS_UNSEEN) {
        if (activity_is_on_another_clock())
            owner = CLOCK_OF_OTHER_TOOL;
    } else if (owner != CLOCK_OF_OTHER_TOOL && reads_another_clock(cupti_open(), &time)) {
        // CUPTI's own is the wall clock, or under WSL the raw one. It goes back to it when it is
        // finalized.
        bool is_cuptis = is_near(time, CLOCK_REALTIME) || is_near(time, CLOCK_MONOTONIC_RAW);
        owner = is_cuptis ? CLOCK_OF_CUPTI : CLOCK_OF_OTHER_TOOL;
    }
    return owner;
}

void cupti_clock_note_other_tool(void)
{
    owner = CLOCK_OF_OTHER_TOOL;
}

// Registering the clock anew spoils the times of the next kernels, in CUDA 12.6 to 13.1.
bool cupti_clock_claim(uint32_t generation)
{
    if (owner != CLOCK_OURS && owner != CLOCK_OURS_UNSEEN) {
        if (!cupti_succeeded(cupti_open()->register_clock(read_clock),
                             "cuptiActivityRegisterTimestampCallback", generation))
            return false;
        uint64_t time;
        reads_another_clock(cupti_open(), &time);
        owner = was_read ? CLOCK_OURS : CLOCK_OURS_UNSEEN;
    }
    atomic_store(&is_watching, owner == CLOCK_OURS);
    return true;
}

bool cupti_clock_take_alarm(void)
{
    return atomic_exchange(&is_alarmed, false);
}

bool cupti_clock_has_just_changed(void)
{
    uint64_t time;
    if (!atomic_load_explicit(&is_watching, memory_order_relaxed) ||
        likely(!reads_another_clock(&cupti, &time)) || !atomic_exchange(&is_watching, false))
        return false;
    atomic_store(&is_alarmed, true);
    return true;
}

void cupti_clock_stop_watching(void)
{
    atomic_store(&is_watching, false);
}
