// Many values, and their statistics. Values added one by one give exact figures. A digest stands
// for values that are no longer at hand: it keeps all exact but the quantiles of a mixture.
// No value is negative. A zeroed distribution is empty.
#pragma once
#include "base/array.h"
#include "base/median.h"

#include <stdbool.h>
#include <stdint.h>

struct statistics {
    int64_t count;
    int64_t total;
    int64_t min;
    int64_t max;
    double squares; // The sum of the squared distances from the mean.
    double median;  // Of an even count, the mean of the middle two.
    int64_t p99;    // The least value that 99% do not exceed.
    // The most by which the two may be off. Zero where they are exact.
    double median_error;
    int64_t p99_error;
};

double statistics_mean(const struct statistics *statistics);
double statistics_deviation(const struct statistics *statistics); // Of a sample; 0 for one value.

// A bucket spans at most 1/128 of its lowest value.
struct bucket {
    int64_t index;
    int64_t count;
};

typedef ARRAY(struct bucket) bucket_list;

struct digests {
    struct statistics together;
    size_t count;
    bucket_list buckets; // In no order, and an index may repeat.
};

// It is small, since a trace may have millions of names with one value each.
struct distribution {
    union {
        int64_t only; // While `capacity` is 0.
        int64_t *values;
    };
    uint32_t count;
    uint32_t capacity;
    struct digests *digests; // NULL while there are none.
};

MUST_CHECK struct error *distribution_append(struct distribution *distribution,
                                             const int64_t *values, size_t count);

MUST_CHECK static inline struct error *distribution_add(struct distribution *distribution,
                                                        int64_t value)
{
    if (distribution->count >= distribution->capacity)
        return distribution_append(distribution, &value, 1);
    distribution->values[distribution->count++] = value;
    return NULL;
}

static inline const int64_t *distribution_values(const struct distribution *distribution)
{
    return distribution->capacity ? distribution->values : &distribution->only;
}

void distribution_deinit(struct distribution *distribution);
// The caller then adds the digest's buckets to `digests->buckets`.
MUST_CHECK struct error *distribution_add_digest(struct distribution *distribution,
                                                 const struct statistics *digest);
// Leaves `from` empty.
MUST_CHECK struct error *distribution_absorb(struct distribution *into, struct distribution *from);
// Fails if the total passes 64 bits.
MUST_CHECK struct error *distribution_measure(const struct distribution *distribution,
                                              struct statistics *out);
// Appends the buckets that hold any value, in ascending order.
MUST_CHECK struct error *distribution_list_buckets(const struct distribution *distribution,
                                                   bucket_list *out);
