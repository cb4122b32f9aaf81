#include "read/archives.h"

#include "base/map.h"
#include "base/order.h"
#include "base/sort.h"
#include "read/libarchive.h"
#include "read/reader.h"
#include "read/scratch.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <strings.h>
#include <unistd.h>

enum {
    TAR_MARK_OFFSET = 257,
    PIECE_SIZE = 1 << 16,
    MAX_MEMBERS = 50000,
};

// Every session folder has this file.
#define SESSION_FILE "control"

bool is_archive(const struct source *source)
{
    struct str head = source->head;
    return !source->is_folder && (str_starts_with(head, "PK\x03\x04") ||
                                  (head.length > TAR_MARK_OFFSET + 5 &&
                                   memcmp(head.bytes + TAR_MARK_OFFSET, "ustar", 5) == 0));
}

bool is_archive_name(const char *path)
{
    const char *ending = strrchr(path, '.');
    return ending && (strcasecmp(ending, ".zip") == 0 || strcasecmp(ending, ".tgz") == 0 ||
                      strcasecmp(ending, ".tar") == 0 ||
                      (ending - path > 4 && strncasecmp(ending - 4, ".tar", 4) == 0));
}

struct unpacking {
    struct inputs *inputs;
    const struct source *archive;
    struct unpacker *unpacker;
    uint64_t size;                // Of all that was unpacked.
    ARRAY(const char *) sessions; // The folders that they are unpacked in.
    struct map session_by_folder; // By the hash of its folder within the archive.
};

static void unpacking_deinit(struct unpacking *unpacking)
{
    unpacker_destroy(&unpacking->unpacker);
    free((void *)unpacking->sessions.items);
    map_deinit(&unpacking->session_by_folder);
}

static struct error *restart(struct unpacking *unpacking)
{
    unpacker_destroy(&unpacking->unpacker);
    unpacking->unpacker = NULL;
    const struct mapped_file *file = &unpacking->archive->file;
    return unpacker_create((struct str){(const char *)file->bytes, file->size}, true,
                           &unpacking->unpacker);
}

static struct error *copy_rest(struct unpacking *unpacking, struct scratch *scratch)
{
    char piece[PIECE_SIZE];
    for (size_t count = sizeof piece; count == sizeof piece;) {
        TRY(unpacker_read(unpacking->unpacker, piece, sizeof piece, &count));
        unpacking->size += count;
        if (unpacking->size > expansion_limit(unpacking->archive->file.size))
            return expansion_error();
        TRY(scratch_append(scratch, piece, count));
    }
    return NULL;
}

static const char *last_part(const char *path)
{
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}

static uint64_t hash_of_folder(const char *path)
{
    return str_hash((struct str){path, (size_t)(last_part(path) - path)});
}

// A session is read as a folder, which unpack_sessions() fills.
static struct error *add_session(struct unpacking *unpacking, const char *name)
{
    struct inputs *inputs = unpacking->inputs;
    if (map_find(&unpacking->session_by_folder, hash_of_folder(name)))
        return NULL;
    char *folder = arena_format(&inputs->arena, "%s/warpline-XXXXXX", temporary_folder());
    if (!folder)
        return &error_no_memory;
    if (!mkdtemp(folder))
        return error_system(errno, "cannot make a folder in %s (TMPDIR chooses another)",
                            temporary_folder());
    TRY(ARRAY_PUSH(&inputs->temporary_folders, folder));
    TRY(map_put(&unpacking->session_by_folder, hash_of_folder(name), unpacking->sessions.count));
    return ARRAY_PUSH(&unpacking->sessions, folder);
}

static struct error *add_member(struct unpacking *unpacking, const char *name)
{
    struct inputs *inputs = unpacking->inputs;
    const char *base = last_part(name);
    if (strcmp(base, SESSION_FILE) == 0)
        return add_session(unpacking, name);
    if (base[0] == '.') // As in a folder. Finder adds such a file for each.
        return NULL;
    struct input_file file = {
        .path = arena_format(&inputs->arena, "%s/%s", unpacking->archive->path, name),
        .was_found = true};
    if (!file.path)
        return &error_no_memory;
    // Readers judge a compressed source by its head alone, which is all there is so far.
    struct source peeked = {.path = file.path, .is_copy = true, .compression = COMPRESSION_OTHER};
    size_t count;
    TRY(unpacker_read(unpacking->unpacker, peeked.head_bytes, sizeof peeked.head_bytes, &count));
    peeked.head = (struct str){peeked.head_bytes, count};
    if (count == 0)
        return inputs_note_empty(inputs, file.path);
    if (!compression_of(peeked.head) && !find_reader(&peeked))
        return NULL;
    CLEANUP(scratch_close) struct scratch scratch = {0};
    TRY(scratch_open(&scratch, 0));
    TRY(scratch_append(&scratch, peeked.head.bytes, count));
    TRY(copy_rest(unpacking, &scratch));
    TRY(ARRAY_PUSH(&inputs->files, file));
    return scratch_map(&scratch, &inputs->files.items[inputs->files.count - 1].bytes);
}

// A second pass, since a session's files may come before the one that marks it. They keep only
// their last names, so that none can land elsewhere.
static struct error *unpack_sessions(struct unpacking *unpacking)
{
    TRY(restart(unpacking));
    for (const char *name;;) {
        TRY(unpacker_next(unpacking->unpacker, &name));
        if (!name)
            return NULL;
        const char *base = last_part(name);
        const uint64_t *session = map_find(&unpacking->session_by_folder, hash_of_folder(name));
        if (!session || base[0] == '.' || !base[0])
            continue;
        const char *path = arena_format(&unpacking->inputs->arena, "%s/%s",
                                        unpacking->sessions.items[*session], base);
        if (!path)
            return &error_no_memory;
        int descriptor = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
        if (descriptor < 0)
            return error_system(errno, "cannot unpack %s", name);
        CLEANUP(scratch_close)
        struct scratch file = {.descriptor = descriptor, .limit = UINT64_MAX};
        TRY(copy_rest(unpacking, &file));
    }
}

static int compare_files(const void *left, const void *right)
{
    return compare_naturally(((const struct input_file *)left)->path,
                             ((const struct input_file *)right)->path);
}

struct error *add_members(struct inputs *inputs, const struct source *archive)
{
    CLEANUP(unpacking_deinit) struct unpacking unpacking = {.inputs = inputs, .archive = archive};
    size_t first = inputs->files.count;
    TRY(restart(&unpacking));
    for (const char *name;;) {
        TRY(unpacker_next(unpacking.unpacker, &name));
        if (!name)
            break;
        if (inputs->files.count - first + unpacking.sessions.count >= MAX_MEMBERS)
            return error_of(ERROR_BAD_INPUT, "it holds over %d traces", MAX_MEMBERS);
        TRY(error_wrap(add_member(&unpacking, name), "%s", name));
    }
    if (inputs->files.count > first)
        qsort(inputs->files.items + first, inputs->files.count - first, sizeof *inputs->files.items,
              compare_files);
    for (size_t i = 0; i < unpacking.sessions.count; i++)
        TRY(ARRAY_PUSH(&inputs->files, (struct input_file){.path = unpacking.sessions.items[i],
                                                           .was_found = true}));
    return unpacking.sessions.count ? unpack_sessions(&unpacking) : NULL;
}
