#include "analyze/memory/allocator.h"

// As in c10/core/AllocatorConfig.h.
enum {
    SMALLEST_BLOCK = 512,
    LARGEST_SMALL_BLOCK = 1 << 20,
    SMALL_SEGMENT = 2 << 20,
    LARGE_SEGMENT = 20 << 20,
    SMALLEST_WITH_OWN_SEGMENT = 10 << 20,
    OWN_SEGMENT_UNIT = 2 << 20,
};

#define EXPANDABLE_SPACE (INT64_C(1) << 46)

enum block_state {
    BLOCK_FREE,
    BLOCK_LIVE,
    BLOCK_UNMAPPED,
};

struct block {
    int64_t address;
    int64_t size;
    block_id before; // Its neighbours in the segment.
    block_id after;
    uint32_t heap;
    uint32_t segment; // In the order in which they were made.
    enum block_state state;
};

struct heap {
    ARRAY(block_id) free; // In the order of preference.
    block_id first;       // Of its expandable segment.
    bool is_small;
    bool is_private;
};

void allocator_deinit(struct allocator *allocator)
{
    for (size_t i = 0; i < allocator->heaps.count; i++)
        free(allocator->heaps.items[i].free.items);
    free(allocator->heaps.items);
    free(allocator->blocks.items);
    key_set_deinit(&allocator->heap_keys);
}

static int64_t round_up(int64_t value, int64_t unit)
{
    return (value + unit - 1) / unit * unit;
}

int64_t block_size_for(int64_t bytes)
{
    return round_up(most(bytes, 1), SMALLEST_BLOCK);
}

bool is_small_request(int64_t bytes)
{
    return bytes <= LARGEST_SMALL_BLOCK;
}

int64_t segment_size_for(int64_t bytes)
{
    if (is_small_request(bytes))
        return SMALL_SEGMENT;
    int64_t size = block_size_for(bytes);
    return size < SMALLEST_WITH_OWN_SEGMENT ? LARGE_SEGMENT : round_up(size, OWN_SEGMENT_UNIT);
}

// It holds until a block is added.
static struct block *at(const struct allocator *allocator, block_id id)
{
    return &allocator->blocks.items[id];
}

static struct heap *heap_of(const struct allocator *allocator, block_id id)
{
    return &allocator->heaps.items[at(allocator, id)->heap];
}

static bool is_in_state(const struct allocator *allocator, block_id id, enum block_state state)
{
    return id && at(allocator, id)->state == state;
}

int64_t allocator_address(const struct allocator *allocator, block_id id)
{
    return at(allocator, id)->address;
}

static struct error *find_heap(struct allocator *allocator, int64_t stream, uint32_t pool,
                               bool is_small, uint32_t *out)
{
    size_t place;
    allocator->heap_keys.width = 3;
    TRY(key_set_add(&allocator->heap_keys, (int64_t[]){stream, pool, is_small}, &place));
    *out = (uint32_t)place;
    if (place < allocator->heaps.count)
        return NULL;
    return ARRAY_PUSH(&allocator->heaps,
                      (struct heap){.is_small = is_small, .is_private = pool != 0});
}

static struct error *add_block(struct allocator *allocator, struct block block, block_id *out)
{
    if (allocator->spare) {
        *out = allocator->spare;
        allocator->spare = at(allocator, *out)->after;
        *at(allocator, *out) = block;
        return NULL;
    }
    if (allocator->blocks.count == 0)
        TRY(ARRAY_PUSH(&allocator->blocks, (struct block){0}));
    *out = (block_id)allocator->blocks.count;
    return ARRAY_PUSH(&allocator->blocks, block);
}

static void drop_block(struct allocator *allocator, block_id id)
{
    at(allocator, id)->after = allocator->spare;
    allocator->spare = id;
}

static bool is_preferred(const struct allocator *allocator, block_id left, block_id right)
{
    const struct block *a = at(allocator, left), *b = at(allocator, right);
    if (a->size != b->size)
        return a->size < b->size;
    if (allocator->prefers_older && a->segment != b->segment)
        return a->segment < b->segment;
    return a->address != b->address ? a->address < b->address : left < right;
}

