#include "base/arena.h"

#include "base/text.h"

#include <stdalign.h>
#include <stdlib.h>

enum {
    BLOCK_SIZE = 32 << 10
};

struct arena_block {
    struct arena_block *older;
    size_t size;
    alignas(max_align_t) char bytes[];
};

void arena_deinit(struct arena *arena)
{
    while (arena->blocks) {
        struct arena_block *block = arena->blocks;
        arena->blocks = block->older;
        free(block);
    }
    arena->used = 0;
}

void *arena_allocate(struct arena *arena, size_t size)
{
    if (size > SIZE_MAX / 2)
        return NULL;
    size = (size + alignof(max_align_t) - 1) & ~(alignof(max_align_t) - 1);
    if (!arena->blocks || size > arena->blocks->size - arena->used) {
        size_t block_size = size > BLOCK_SIZE ? size : BLOCK_SIZE;
        struct arena_block *block = calloc(1, sizeof *block + block_size);
        if (!block)
            return NULL;
        block->older = arena->blocks;
        block->size = block_size;
        *arena = (struct arena){.blocks = block};
    }
    arena->used += size;
    return arena->blocks->bytes + arena->used - size;
}

char *arena_copy(struct arena *arena, struct str text)
{
    char *copy = arena_allocate(arena, text.length + 1);
    if (copy && text.length)
        memcpy(copy, text.bytes, text.length);
    return copy;
}

char *arena_format(struct arena *arena, const char *format, ...)
{
    CLEANUP(text_deinit) struct text text = {0};
    va_list arguments;
    va_start(arguments, format);
    text_format_list(&text, format, arguments);
    va_end(arguments);
    return text.failed ? NULL : arena_copy(arena, text_str(&text));
}
