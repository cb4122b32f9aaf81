#include "sample/python/runtime.h"

#include "base/file.h"
#include "sample/proc.h"

#include <elf.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

// Their addresses in the file; 0 for one that it lacks.
struct python_symbols {
    uint64_t runtime;
    uint64_t version; // From 3.11.
    uint64_t new_in_3_8;
    uint64_t new_in_3_9;
    uint64_t new_in_3_10;
    uint64_t traces_references;
    uint64_t first_segment;
};

static const void *part_of(const struct mapped_file *file, uint64_t offset, uint64_t size)
{
    return offset <= file->size && size <= file->size - offset ? file->bytes + offset : NULL;
}

static void search_table(const struct mapped_file *file, const Elf64_Shdr *table,
                         const Elf64_Shdr *names, struct python_symbols *found)
{
    const Elf64_Sym *symbols = part_of(file, table->sh_offset, table->sh_size);
    const char *texts = part_of(file, names->sh_offset, names->sh_size);
    if (!symbols || table->sh_offset % 8 || !texts || !names->sh_size || texts[names->sh_size - 1])
        return;
    for (size_t i = 0; i < table->sh_size / sizeof *symbols; i++) {
        const char *name = symbols[i].st_name < names->sh_size ? texts + symbols[i].st_name : "";
        uint64_t *place = symbols[i].st_shndx == SHN_UNDEF           ? NULL
                          : strcmp(name, "_PyRuntime") == 0          ? &found->runtime
                          : strcmp(name, "Py_Version") == 0          ? &found->version
                          : strcmp(name, "PyConfig_Read") == 0       ? &found->new_in_3_8
                          : strcmp(name, "PyFrame_GetBack") == 0     ? &found->new_in_3_9
                          : strcmp(name, "PyGC_Enable") == 0         ? &found->new_in_3_10
                          : strcmp(name, "_Py_ForgetReference") == 0 ? &found->traces_references
                                                                     : NULL;
        if (place)
            *place = symbols[i].st_value;
    }
}

static struct python_symbols search_file(const char *path)
{
    struct python_symbols found = {0};
    CLEANUP(mapped_file_close) struct mapped_file file = {0};
    error_destroy(mapped_file_open(&file, path));
    const Elf64_Ehdr *head = part_of(&file, 0, sizeof *head);
    if (!head || memcmp(head->e_ident, ELFMAG "\2", SELFMAG + 1) != 0 ||
        (head->e_shoff | head->e_phoff) % 8)
        return found;
    const Elf64_Shdr *sections = part_of(&file, head->e_shoff, head->e_shnum * sizeof *sections);
    const Elf64_Phdr *segments = part_of(&file, head->e_phoff, head->e_phnum * sizeof *segments);
    // A stripped interpreter still exports them. One that is wholly static has only the full table.
    static const uint32_t kinds[] = {SHT_DYNSYM, SHT_SYMTAB};
    for (size_t kind = 0; sections && !found.runtime && kind < COUNT_OF(kinds); kind++)
        for (size_t i = 0; i < head->e_shnum; i++)
            if (sections[i].sh_type == kinds[kind] && sections[i].sh_link < head->e_shnum)
                search_table(&file, &sections[i], &sections[sections[i].sh_link], &found);
    for (size_t i = head->e_phnum; segments && i-- > 0;)
        if (segments[i].p_type == PT_LOAD)
            found.first_segment = segments[i].p_vaddr - segments[i].p_offset;
    return found;
}

static struct error *read_runtime(struct memory *memory, struct python_symbols symbols,
                                  uint64_t mapped_at, struct python_runtime *runtime)
{
    uint64_t shift = mapped_at - symbols.first_segment;
    unsigned char start[PYTHON_PUBLISHED_SIZE] = {0};
    runtime->address = symbols.runtime + shift;
    runtime->version = symbols.version ? (uint32_t)memory_word(memory, symbols.version + shift)
                       : symbols.new_in_3_10 ? 0x030a00f0
                       : symbols.new_in_3_9  ? 0x030900f0
                       : symbols.new_in_3_8  ? 0x030800f0
                                             : 0;
    // Until the loader and Python have set it up, there is nothing to read.
    if (!memory_read(memory, runtime->address, start, 64) || (symbols.version && !runtime->version))
        return error_of(ERROR_NOT_FOUND, "its Python has not started");
    memory_read(memory, runtime->address, start, sizeof start);
    const char *failure = runtime->version < 0x030d0000 && symbols.traces_references
                              ? "was built to trace references"
                              : python_layout_find(runtime->version, start, &runtime->layout);
    if (failure && !runtime->version)
        return error_of(ERROR_BAD_INPUT, "its Python %s", failure);
    if (failure)
        return error_of(ERROR_BAD_INPUT, "its Python (%u.%u) %s", runtime->version >> 24,
                        runtime->version >> 16 & 0xff, failure);
    return NULL;
}

struct error *python_runtime_find(struct memory *memory, struct python_runtime *runtime)
{
    char program_link[32];
    char program[PATH_MAX] = "";
    snprintf(program_link, sizeof program_link, "/proc/%d/exe", memory->pid);
    if (readlink(program_link, program, sizeof program - 1) < 0)
        return error_of(ERROR_NOT_FOUND, "it runs no program");
    CLEANUP(text_deinit) struct text maps = {0};
    struct str lines = str_from(read_proc_file(memory->pid, "maps", &maps));
    for (struct str line; str_next_item(&lines, '\n', &line);) {
        const char *slash = memchr(line.bytes, '/', line.length);
        if (!slash || !str_contains(line, "p 00000000 "))
            continue;
        struct str path = {.bytes = slash, .length = (size_t)(line.bytes + line.length - slash)};
        bool is_program = str_is(path, program);
        if (!is_program && !str_contains(path, "/libpython3"))
            continue;
        char library[PATH_MAX + 32];
        snprintf(library, sizeof library, "/proc/%d/root%.*s", memory->pid, STR_ARGS(path));
        struct python_symbols symbols = search_file(is_program ? program_link : library);
        if (symbols.runtime)
            return read_runtime(memory, symbols, strtoull(line.bytes, NULL, 16), runtime);
    }
    return error_of(ERROR_NOT_FOUND, "it runs no CPython");
}
