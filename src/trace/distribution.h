// Many values, and their statistics. Values added one by one give exact figures. A digest stands
// for values that are no longer at hand: it keeps all exact but the quantiles of a mixture.
// No value is negative. A zeroed distribution is empty.
#pragma once
#include "base/array.h"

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

struct distribution {
    ARRAY(int64_t) values;
    struct statistics digested; // Of all the digests together.
    size_t digest_count;
    bucket_list buckets; // Of the digests; in no order, and an index may repeat.
};

void distribution_deinit(struct distribution *distribution);
// The caller adds the digest's buckets to `buckets`.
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

// The median of `count` values, at least one, which may be negative.
double median_of(const int64_t *values, size_t count);