static size_t place_among_free(const struct allocator *allocator, block_id id)
{
    const struct heap *heap = heap_of(allocator, id);
    return PARTITION_POINT(place, 0, heap->free.count,
                           is_preferred(allocator, heap->free.items[place], id));
}

// A free block is in its heap's list, but for while it is being changed.
static struct error *list_block(struct allocator *allocator, block_id id)
{
    if (at(allocator, id)->state != BLOCK_FREE)
        return NULL;
    struct heap *heap = heap_of(allocator, id);
    size_t place = place_among_free(allocator, id);
    TRY(ARRAY_PUSH(&heap->free, id));
    memmove(&heap->free.items[place + 1], &heap->free.items[place],
            (heap->free.count - 1 - place) * sizeof id);
    heap->free.items[place] = id;
    return NULL;
}

static void unlist_block(struct allocator *allocator, block_id id)
{
    if (at(allocator, id)->state != BLOCK_FREE)
        return;
    struct heap *heap = heap_of(allocator, id);
    size_t place = place_among_free(allocator, id);
    heap->free.count--;
    memmove(&heap->free.items[place], &heap->free.items[place + 1],
            (heap->free.count - place) * sizeof id);
}

// Cuts an unlisted block down to `size`. The rest becomes the block after it, also unlisted.
static struct error *split(struct allocator *allocator, block_id id, int64_t size, block_id *rest)
{
    struct block tail = *at(allocator, id);
    tail.address += size;
    tail.size -= size;
    tail.before = id;
    TRY(add_block(allocator, tail, rest));
    if (tail.after)
        at(allocator, tail.after)->before = *rest;
    at(allocator, id)->size = size;
    at(allocator, id)->after = *rest;
    return NULL;
}

static struct error *trim(struct allocator *allocator, block_id id, int64_t size)
{
    block_id rest;
    if (size >= at(allocator, id)->size)
        return NULL;
    TRY(split(allocator, id, size, &rest));
    return list_block(allocator, rest);
}

static void absorb_next(struct allocator *allocator, block_id id)
{
    struct block *block = at(allocator, id);
    block_id next = block->after;
    block->size += at(allocator, next)->size;
    block->after = at(allocator, next)->after;
    if (block->after)
        at(allocator, block->after)->before = id;
    drop_block(allocator, next);
}

// Gives an unlisted block a state, and joins it with its neighbours in that state.
static struct error *settle(struct allocator *allocator, block_id *id, enum block_state state)
{
    block_id before = at(allocator, *id)->before, after = at(allocator, *id)->after;
    at(allocator, *id)->state = state;
    if (is_in_state(allocator, after, state)) {
        unlist_block(allocator, after);
        absorb_next(allocator, *id);
    }
    if (is_in_state(allocator, before, state)) {
        unlist_block(allocator, before);
        absorb_next(allocator, before);
        *id = before;
    }
    return list_block(allocator, *id);
}

struct error *allocator_give_back(struct allocator *allocator, block_id id)
{
    return settle(allocator, &id, BLOCK_FREE);
}

static bool reserve(struct allocator *allocator, int64_t size)
{
    if (size > allocator->limit - allocator->reserved)
        return false;
    allocator->reserved += size;
    allocator->most_reserved = most(allocator->most_reserved, allocator->reserved);
    return true;
}

static struct error *add_segment(struct allocator *allocator, uint32_t heap, int64_t size,
                                 enum block_state state, block_id *out)
{
    TRY(add_block(allocator,
                  (struct block){.address = allocator->next_address,
                                 .size = size,
                                 .heap = heap,
                                 .segment = allocator->segments_made++,
                                 .state = state},
                  out));
    allocator->next_address = 0;
    return list_block(allocator, *out);
}

static int64_t page_size(const struct heap *heap)
{
    return heap->is_small ? SMALL_SEGMENT : LARGE_SEGMENT;
}

// With the unmapped space into which it can grow.
static int64_t room_at(const struct allocator *allocator, block_id id)
{
    const struct block *block = at(allocator, id);
    bool can_grow = is_in_state(allocator, block->after, BLOCK_UNMAPPED);
    return block->size + (can_grow ? at(allocator, block->after)->size : 0);
}

