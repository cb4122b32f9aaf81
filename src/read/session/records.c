#include "read/session/records.h"

#include "base/file.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>

enum {
    MOST_WORDS = LARGEST_CHUNK / sizeof(uint64_t)
};

// With the head. 0 for a type that does not exist.
static const uint8_t record_words[1 << TYPE_BITS] = {
    [RECORD_CLOCK] = 1 + WORDS_OF(struct clock_pair),
    [RECORD_THREAD] = 1 + WORDS_OF(struct thread_body),
    [RECORD_PUSH] = 1,
    [RECORD_RICH_PUSH] = 1 + WORDS_OF(struct nvtx_body),
    [RECORD_POP] = 1,
    [RECORD_START] = 1 + WORDS_OF(struct start_body),
    [RECORD_END] = 2,
    [RECORD_MARK] = 1 + WORDS_OF(struct nvtx_body),
    [RECORD_CALL_ENTER] = 1 + WORDS_OF(struct enter_body),
    [RECORD_CALL_EXIT] = 2,
    [RECORD_WHOLE_CALL] = 1 + WORDS_OF(struct call_body),
    [RECORD_KERNEL] = 1 + WORDS_OF(struct kernel_body),
    [RECORD_MEMCPY] = 1 + WORDS_OF(struct memory_body),
    [RECORD_MEMSET] = 1 + WORDS_OF(struct memory_body),
    [RECORD_GRAPH] = 1 + WORDS_OF(struct gpu_body),
    [RECORD_STRING] = 2,
    [RECORD_CATEGORY] = 1 + WORDS_OF(struct category_body),
    [RECORD_THREAD_NAME] = 2,
    [RECORD_DEVICE] = 1 + WORDS_OF(struct device_body),
};

void record_cursor_deinit(struct record_cursor *cursor)
{
    free(cursor->words);
    free(cursor->names);
    *cursor = (struct record_cursor){0};
}

static int open_chunk(const struct session_folder *folder, struct chunk_name name)
{
    return openat(folder->descriptor, chunk_file_name(name).text,
                  O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK);
}

uint64_t chunk_owner(const struct session_folder *folder, struct chunk_name name)
{
    CLEANUP(close_descriptor) int descriptor = open_chunk(folder, name);
    struct chunk header;
    bool whole = descriptor >= 0 && pread(descriptor, &header, sizeof header, 0) == sizeof header;
    return whole ? header.process_token : 0;
}

static void give_up(struct record_cursor *cursor, struct trace *trace, size_t words)
{
    trace_count_loss(trace, LOSS_DAMAGED_BYTES, words * sizeof(uint64_t));
    cursor->damaged = true;
}

static bool read_flag(const bool *flag)
{
    return *(const unsigned char *)flag != 0;
}

struct error *record_cursor_load(struct record_cursor *cursor, const struct session_folder *folder,
                                 struct chunk_name name, struct trace *trace)
{
    cursor->count = cursor->next = 0;
    cursor->damaged = cursor->follows_gap = false;
    if (!cursor->words)
        cursor->words = malloc(MOST_WORDS * sizeof *cursor->words);
    if (!cursor->names)
        cursor->names = malloc(MOST_WORDS * sizeof *cursor->names);
    if (!cursor->words || !cursor->names)
        return &error_no_memory;

    // The header is read apart and first, so every word that it counts is in place.
    CLEANUP(close_descriptor) int descriptor = open_chunk(folder, name);
    struct chunk header = {0};
    if (descriptor < 0 ? errno != ENOENT : pread(descriptor, &header, sizeof header, 0) < 0)
        return error_system(errno, "cannot read %s", chunk_file_name(name).text);
    size_t committed = header.committed;
    if (committed > MOST_WORDS || (committed && header.magic != CHUNK_MAGIC)) {
        give_up(cursor, trace, (size_t)lseek(descriptor, 0, SEEK_END) / sizeof(uint64_t));
        return NULL;
    }
    ssize_t size =
        committed ? pread(descriptor, cursor->words, committed * sizeof(uint64_t), sizeof header)
                  : 0;
    if (size < 0)
        return error_system(errno, "cannot read %s", chunk_file_name(name).text);
    cursor->count = (size_t)size / sizeof(uint64_t);
    if (cursor->count < committed)
        give_up(cursor, trace, committed - cursor->count);
    memset(cursor->names, 0, cursor->count * sizeof *cursor->names);
    cursor->process_token = header.process_token;
    cursor->opened = header.opened;
    cursor->counts_cycles = read_flag(&header.counts_cycles);
    cursor->follows_gap = read_flag(&header.follows_gap);
    return NULL;
}

struct error *record_cursor_next(struct record_cursor *cursor, struct trace *trace,
                                 struct record *record)
{
    while (cursor->next < cursor->count) {
        size_t at = cursor->next;
        uint64_t head = cursor->words[at];
        *record = (struct record){head & ((1 << TYPE_BITS) - 1), (uint32_t)(head >> 32),
                                  (uint32_t)head >> TYPE_BITS, &cursor->words[at + 1]};
        size_t words = record->type == RECORD_NAME ? 1 + name_words(record->argument)
                                                   : record_words[record->type];
        if (!words || words > cursor->count - at) {
            give_up(cursor, trace, cursor->count - at);
            cursor->next = cursor->count;
            break;
        }
        cursor->next += words;
        if (record->type != RECORD_NAME)
            return NULL;
        TRY(names_intern(trace->names, (struct str){record->body, record->argument},
                         &cursor->names[at + 1]));
    }
    record->type = 0;
    return NULL;
}
