#include "read/session/reading.h"

#include <stdio.h>

static struct error *add_device(struct reading *reading, int64_t process, name_id name,
                                const struct device_body *body)
{
    if (trace_device(reading->trace, process, body->id))
        return NULL;
    char uuid[48] = "GPU";
    for (size_t i = 0, length = 3; i < sizeof body->uuid; i++) {
        bool dash = i == 0 || (i >= 4 && i <= 10 && i % 2 == 0);
        length += (size_t)snprintf(uuid + length, sizeof uuid - length, dash ? "-%02x" : "%02x",
                                   body->uuid[i]);
    }
    struct device device = {
        .process = process,
        .id = body->id,
        .name = name,
        .memory_bytes = (int64_t)body->memory_bytes,
        .multiprocessors = body->multiprocessors,
        .compute_major = body->compute_major,
        .compute_minor = body->compute_minor,
    };
    TRY(names_intern(reading->trace->names, str_from(uuid), &device.uuid));
    return trace_add_device(reading->trace, device);
}

static struct error *take_note(struct reading *reading, const struct record_cursor *cursor,
                               const struct record *record)
{
    name_id name = record_cursor_name(cursor, record->argument);
    const uint64_t *id = record->body;
    // A forked child uses its parent's strings, even if the parent took no part in the capture.
    if (record->type == RECORD_STRING)
        return map_put(&reading->strings, (uint32_t)*id, name);
    const uint64_t *process = map_find(&reading->process_by_token, cursor->process_token);
    if (!process)
        return NULL;
    if (record->type == RECORD_THREAD_NAME)
        return map_put(&reading->given_names, thread_key((uint32_t)*process, (uint32_t)*id), name);
    if (record->type == RECORD_DEVICE)
        return add_device(reading, (int64_t)*process, name, record->body);
    if (record->type != RECORD_CATEGORY)
        return NULL;
    const struct category_body *body = record->body;
    const uint64_t *domain = map_find(&reading->strings, body->domain);
    return trace_add_category(
        reading->trace,
        (struct category){(int64_t)*process, body->id, domain ? (name_id)*domain : 0, name});
}

struct error *read_notes(struct reading *reading)
{
    const struct session_folder *folder = reading->folder;
    CLEANUP(record_cursor_deinit) struct record_cursor cursor = {0};
    for (size_t i = 0; i < folder->chunks.count; i++) {
        if (folder->chunks.items[i].generation != NOTES_GENERATION)
            break;
        TRY(record_cursor_load(&cursor, folder, folder->chunks.items[i], reading->trace));
        for (struct record record;;) {
            TRY(record_cursor_next(&cursor, reading->trace, &record));
            if (!record.type)
                break;
            TRY(take_note(reading, &cursor, &record));
        }
    }
    return NULL;
}
