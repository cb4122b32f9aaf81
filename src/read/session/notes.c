#include "read/session/allocator.h"
#include "read/session/origins.h"

#include <stdio.h>

typedef ARRAY(struct device) device_list;

static struct error *make_device(struct trace *trace, name_id name, const struct device_body *body,
                                 struct device *device)
{
    char uuid[48] = "GPU";
    for (size_t i = 0, length = 3; i < sizeof body->uuid; i++) {
        bool dash = i == 0 || (i >= 4 && i <= 10 && i % 2 == 0);
        length += (size_t)snprintf(uuid + length, sizeof uuid - length, dash ? "-%02x" : "%02x",
                                   body->uuid[i]);
    }
    *device = (struct device){
        .id = body->id,
        .name = name,
        .memory_bytes = (int64_t)body->memory_bytes,
        .multiprocessors = body->multiprocessors,
        .compute_major = body->compute_major,
        .compute_minor = body->compute_minor,
    };
    return names_intern(trace->names, str_from(uuid), &device->uuid);
}

static bool is_sampler(const struct session_folder *folder, uint64_t token)
{
    for (size_t i = 0; i < folder->processes.count; i++)
        if (folder->processes.items[i].token == token)
            return folder->processes.items[i].page.kind == PAGE_SAMPLER;
    return false;
}

// NVML and each process number the GPUs in their own ways, so the UUID decides. A GPU that no
// process sees joins the first process, under a number that is free there.
static struct error *match_sampled_gpu(struct reading *reading, struct device sampled)
{
    struct trace *trace = reading->trace;
    uint64_t number = (uint64_t)sampled.id;
    for (size_t i = 0; i < trace->devices.count; i++) {
        const struct device *device = &trace->devices.items[i];
        if (device->uuid == sampled.uuid)
            return map_put(&reading->sampled_gpus, number,
                           thread_key((uint32_t)device->process, (uint32_t)device->id));
    }
    while (trace_device(trace, 0, sampled.id))
        sampled.id += 100;
    TRY(trace_add_device(trace, sampled));
    return map_put(&reading->sampled_gpus, number, thread_key(0, (uint32_t)sampled.id));
}

// Without `sampled`, it takes only strings.
static struct error *take_note(struct reading *reading, const struct record_cursor *cursor,
                               const struct record *record, device_list *sampled)
{
    name_id name = record_cursor_name(cursor, record->argument);
    const uint64_t *id = record->body;
    // A forked child uses its parent's strings, even if the parent took no part in the capture.
    if (record->type == RECORD_STRING)
        return name == reading->lost_string ? NULL
                                            : map_put(&reading->strings, (uint32_t)*id, name);
    const uint64_t *process = map_find(&reading->process_by_token, cursor->process_token);
    if (!process || !sampled)
        return NULL;
    if (record->type == RECORD_THREAD_NAME)
        return map_put(&reading->given_names, thread_key((uint32_t)*process, (uint32_t)*id), name);
    if (record->type == RECORD_DEVICE) {
        struct device device;
        TRY(make_device(reading->trace, name, record->body, &device));
        if (is_sampler(reading->folder, cursor->process_token))
            return ARRAY_PUSH(sampled, device);
        device.process = (int64_t)*process;
        return trace_device(reading->trace, device.process, device.id)
                   ? NULL
                   : trace_add_device(reading->trace, device);
    }
    if (record->type != RECORD_CATEGORY)
        return NULL;
    const struct category_body *body = record->body;
    const uint64_t *domain = map_find(&reading->strings, body->domain);
    return trace_add_category(reading->trace,
                              (struct category){.process = (int64_t)*process,
                                                .id = body->id,
                                                .domain = domain ? (name_id)*domain : 0,
                                                .name = name});
}

static struct error *take_notes(struct reading *reading, struct session_origins *origins,
                                device_list *sampled)
{
    const struct session_folder *folder = reading->folder;
    CLEANUP(record_cursor_deinit) struct record_cursor cursor = {0};
    CLEANUP(free_pointer) struct failure_notes failure = {0};
    for (size_t i = 0; i < folder->chunks.count; i++) {
        if (folder->chunks.items[i].generation != NOTES_GENERATION)
            break;
        TRY(record_cursor_load(&cursor, folder, folder->chunks.items[i], reading->trace));
        for (struct record record;;) {
            TRY(record_cursor_next(&cursor, reading->trace, &record));
            if (!record.type)
                break;
            TRY(take_note(reading, &cursor, &record, sampled));
            TRY(origins_take(origins, reading, &cursor, &record));
            if (sampled)
                TRY(take_failure_note(&failure, reading, &cursor, &record));
        }
        if (cursor.damaged && !sampled) // Each reading would count the loss again.
            return error_of(ERROR_BAD_INPUT, "its notes are damaged");
    }
    return NULL;
}

struct error *read_definitions(struct reading *reading)
{
    CLEANUP(session_origins_deinit) struct session_origins origins = {0};
    return take_notes(reading, &origins, NULL);
}

struct error *read_notes(struct reading *reading)
{
    CLEANUP(free_pointer) device_list sampled = {0};
    CLEANUP(session_origins_deinit) struct session_origins origins = {0};
    TRY(take_notes(reading, &origins, &sampled));
    for (size_t i = 0; i < sampled.count; i++)
        TRY(match_sampled_gpu(reading, sampled.items[i]));
    return origins_add_graphs(&origins, reading);
}
