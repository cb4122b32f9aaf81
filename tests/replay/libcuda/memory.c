#include "memory.h"

#include "../job/util.h"
#include "settings.h"

#include <pthread.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/mman.h>

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER; // Guards the blocks.
static struct block {
    char *address;
    size_t bytes;
    enum memory_space space;
} * blocks;
static size_t block_count;
static _Atomic size_t used_bytes;

bool memory_take(size_t bytes)
{
    if (bytes > memory_free_bytes())
        return false;
    used_bytes += bytes;
    return true;
}

void memory_give_back(size_t bytes)
{
    used_bytes -= bytes;
}

size_t memory_free_bytes(void)
{
    return settings_memory_bytes() - used_bytes;
}

static void *add_block(enum memory_space space, size_t bytes)
{
    void *address = mmap(NULL, bytes + 1, PROT_READ | PROT_WRITE,
                         MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (address == MAP_FAILED)
        die("cannot map %zu bytes", bytes);
    pthread_mutex_lock(&lock);
    blocks = grow(blocks, block_count, sizeof *blocks);
    blocks[block_count++] = (struct block){address, bytes, space};
    pthread_mutex_unlock(&lock);
    return address;
}

// Returns a block of no address if there is none.
static struct block find_block(const void *address, bool removes)
{
    struct block found = {0};
    pthread_mutex_lock(&lock);
    for (size_t i = 0; i < block_count && !found.address; i++) {
        if ((uintptr_t)address - (uintptr_t)blocks[i].address > blocks[i].bytes)
            continue;
        found = blocks[i];
        if (removes)
            blocks[i] = blocks[--block_count];
    }
    pthread_mutex_unlock(&lock);
    return found;
}

void *memory_reserve_addresses(size_t bytes)
{
    return add_block(SPACE_DEVICE, bytes);
}

enum memory_space memory_space_of(const void *address)
{
    return find_block(address, false).space;
}

int memory_allocate(struct api api, enum memory_space space, void **address, size_t bytes)
{
    if (space == SPACE_DEVICE && !memory_take(bytes))
        return gpu_call_with(api, NULL, ERROR_OUT_OF_MEMORY);
    *address = add_block(space, bytes);
    if (space == SPACE_DEVICE)
        gpu_change_memory(api, (uintptr_t)*address, bytes);
    else
        gpu_call(api, NULL);
    return 0;
}

int memory_free(struct api api, void *address)
{
    struct block block = find_block(address, true);
    if (block.address)
        munmap(block.address, block.bytes + 1);
    if (block.space != SPACE_DEVICE)
        return gpu_call_with(api, NULL, address && !block.address ? ERROR_INVALID_VALUE : 0);
    memory_give_back(block.bytes);
    gpu_change_memory(api, (uintptr_t)address, 0);
    return 0;
}

static void copy_bytes(const struct task *task)
{
    memmove(task->target, task->source, task->count);
}

static void set_bytes(const struct task *task)
{
    memset(task->target, (int)task->value, task->count);
}

int memory_copy(struct api api, void *stream, void *to, const void *from, size_t bytes, bool waits)
{
    enum memory_space source = memory_space_of(from);
    enum memory_space target = memory_space_of(to);
    struct task task = {.work = {.kind = KIND_MEMCPY, .copy_kind = COPY_ON_DEVICE, .bytes = bytes},
                        .effect = copy_bytes,
                        .target = to,
                        .source = from,
                        .count = bytes,
                        .is_awaited = waits || target == SPACE_PAGEABLE};
    if (source != SPACE_DEVICE)
        task.work.copy_kind = COPY_TO_DEVICE;
    else if (target != SPACE_DEVICE)
        task.work.copy_kind = COPY_TO_HOST;
    if (source == SPACE_PINNED || target == SPACE_PINNED)
        task.work.host_memory = MEMORY_PINNED;
    return stream_submit(api, stream, &task);
}

int memory_set(struct api api, void *stream, void *to, int value, size_t bytes)
{
    struct task task = {.work = {.kind = KIND_MEMSET, .bytes = bytes},
                        .effect = set_bytes,
                        .target = to,
                        .count = bytes,
                        .value = (float)value};
    return stream_submit(api, stream, &task);
}
