#include "agent/cuda/buffers.h"

#include "agent/cuda/activity.h"
#include "agent/guest.h"
#include "agent/process.h"

#include <stdalign.h>
#include <stdlib.h>

enum {
    // A buffer comes back only when all its records are complete, so a small one bounds what
    // SIGKILL can lose. It costs about 3% of a launch.
    BUFFER_SIZE = 64 << 10,
    MOST_SPARE = 32,
    RESERVE_COUNT = 16,
};

struct buffer {
    struct buffer *next;
    uint64_t number;
    alignas(8) uint8_t bytes[BUFFER_SIZE];
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct buffer *out; // Oldest first, which is how they come back.
static struct buffer **out_end = &out;
static struct buffer *spare;
static size_t spare_count;
static uint64_t handed_out;
static uint64_t returned;
// Refusing a request can crash CUPTI before 12.9, so these stand by for when malloc() fails.
static struct buffer reserve[RESERVE_COUNT];
static size_t reserve_used;

static struct buffer *take_spare(void)
{
    pthread_mutex_lock(&lock);
    struct buffer *buffer = spare;
    if (buffer) {
        spare = buffer->next;
        spare_count--;
    }
    pthread_mutex_unlock(&lock);
    return buffer;
}

void on_buffer_requested(uint8_t **buffer, size_t *size, size_t *most_records)
{
    AS_GUEST;
    struct buffer *taken = take_spare();
    if (!taken)
        taken = calloc(1, sizeof *taken);
    pthread_mutex_lock(&lock);
    if (!taken && reserve_used < RESERVE_COUNT)
        taken = &reserve[reserve_used++];
    if (taken) {
        taken->next = NULL;
        taken->number = ++handed_out;
        *out_end = taken;
        out_end = &taken->next;
    }
    pthread_mutex_unlock(&lock);
    *buffer = taken ? taken->bytes : NULL;
    *size = taken ? BUFFER_SIZE : 0;
    *most_records = 0;
}

// The link holds NULL for a buffer that is another tool's, which is left alone.
static struct buffer **find_link(const uint8_t *bytes)
{
    struct buffer **link = &out;
    while (*link && (*link)->bytes != bytes)
        link = &(*link)->next;
    return link;
}

// Returns the buffer if it is to be freed.
static struct buffer *take_back(const uint8_t *bytes)
{
    struct buffer **link = find_link(bytes);
    struct buffer *buffer = *link;
    if (!buffer)
        return NULL;
    returned++;
    *link = buffer->next;
    if (!*link)
        out_end = link;
    if (spare_count >= MOST_SPARE && (uintptr_t)buffer - (uintptr_t)reserve >= sizeof reserve)
        return buffer;
    buffer->next = spare;
    spare = buffer;
    spare_count++;
    return NULL;
}

void on_buffer_returned(void *context, uint32_t stream, uint8_t *buffer, size_t size, size_t used)
{
    (void)size;
    AS_GUEST;
    pthread_mutex_lock(&lock);
    bool is_ours = *find_link(buffer) != NULL;
    pthread_mutex_unlock(&lock);
    activity_store_buffer(buffer, used, is_ours);
    activity_count_dropped(context, stream);
    pthread_mutex_lock(&lock);
    struct buffer *surplus = take_back(buffer);
    pthread_mutex_unlock(&lock);
    free(surplus);
}

uint64_t buffers_handed_out(void)
{
    pthread_mutex_lock(&lock);
    uint64_t count = handed_out;
    pthread_mutex_unlock(&lock);
    return count;
}

bool buffers_are_back(uint64_t after, uint64_t last)
{
    pthread_mutex_lock(&lock);
    const struct buffer *oldest = out;
    while (oldest && oldest->number <= after)
        oldest = oldest->next;
    bool back = !oldest || oldest->number > last;
    pthread_mutex_unlock(&lock);
    return back;
}

void buffers_note_counts(void)
{
    struct process_page *page = process_attached_page();
    pthread_mutex_lock(&lock);
    page->buffers_handed_out = handed_out;
    page->buffers_returned = returned;
    pthread_mutex_unlock(&lock);
}