static block_id find_free(const struct allocator *allocator, const struct heap *heap, int64_t size)
{
    const block_id *ids = heap->free.items;
    size_t place = PARTITION_POINT(i, 0, heap->free.count, at(allocator, ids[i])->size < size);
    if (place == heap->free.count)
        return 0;
    while (allocator->is_expandable && place + 1 < heap->free.count &&
           room_at(allocator, ids[place + 1]) < room_at(allocator, ids[place]))
        place++;
    return ids[place];
}

// The lowest block from which `size` bytes are free or unmapped; 0 if there is none.
static block_id find_space(const struct allocator *allocator, const struct heap *heap, int64_t size)
{
    block_id start = 0;
    int64_t space = 0;
    for (block_id id = heap->first; id; id = at(allocator, id)->after) {
        if (at(allocator, id)->state == BLOCK_LIVE) {
            start = 0;
            space = 0;
            continue;
        }
        if (!start)
            start = id;
        space += at(allocator, id)->size;
        if (space >= size)
            return start;
    }
    return 0;
}

// Maps pages until a free block is large enough.
static struct error *expand(struct allocator *allocator, uint32_t place, int64_t size,
                            block_id *out)
{
    struct heap *heap = &allocator->heaps.items[place];
    if (!heap->first)
        TRY(add_segment(allocator, place, EXPANDABLE_SPACE, BLOCK_UNMAPPED, &heap->first));
    block_id id = find_space(allocator, heap, size);
    while (id && (at(allocator, id)->state != BLOCK_FREE || at(allocator, id)->size < size)) {
        int64_t missing = size;
        if (at(allocator, id)->state == BLOCK_FREE) {
            missing -= at(allocator, id)->size;
            id = at(allocator, id)->after;
        }
        int64_t mapped = least(round_up(missing, page_size(heap)), at(allocator, id)->size);
        if (!reserve(allocator, mapped))
            return NULL;
        TRY(trim(allocator, id, mapped));
        TRY(settle(allocator, &id, BLOCK_FREE));
    }
    *out = id;
    return NULL;
}

static struct error *grow(struct allocator *allocator, uint32_t heap, int64_t size, block_id *out)
{
    if (allocator->is_expandable)
        return expand(allocator, heap, size, out);
    if (!reserve(allocator, segment_size_for(size)))
        return NULL;
    return add_segment(allocator, heap, segment_size_for(size), BLOCK_FREE, out);
}

static struct error *unmap_pages(struct allocator *allocator, block_id id)
{
    struct heap *heap = heap_of(allocator, id);
    int64_t page = page_size(heap);
    int64_t offset = at(allocator, id)->address - at(allocator, heap->first)->address;
    int64_t start = round_up(offset, page), end = (offset + at(allocator, id)->size) / page * page;
    if (start >= end)
        return NULL;
    unlist_block(allocator, id);
    if (start > offset) {
        block_id head = id;
        TRY(split(allocator, head, start - offset, &id));
        TRY(list_block(allocator, head));
    }
    TRY(trim(allocator, id, end - start));
    allocator->reserved -= end - start;
    TRY(settle(allocator, &id, BLOCK_UNMAPPED));
    if (id == heap->first && !at(allocator, id)->after) {
        drop_block(allocator, id);
        heap->first = 0;
    }
    return NULL;
}

static struct error *release_block(struct allocator *allocator, block_id id)
{
    if (allocator->is_expandable)
        return unmap_pages(allocator, id);
    if (!at(allocator, id)->before && !at(allocator, id)->after) {
        allocator->reserved -= at(allocator, id)->size;
        unlist_block(allocator, id);
        drop_block(allocator, id);
    }
    return NULL;
}

