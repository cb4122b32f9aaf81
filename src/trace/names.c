#include "trace/names.h"

#include "base/arena.h"
#include "base/map.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>

// Texts lie on shelves that double in size and never move, so reading needs no lock.
enum {
    FIRST_SHELF_BITS = 8,
    SHELF_COUNT = 32 - FIRST_SHELF_BITS
};

struct names {
    pthread_mutex_t lock;
    struct arena arena;
    struct map id_by_hash; // A text whose hash is taken moves on to the next number.
    struct str *shelves[SHELF_COUNT];
    atomic_size_t count;
};

static unsigned shelf_of(size_t id, size_t *place)
{
    size_t position = id + (1U << FIRST_SHELF_BITS);
    unsigned top_bit = 63 - (unsigned)__builtin_clzll(position);
    *place = position - ((size_t)1 << top_bit);
    return top_bit - FIRST_SHELF_BITS;
}

struct error *names_create(struct names **out)
{
    struct names *names = calloc(1, sizeof *names);
    if (!names)
        return &error_no_memory;
    pthread_mutex_init(&names->lock, NULL);
    name_id empty;
    struct error *err = names_intern(names, STR(""), &empty);
    if (err)
        names_destroy(names);
    else
        *out = names;
    return err;
}

void names_destroy(struct names *names)
{
    if (!names)
        return;
    pthread_mutex_destroy(&names->lock);
    arena_deinit(&names->arena);
    map_deinit(&names->id_by_hash);
    free(names);
}

static struct error *intern_locked(struct names *names, struct str text, uint64_t hash,
                                   name_id *out)
{
    for (const uint64_t *id; (id = map_find(&names->id_by_hash, hash)); hash++) {
        if (str_equal(names_text(names, (name_id)*id), text)) {
            *out = (name_id)*id;
            return NULL;
        }
    }
    size_t id = names_count(names);
    size_t place;
    unsigned shelf = shelf_of(id, &place);
    if (shelf >= SHELF_COUNT)
        return error_new("too many different names");
    if (!names->shelves[shelf])
        names->shelves[shelf] =
            arena_allocate(&names->arena, sizeof(struct str) << (shelf + FIRST_SHELF_BITS));
    const char *copy = arena_copy(&names->arena, text);
    if (!names->shelves[shelf] || !copy)
        return &error_no_memory;
    TRY(map_put(&names->id_by_hash, hash, id));
    names->shelves[shelf][place] = (struct str){copy, text.length};
    // Release pairs with the acquire in names_count(): who sees the count sees the text.
    atomic_store_explicit(&names->count, id + 1, memory_order_release);
    *out = (name_id)id;
    return NULL;
}

struct error *names_intern(struct names *names, struct str text, name_id *out)
{
    uint64_t hash = str_hash(text);
    pthread_mutex_lock(&names->lock);
    struct error *err = intern_locked(names, text, hash, out);
    pthread_mutex_unlock(&names->lock);
    return err;
}

struct str names_text(const struct names *names, name_id id)
{
    if (id >= names_count(names))
        return STR("");
    size_t place;
    unsigned shelf = shelf_of(id, &place);
    return names->shelves[shelf][place];
}

size_t names_count(const struct names *names)
{
    return atomic_load_explicit(&names->count, memory_order_acquire);
}
