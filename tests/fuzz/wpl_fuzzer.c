#include "checks.h"
#include "wpl/format.h"
#include "wpl/reader.h"

#include <stdlib.h>

// Without this, nearly every change to an input would stop at a checksum.
static void mend_checksums(char *bytes, size_t size)
{
    struct block_header header;
    for (size_t at = sizeof(struct file_header); at + sizeof header <= size;
         at += sizeof header + header.body_size) {
        memcpy(&header, bytes + at, sizeof header);
        if (header.body_size <= size - at - sizeof header)
            header.body_checksum = wpl_checksum(bytes + at + sizeof header, header.body_size);
        header.header_checksum = block_header_checksum(&header);
        memcpy(bytes + at, &header, sizeof header);
    }
}

static void read_and_check(struct str bytes)
{
    CLEANUP(trace_deinit) struct trace trace = {0};
    begin_trace(&trace);
    struct error *err = wpl_read_bytes(bytes, &trace);
    if (!err)
        check_trace(&trace);
    error_destroy(err);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    CLEANUP(free_pointer) char *mended = size ? malloc(size) : NULL;
    if (!mended)
        return 0;
    memcpy(mended, bytes, size);
    mend_checksums(mended, size);
    read_and_check((struct str){mended, size});
    if (size % 8 == 0)
        read_and_check((struct str){(const char *)bytes, size});
    return 0;
}
