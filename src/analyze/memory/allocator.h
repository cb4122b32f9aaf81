// A model of PyTorch's caching allocator with its default settings: best fit within a heap, which
// is the small or the large blocks of one stream and pool, in fixed or in expandable segments.
// Set the first four members of an allocator, and zero the rest.
#pragma once
#include "analyze/memory/history.h"

typedef uint32_t block_id; // 0 is none.

struct allocator {
    bool is_expandable;
    bool prefers_older;   // Among blocks of one size, as newer releases do; else the lower address.
    int64_t limit;        // Of `reserved`.
    int64_t next_address; // For the next new segment. Any will do if `prefers_older`.

    int64_t reserved;
    int64_t most_reserved;
    uint32_t segments_made;
    ARRAY(struct block) blocks;
    block_id spare; // A list of unused ones.
    struct key_set heap_keys;
    ARRAY(struct heap) heaps;
};

void allocator_deinit(struct allocator *allocator);
// Gives 0 if it does not fit, even after the cache has been emptied.
MUST_CHECK struct error *allocator_take(struct allocator *allocator, const struct tensor *tensor,
                                        int64_t bytes, block_id *out);
MUST_CHECK struct error *allocator_give_back(struct allocator *allocator, block_id id);
int64_t allocator_address(const struct allocator *allocator, block_id id);
// Returns to the driver what it can of the free block at that address; of all, if that is 0.
MUST_CHECK struct error *allocator_release(struct allocator *allocator, int64_t address);

// These two set up an earlier state, in rising order of address. The first gives a free block.
MUST_CHECK struct error *allocator_restore_segment(struct allocator *allocator,
                                                   struct segment segment, block_id *rest);
// Cuts the tensor's block out of `*rest`, and leaves there what follows it. Gives 0 if it lies
// outside.
MUST_CHECK struct error *allocator_restore_tensor(struct allocator *allocator,
                                                  const struct tensor *tensor, block_id *rest,
                                                  block_id *out);

int64_t block_size_for(int64_t bytes);
int64_t segment_size_for(int64_t bytes);
bool is_small_request(int64_t bytes);
