// What lies at each code address of one process. Set `pid`, and zero the rest.
#pragma once
#include "base/arena.h"
#include "sample/cpu/image.h"

struct mapping {
    uint64_t start;
    uint64_t end;
    uint64_t offset;
    struct image *image; // NULL for code made at run time.
    const char *label;   // Its file's name in brackets.
};

struct address_space {
    int pid;
    ARRAY(struct mapping) mappings;
    int64_t mappings_read_ns;
    symbol_list made_symbols; // From the perf map that an interpreter may write.
    int64_t map_read_ns;
    size_t map_bytes;
    struct arena names;
};

struct location {
    struct image *image;
    uint64_t address;     // In the image.
    const char *function; // The label where there is no symbol.
    const char *label;
    bool is_python;
};

void address_space_deinit(struct address_space *space);
void address_space_forget(struct address_space *space); // After exec.
// `sampled_ns` tells whether what is known is older than the sample, and worth reading again.
struct location address_space_locate(struct address_space *space, uint64_t address,
                                     int64_t sampled_ns);