struct error *allocator_release(struct allocator *allocator, int64_t address)
{
    CLEANUP(free_pointer) ARRAY(block_id) chosen = {0};
    for (size_t i = 0; i < allocator->heaps.count; i++) {
        const struct heap *heap = &allocator->heaps.items[i];
        for (size_t place = 0; place < heap->free.count; place++) {
            const struct block *block = at(allocator, heap->free.items[place]);
            if (address ? address >= block->address && address - block->address < block->size
                        : !heap->is_private)
                TRY(ARRAY_PUSH(&chosen, heap->free.items[place]));
        }
    }
    for (size_t i = 0; i < chosen.count; i++)
        TRY(release_block(allocator, chosen.items[i]));
    return NULL;
}

// A large block is not split for a small rest.
static int64_t size_to_keep(const struct allocator *allocator, block_id id, int64_t size)
{
    int64_t whole = at(allocator, id)->size;
    bool keeps_rest = !allocator->is_expandable && !heap_of(allocator, id)->is_small &&
                      whole - size <= LARGEST_SMALL_BLOCK;
    return keeps_rest ? whole : size;
}

struct error *allocator_take(struct allocator *allocator, const struct tensor *tensor,
                             int64_t bytes, block_id *out)
{
    int64_t size = block_size_for(bytes);
    uint32_t heap;
    TRY(find_heap(allocator, tensor->stream, tensor->pool, is_small_request(size), &heap));
    *out = find_free(allocator, &allocator->heaps.items[heap], size);
    if (!*out)
        TRY(grow(allocator, heap, size, out));
    if (!*out) {
        TRY(allocator_release(allocator, 0));
        TRY(grow(allocator, heap, size, out));
    }
    if (!*out)
        return NULL;
    unlist_block(allocator, *out);
    TRY(trim(allocator, *out, size_to_keep(allocator, *out, size)));
    at(allocator, *out)->state = BLOCK_LIVE;
    return NULL;
}

// Gives the part of an unlisted block from that address on, and lists the part before.
static struct error *skip_to(struct allocator *allocator, block_id *id, int64_t address)
{
    block_id head = *id;
    if (address == at(allocator, head)->address)
        return NULL;
    TRY(split(allocator, head, address - at(allocator, head)->address, id));
    return list_block(allocator, head);
}

static bool holds(const struct block *block, int64_t address, int64_t size)
{
    return size > 0 && address >= block->address && address - block->address <= block->size - size;
}

struct error *allocator_restore_segment(struct allocator *allocator, struct segment segment,
                                        block_id *rest)
{
    uint32_t place;
    *rest = 0;
    if (!reserve(allocator, segment.bytes))
        return NULL;
    TRY(find_heap(allocator, segment.stream, segment.pool, segment.is_small, &place));
    allocator->next_address = segment.address;
    if (!allocator->is_expandable)
        return add_segment(allocator, place, segment.bytes, BLOCK_FREE, rest);
    struct heap *heap = &allocator->heaps.items[place];
    if (!heap->first)
        TRY(add_segment(allocator, place, EXPANDABLE_SPACE, BLOCK_UNMAPPED, &heap->first));
    allocator->next_address = 0;
    block_id last = heap->first;
    while (at(allocator, last)->after)
        last = at(allocator, last)->after;
    if (!is_in_state(allocator, last, BLOCK_UNMAPPED) ||
        !holds(at(allocator, last), segment.address, segment.bytes))
        return NULL;
    TRY(skip_to(allocator, &last, segment.address));
    TRY(trim(allocator, last, segment.bytes));
    *rest = last;
    return settle(allocator, rest, BLOCK_FREE);
}

struct error *allocator_restore_tensor(struct allocator *allocator, const struct tensor *tensor,
                                       block_id *rest, block_id *out)
{
    int64_t size = tensor->block_size ? tensor->block_size : block_size_for(tensor->bytes);
    *out = 0;
    if (!is_in_state(allocator, *rest, BLOCK_FREE) ||
        !holds(at(allocator, *rest), tensor->address, size))
        return NULL;
    *out = *rest;
    unlist_block(allocator, *out);
    TRY(skip_to(allocator, out, tensor->address));
    TRY(trim(allocator, *out, size));
    at(allocator, *out)->state = BLOCK_LIVE;
    *rest = at(allocator, *out)->after;
    return NULL;
}
