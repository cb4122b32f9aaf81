#include "sample/python/symbols.h"

#include "base/array.h"
#include "base/file.h"

#include <elf.h>
#include <stdalign.h>
#include <stdio.h>
#include <stdlib.h>

enum {
    MOST_SEGMENTS = 64,
    MOST_DYNAMIC_ENTRIES = 512,
    MOST_SYMBOLS = 1 << 22,
    LARGEST_TABLE = 1 << 28
};

struct symbol_table {
    const Elf64_Sym *symbols;
    size_t count;
    const char *names;
    size_t names_size;
};

static struct python_symbols search_table(struct symbol_table table, uint64_t shift)
{
    struct python_symbols found = {0};
    const struct {
        const char *name;
        uint64_t *address;
    } wanted[] = {
        {"_PyRuntime", &found.runtime},       {"Py_Version", &found.version},
        {"PyConfig_Read", &found.new_in_3_8}, {"PyFrame_GetBack", &found.new_in_3_9},
        {"PyGC_Enable", &found.new_in_3_10},  {"_Py_ForgetReference", &found.traces_references}};
    if (!table.symbols || !table.names || !table.names_size || table.names[table.names_size - 1])
        return found;
    for (const Elf64_Sym *symbol = table.symbols; symbol < table.symbols + table.count; symbol++) {
        if (symbol->st_shndx == SHN_UNDEF || symbol->st_name >= table.names_size)
            continue;
        for (size_t i = 0; i < COUNT_OF(wanted); i++)
            if (strcmp(table.names + symbol->st_name, wanted[i].name) == 0)
                *wanted[i].address = symbol->st_value + shift;
    }
    return found;
}

struct loaded_object {
    uint64_t shift;   // From an address in the file to that in the process.
    uint64_t dynamic; // 0 if it has no such segment.
};

static bool read_object(struct memory *memory, uint64_t mapped_at, struct loaded_object *object)
{
    Elf64_Ehdr head;
    Elf64_Phdr segments[MOST_SEGMENTS];
    if (!memory_read(memory, mapped_at, &head, sizeof head) ||
        memcmp(head.e_ident, ELFMAG "\2", SELFMAG + 1) != 0 || head.e_phnum > MOST_SEGMENTS ||
        !memory_read(memory, mapped_at + head.e_phoff, segments, head.e_phnum * sizeof *segments))
        return false;
    *object = (struct loaded_object){0};
    for (size_t i = head.e_phnum; i-- > 0;)
        if (segments[i].p_type == PT_LOAD)
            object->shift = mapped_at - (segments[i].p_vaddr - segments[i].p_offset);
    for (size_t i = 0; i < head.e_phnum; i++)
        if (segments[i].p_type == PT_DYNAMIC)
            object->dynamic = segments[i].p_vaddr + object->shift;
    return true;
}

// Returns NULL if it cannot be read. The caller frees it.
static void *read_table(struct memory *memory, uint64_t address, uint64_t size)
{
    void *table = size && size <= LARGEST_TABLE ? malloc(size) : NULL;
    if (table && memory_read(memory, address, table, size))
        return table;
    free(table);
    return NULL;
}

// Only the hash table tells how many symbols there are: as many as reach to its last chain's end.
static size_t count_by_gnu_hash(struct memory *memory, uint64_t table)
{
    struct {
        uint32_t bucket_count;
        uint32_t first_hashed;
        uint32_t filter_words;
        uint32_t filter_shift;
    } head;
    if (!memory_read(memory, table, &head, sizeof head))
        return 0;
    uint64_t buckets_at = table + sizeof head + head.filter_words * sizeof(uint64_t);
    uint64_t buckets_size = head.bucket_count * sizeof(uint32_t);
    CLEANUP(free_pointer) uint32_t *buckets = read_table(memory, buckets_at, buckets_size);
    size_t last = 0;
    for (size_t i = 0; buckets && i < head.bucket_count; i++)
        if (buckets[i] > last)
            last = buckets[i];
    for (uint32_t link; last && last >= head.first_hashed && last < MOST_SYMBOLS; last++) {
        uint64_t link_at = buckets_at + buckets_size + (last - head.first_hashed) * sizeof link;
        if (!memory_read(memory, link_at, &link, sizeof link) || link & 1)
            return last + 1;
    }
    return 0;
}

struct python_symbols exported_python_symbols(struct memory *memory, uint64_t mapped_at)
{
    struct loaded_object object;
    if (!read_object(memory, mapped_at, &object) || !object.dynamic)
        return (struct python_symbols){0};
    struct symbol_table table = {0};
    uint64_t symbols_at = 0;
    uint64_t names_at = 0;
    Elf64_Dyn entry;
    for (size_t i = 0; i < MOST_DYNAMIC_ENTRIES; i++) {
        if (!memory_read(memory, object.dynamic + i * sizeof entry, &entry, sizeof entry) ||
            entry.d_tag == DT_NULL)
            break;
        // glibc's loader shifts these addresses, and musl's does not.
        uint64_t address = entry.d_un.d_ptr + (entry.d_un.d_ptr < mapped_at ? object.shift : 0);
        if (entry.d_tag == DT_SYMTAB)
            symbols_at = address;
        else if (entry.d_tag == DT_STRTAB)
            names_at = address;
        else if (entry.d_tag == DT_STRSZ)
            table.names_size = entry.d_un.d_val;
        else if (entry.d_tag == DT_GNU_HASH)
            table.count = count_by_gnu_hash(memory, address);
        else if (entry.d_tag == DT_HASH) // Its second 32-bit word.
            table.count = memory_word(memory, address) >> 32;
    }
    CLEANUP(free_pointer)
    void *symbols = read_table(memory, symbols_at, table.count * sizeof(Elf64_Sym));
    CLEANUP(free_pointer) void *names = read_table(memory, names_at, table.names_size);
    table.symbols = symbols;
    table.names = names;
    return search_table(table, object.shift);
}

static const void *part_of(const struct mapped_file *file, uint64_t offset, uint64_t size)
{
    return offset <= file->size && size <= file->size - offset ? file->bytes + offset : NULL;
}

struct python_symbols static_python_symbols(struct memory *memory, uint64_t mapped_at)
{
    char path[32];
    snprintf(path, sizeof path, "/proc/%d/exe", memory->pid);
    CLEANUP(mapped_file_close) struct mapped_file file = {0};
    error_destroy(mapped_file_open(&file, path));
    const Elf64_Ehdr *head = part_of(&file, 0, sizeof *head);
    struct loaded_object object;
    if (!head || head->e_shoff % alignof(Elf64_Shdr) || !read_object(memory, mapped_at, &object))
        return (struct python_symbols){0};
    const Elf64_Shdr *sections = part_of(&file, head->e_shoff, head->e_shnum * sizeof *sections);
    for (size_t i = 0; sections && i < head->e_shnum; i++) {
        const Elf64_Shdr *symbols = &sections[i];
        if (symbols->sh_type != SHT_SYMTAB || symbols->sh_link >= head->e_shnum ||
            symbols->sh_offset % alignof(Elf64_Sym))
            continue;
        const Elf64_Shdr *names = &sections[symbols->sh_link];
        struct symbol_table table = {.symbols =
                                         part_of(&file, symbols->sh_offset, symbols->sh_size),
                                     .count = symbols->sh_size / sizeof(Elf64_Sym),
                                     .names = part_of(&file, names->sh_offset, names->sh_size),
                                     .names_size = names->sh_size};
        return search_table(table, object.shift);
    }
    return (struct python_symbols){0};
}
