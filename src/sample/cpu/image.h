// An ELF file that the job runs: its symbols, and how to unwind out of each of its instructions.
#pragma once
#include "base/array.h"
#include "base/map.h"

enum base_register {
    BASE_NONE, // For a saved register: it is unchanged.
    BASE_UNDEFINED,
    BASE_CFA,
    BASE_SP,
    BASE_FP,
};

struct place {
    enum base_register base;
    int32_t offset;
};

struct unwind_rule {
    struct place cfa;   // The caller's stack pointer. BASE_NONE if there is no rule.
    bool cfa_is_stored; // It is not that address, but what lies there.
    bool is_signal_frame;
    struct place return_address;
    struct place frame_pointer;
};

struct symbol {
    uint64_t start;
    uint64_t size;
    const char *name;
};

typedef ARRAY(struct symbol) symbol_list;

struct image {
    unsigned char *bytes;
    size_t size;
    symbol_list symbols;
    void *call_frames;
    ARRAY(struct unwind_rule) rules;
    struct map rule_by_address;
};

// libdw is loaded at run time. Without it no image has rules.
bool load_libdw(void);
// Borrows the bytes for good. What is no 64-bit ELF file has no symbols and no rules.
void image_init(struct image *image, unsigned char *bytes, size_t size);
// Turns a place in the file into the address that its symbols and rules use.
uint64_t image_address(const struct image *image, uint64_t file_offset);
struct unwind_rule image_rule(struct image *image, uint64_t address);

void symbols_sort(symbol_list *symbols);
const char *symbols_find(const symbol_list *symbols, uint64_t address); // May be NULL.
