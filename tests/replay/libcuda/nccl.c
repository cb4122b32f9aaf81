// NCCL between the processes of one machine. A collective's kernel begins when its stream is free,
// and ends only after the last rank's has begun. To learn that time, the call itself waits until
// every rank has made it, which the real one does not. Broadcasts and gathers do move small
// messages, since PyTorch checks those. A reduction gives each rank its own input.
#include "../job/nvtx.h"
#include "../job/util.h"
#include "exports.h"

#include <fcntl.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

enum {
    MOST_RANKS = 8,
    LARGEST_MOVED = 64 << 10,
    BYTES_PER_NS = 200,
    LATENCY_NS = 10000,
    POLL_NS = 20000,
    PEER_WAIT_SECONDS = 100,
    INVALID_USAGE = 5,
};

// Collectives take the two sides in turn, so a rank may go on while the others still read.
struct member {
    _Atomic uint64_t entered;
    struct side {
        uint64_t ready_ns;
        char bytes[LARGEST_MOVED];
    } sides[2];
};

struct communicator {
    int rank, size;
    uint64_t count;
    struct member *members; // Shared.
};

struct unique_id {
    char name[128];
};

struct collective {
    const char *function, *kernel;
    const void *input;
    size_t bytes; // Of one rank.
};

static size_t bytes_of(size_t count, int type)
{
    static const size_t sizes[] = {1, 1, 4, 4, 8, 8, 2, 4, 8, 2, 1, 1};
    return count * sizes[type];
}

static struct side *side_of(const struct communicator *communicator, int rank)
{
    return &communicator->members[rank].sides[communicator->count % 2];
}

// Returns the time at which the last rank is ready.
static uint64_t meet(struct communicator *self, uint64_t ready_ns, const void *input, size_t bytes)
{
    self->count++;
    side_of(self, self->rank)->ready_ns = ready_ns;
    if (input && bytes <= LARGEST_MOVED)
        memcpy(side_of(self, self->rank)->bytes, input, bytes);
    self->members[self->rank].entered = self->count;
    uint64_t deadline = now_ns() + PEER_WAIT_SECONDS * UINT64_C(1000000000);
    for (int rank = 0; rank < self->size; rank++) {
        for (; self->members[rank].entered < self->count; sleep_ns(POLL_NS))
            if (now_ns() > deadline)
                die("rank %d never entered collective %lu", rank, self->count);
        if (side_of(self, rank)->ready_ns > ready_ns)
            ready_ns = side_of(self, rank)->ready_ns;
    }
    return ready_ns;
}

static void run(struct communicator *self, void *handle, struct collective collective)
{
    static void *domain;
    nvtx_load();
    if (!domain)
        domain = nvtx_domain("NCCL");
    nvtx_push(domain, collective.function);
    struct task task =
        kernel_task(collective.kernel, (struct dim3){8, 1, 1}, (struct dim3){544, 1, 1}, 0);
    task.ns = LATENCY_NS + collective.bytes / BYTES_PER_NS;
    uint64_t ready_ns = stream_of(handle)->idle_at_ns;
    if (ready_ns < now_ns())
        ready_ns = now_ns();
    task.not_before_ns = meet(self, ready_ns, collective.input, collective.bytes);
    stream_submit(DRIVER(cuLaunchKernelEx), handle, &task);
    nvtx_pop(domain);
}

static void receive(const struct communicator *self, int rank, void *output, size_t bytes)
{
    if (bytes <= LARGEST_MOVED)
        memcpy(output, side_of(self, rank)->bytes, bytes);
}

// NOLINTBEGIN(misc-unused-parameters): the signatures are the library's.

EXPORT int ncclGetUniqueId(struct unique_id *id)
{
    *id = (struct unique_id){0};
    snprintf(id->name, sizeof id->name, "/standin-nccl-%d-%lu", getpid(), now_ns());
    return 0;
}

EXPORT int ncclCommInitRankConfig(struct communicator **out, int size, struct unique_id id,
                                  int rank)
{
    if (size > MOST_RANKS)
        return INVALID_USAGE;
    size_t bytes = MOST_RANKS * sizeof(struct member);
    int descriptor = shm_open(id.name, O_RDWR | O_CREAT, 0600);
    if (descriptor < 0 || ftruncate(descriptor, (off_t)bytes) != 0)
        die("cannot make %s", id.name);
    void *members = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_SHARED, descriptor, 0);
    if (members == MAP_FAILED)
        die("cannot map %s", id.name);
    close(descriptor);
    *out = need(malloc(sizeof **out));
    **out = (struct communicator){.rank = rank, .size = size, .members = members};
    meet(*out, 0, NULL, 0);
    shm_unlink(id.name);
    return 0;
}

EXPORT int ncclCommCount(const struct communicator *self, int *size)
{
    *size = self->size;
    return 0;
}

EXPORT int ncclCommUserRank(const struct communicator *self, int *rank)
{
    *rank = self->rank;
    return 0;
}

EXPORT int ncclCommGetAsyncError(const struct communicator *self, int *error)
{
    *error = 0;
    return 0;
}

EXPORT int ncclAllReduce(const void *input, void *output, size_t count, int type, int operation,
                         struct communicator *self, void *stream)
{
    size_t bytes = bytes_of(count, type);
    run(self, stream,
        (struct collective){__func__, "ncclDevKernel_AllReduce_Sum_f32_RING_LL", input, bytes});
    receive(self, self->rank, output, bytes);
    return 0;
}

EXPORT int ncclReduceScatter(const void *input, void *output, size_t count, int type, int operation,
                             struct communicator *self, void *stream)
{
    run(self, stream,
        (struct collective){__func__, "ncclDevKernel_ReduceScatter_Sum_f32_RING_LL", NULL,
                            bytes_of(count, type)});
    return 0;
}

EXPORT int ncclBroadcast(const void *input, void *output, size_t count, int type, int root,
                         struct communicator *self, void *stream)
{
    size_t bytes = bytes_of(count, type);
    run(self, stream,
        (struct collective){__func__, "ncclDevKernel_Broadcast_RING_LL", input, bytes});
    receive(self, root, output, bytes);
    return 0;
}

EXPORT int ncclBcast(void *buffer, size_t count, int type, int root, struct communicator *self,
                     void *stream)
{
    return ncclBroadcast(buffer, buffer, count, type, root, self, stream);
}

EXPORT int ncclAllGather(const void *input, char *output, size_t count, int type,
                         struct communicator *self, void *stream)
{
    size_t bytes = bytes_of(count, type);
    run(self, stream,
        (struct collective){__func__, "ncclDevKernel_AllGather_RING_LL", input, bytes});
    for (int rank = 0; rank < self->size; rank++)
        receive(self, rank, output + (size_t)rank * bytes, bytes);
    return 0;
}

// NOLINTEND(misc-unused-parameters)

SUCCEEDS(ncclCommAbort)
SUCCEEDS(ncclCommDestroy)
SUCCEEDS(ncclCommFinalize)
SUCCEEDS(ncclGroupEnd)
SUCCEEDS(ncclGroupStart)
