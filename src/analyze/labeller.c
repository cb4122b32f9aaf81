#include "analyze/labeller.h"

#include <ctype.h>
#include <stdlib.h>

#define CONTAINS_ANY(text, ...) contains_any(text, (const char *const[]){__VA_ARGS__, NULL})

void labeller_deinit(struct labeller *labeller)
{
    key_set_deinit(&labeller->keys);
    free(labeller->labels.items);
}

bool contains_any(struct str text, const char *const *parts)
{
    while (*parts && !str_contains(text, *parts))
        parts++;
    return *parts != NULL;
}

struct str lower_letters(struct str text, char *buffer, size_t size)
{
    size_t length = 0;
    for (size_t i = 0; i < text.length && length < size; i++)
        if (isalpha((unsigned char)text.bytes[i]))
            buffer[length++] = (char)tolower((unsigned char)text.bytes[i]);
    return (struct str){buffer, length};
}

// The parts suit the runtime's, the driver's and HIP's names alike.
static enum role role_of_call(struct str name)
{
    bool is_async = str_contains(name, "Async");
    if (str_contains(name, "Synchronize") || (str_contains(name, "Memcpy") && !is_async))
        return ROLE_WAIT;
    if (!is_async && CONTAINS_ANY(name, "Malloc", "Free", "MemAlloc", "HostAlloc", "HostRegister",
                                  "HostUnregister", "MemCreate", "MemRelease", "MemMap", "MemUnmap",
                                  "MemSetAccess"))
        return ROLE_ALLOCATION;
    if (CONTAINS_ANY(name, "ModuleLoad", "LibraryLoad", "cuLink", "GraphInstantiate", "CtxCreate",
                     "PrimaryCtxRetain", "cuInit"))
        return ROLE_COMPILATION;
    return ROLE_NONE;
}

static enum role role_of_range(struct str name)
{
    char buffer[256];
    struct str letters = lower_letters(name, buffer, sizeof buffer);
    // "Torch-Compiled Region" and "CompiledFunction" run code; they do not compile it.
    bool compiles = CONTAINS_ANY(letters, "compil", "dynamotimed", "autotun", "warmup") &&
                    !str_contains(letters, "compiled");
    return compiles ? ROLE_COMPILATION : ROLE_NONE;
}

static enum role role_of(enum event_kind kind, struct str name)
{
    switch (kind) {
    case EVENT_KERNEL:
        return str_starts_with(name, "nccl") ||
                       CONTAINS_ANY(name, "ncclKernel", "ncclDevKernel", "ncclSym", "rccl", "msccl")
                   ? ROLE_COMMUNICATION
                   : ROLE_NONE;
    case EVENT_MEMCPY:
    case EVENT_MEMSET:
        return ROLE_COPY;
    case EVENT_CUDA_CALL:
        return role_of_call(name);
    case EVENT_NVTX_PUSHPOP:
    case EVENT_NVTX_STARTEND:
        return role_of_range(name);
    default:
        return ROLE_NONE;
    }
}

struct error *labeller_find(struct labeller *labeller, struct label_key key, struct label *out)
{
    const int64_t parts[] = {key.kind, key.name, key.detail};
    labeller->keys.width = COUNT_OF(parts);
    size_t number;
    TRY(key_set_add(&labeller->keys, parts, &number));
    if (number == labeller->labels.count) {
        struct label label = {
            .role = role_of(key.kind, names_text(labeller->names, (name_id)key.name))};
        TRY(intern_label(labeller->names, key, labeller->naming, &label.id));
        TRY(ARRAY_PUSH(&labeller->labels, label));
    }
    *out = labeller->labels.items[number];
    return NULL;
}
