#pragma once
#include <stdint.h>
#include <string.h>

static inline uint64_t hash_word(uint64_t hash, uint64_t word)
{
    __uint128_t product = (__uint128_t)(hash ^ word) * 0xd6e8feb86659fd93U;
    return (uint64_t)(product >> 64) + (uint64_t)product + hash;
}

static inline uint64_t hash_bytes(uint64_t seed, const void *bytes, size_t size)
{
    const unsigned char *next = bytes;
    uint64_t hash = hash_word(seed, size);
    for (uint64_t word; size >= sizeof word; size -= sizeof word, next += sizeof word) {
        memcpy(&word, next, sizeof word);
        hash = hash_word(hash, word);
    }
    uint64_t tail = 1;
    while (size--)
        tail = tail << 8 | *next++;
    return hash_word(hash, tail);
}
