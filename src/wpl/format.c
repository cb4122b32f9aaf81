#include "wpl/format.h"

#include <xxhash.h>

uint32_t wpl_checksum(const void *bytes, size_t size)
{
    return (uint32_t)XXH64(bytes, size, 0);
}

uint32_t block_header_checksum(const struct block_header *header)
{
    return wpl_checksum(header, offsetof(struct block_header, header_checksum));
}
