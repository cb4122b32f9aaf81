#include "work.h"

static void describe_kernel(union record *record, const struct work *work, struct placement at)
{
    record->kernel = (struct kernel_record){
        .kind = KIND_KERNEL,
        .registers = 32,
        .start = at.start,
        .end = at.end,
        .completed = at.end,
        .device = at.device,
        .context = GPU_CONTEXT,
        .stream = at.stream,
        .static_shared = 1024,
        .dynamic_shared = (int32_t)work->dynamic_shared,
        .correlation = at.correlation,
        .grid_id = at.correlation,
        .name = work->name,
        .graph_node = at.graph_node,
        .graph = (uint32_t)(at.graph_node >> 32),
    };
    for (int i = 0; i < 3; i++) {
        record->kernel.grid[i] = (int32_t)work->grid[i];
        record->kernel.block[i] = (int32_t)work->block[i];
    }
}

static void describe_copy(union record *record, const struct work *work, struct placement at)
{
    uint8_t host = work->host_memory ? work->host_memory : MEMORY_PAGEABLE;
    record->copy = (struct memcpy_record){
        .kind = KIND_MEMCPY,
        .copy_kind = work->copy_kind,
        .source_kind = work->copy_kind == COPY_TO_DEVICE ? host : MEMORY_DEVICE,
        .target_kind = work->copy_kind == COPY_TO_HOST ? host : MEMORY_DEVICE,
        .bytes = work->bytes,
        .start = at.start,
        .end = at.end,
        .device = at.device,
        .context = GPU_CONTEXT,
        .stream = at.stream,
        .correlation = at.correlation,
        .graph_node = at.graph_node,
        .graph = (uint32_t)(at.graph_node >> 32),
        .copy_count = work->copies ? work->copies : 1,
    };
}

static void describe_peer_copy(union record *record, const struct work *work, struct placement at)
{
    record->peer = (struct peer_memcpy_record){
        .kind = KIND_PEER_MEMCPY,
        .copy_kind = COPY_PEER,
        .source_kind = MEMORY_DEVICE,
        .target_kind = MEMORY_DEVICE,
        .bytes = work->bytes,
        .start = at.start,
        .end = at.end,
        .context = GPU_CONTEXT,
        .stream = at.stream,
        .source_context = GPU_CONTEXT,
        .target_device = 1,
        .target_context = GPU_CONTEXT + 1,
        .correlation = at.correlation,
    };
}

static void describe_memset(union record *record, const struct work *work, struct placement at)
{
    record->fill = (struct memset_record){
        .kind = KIND_MEMSET,
        .bytes = work->bytes,
        .start = at.start,
        .end = at.end,
        .device = at.device,
        .context = GPU_CONTEXT,
        .stream = at.stream,
        .correlation = at.correlation,
        .memory_kind = MEMORY_DEVICE,
        .graph_node = at.graph_node,
        .graph = (uint32_t)(at.graph_node >> 32),
    };
}

size_t work_describe(union record *record, const struct work *work, struct placement at, int major)
{
    size_t missing_in_12 = major == 12 ? 8 : 0;
    if (work->kind == KIND_KERNEL) {
        describe_kernel(record, work, at);
        return sizeof record->kernel - missing_in_12;
    }
    if (work->kind == KIND_MEMSET) {
        describe_memset(record, work, at);
        return sizeof record->fill;
    }
    if (work->copy_kind == COPY_PEER) {
        describe_peer_copy(record, work, at);
        return sizeof record->peer;
    }
    describe_copy(record, work, at);
    return sizeof record->copy - missing_in_12;
}
