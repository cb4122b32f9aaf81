// Growing arrays: a pointer, a count and a capacity. A zeroed one is empty.
#pragma once
#include "base/error.h"

#include <stddef.h>

#define ARRAY(type)      \
    struct {             \
        type *items;     \
        size_t count;    \
        size_t capacity; \
    }

// Appends a value to an ARRAY, and yields an error or NULL.
#define ARRAY_PUSH(array, ...)                                                     \
    ({                                                                             \
        __typeof__(array) grown = (array);                                         \
        struct error *no_room =                                                    \
            grown->count < grown->capacity                                         \
                ? NULL                                                             \
                : array_reserve(&grown->items, &grown->capacity, grown->count + 1, \
                                sizeof(__typeof__(grown->items[0])));              \
        if (!no_room)                                                              \
            grown->items[grown->count++] = (__VA_ARGS__);                          \
        no_room;                                                                   \
    })

// Appends `length` values from `values`, and yields an error or NULL.
#define ARRAY_APPEND(array, values, length)                                            \
    array_append(&(array)->items, &(array)->count, &(array)->capacity, values, length, \
                 sizeof(__typeof__((array)->items[0])))

MUST_CHECK struct error *array_append(void *items, size_t *count, size_t *capacity,
                                      const void *values, size_t length, size_t item_size);

// `items` is the address of the array's pointer. A failure changes nothing.
MUST_CHECK struct error *array_reserve(void *items, size_t *capacity, size_t needed,
                                       size_t item_size);

// For CLEANUP on any pointer from malloc(), or on an ARRAY, which begins with one.
void free_pointer(void *address);
