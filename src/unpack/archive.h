// An archive is the unpacking program, then a member and its zstd frame for each file, then the
// trailer. Its last 32 bytes are so the hash of all before them, in hexadecimal digits.
#pragma once
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <xxhash.h>

struct archive_member {
    char path[48];
    uint64_t size;
    uint64_t packed_size;
};

struct archive_trailer {
    uint64_t first_member;
    char hash[32];
};

static inline void hash_archive(const void *bytes, size_t size, char digits[static 33])
{
    XXH128_hash_t hash = XXH3_128bits(bytes, size);
    snprintf(digits, 33, "%016llx%016llx", (unsigned long long)hash.high64,
             (unsigned long long)hash.low64);
}

static inline _Noreturn void fail(const char *what)
{
    perror(what);
    exit(1);
}

static inline char *read_whole(const char *path, size_t *size)
{
    FILE *file = fopen(path, "rb");
    long length = file && fseek(file, 0, SEEK_END) == 0 ? ftell(file) : -1;
    char *bytes = length >= 0 && fseek(file, 0, SEEK_SET) == 0 ? malloc((size_t)length + 1) : NULL;
    if (!bytes || fread(bytes, 1, (size_t)length, file) != (size_t)length)
        fail(path);
    fclose(file);
    *size = (size_t)length;
    return bytes;
}
