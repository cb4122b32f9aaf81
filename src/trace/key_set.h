// Numbers tuples of integers from 0, in the order first seen. Set `width` and zero the rest.
#pragma once
#include "base/array.h"

#include <stdint.h>

struct key_set {
    size_t width; // The integers in a key; at least 1.
    size_t count;
    ARRAY(int64_t) keys;
    uint32_t *slots; // Each is a key's number plus one, or 0.
    size_t slot_count;
};

void key_set_deinit(struct key_set *set);
// A new key gets the number `count` had before the call.
MUST_CHECK struct error *key_set_add(struct key_set *set, const int64_t *key, size_t *number);
size_t key_set_find(const struct key_set *set, const int64_t *key); // SIZE_MAX if absent.

static inline const int64_t *key_set_key(const struct key_set *set, size_t number)
{
    return set->keys.items + number * set->width;
}
