// Reads each input whole and in small pieces, and requires the same trace from both.
#include "checks.h"
#include "read/chrome/document.h"

#include <stdlib.h>

// Zero if the input was refused.
static uint64_t read_in_pieces(const struct source *source, size_t piece_size)
{
    CLEANUP(trace_deinit) struct trace trace = {0};
    begin_trace(&trace);
    struct error *err = chrome_read(source, piece_size, &trace);
    uint64_t outcome = err ? 0 : check_trace(&trace) | UINT64_C(1) << 63;
    error_destroy(err);
    return outcome;
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    struct source source = {.path = "input", .file = {bytes, size}};
    struct str stored = {(const char *)bytes, size};
    source.compression = str_starts_with(stored, "\x1f\x8b")   ? COMPRESSION_GZIP
                         : str_starts_with(stored, "\x28\xb5") ? COMPRESSION_ZSTD
                                                               : COMPRESSION_NONE;
    uint64_t whole = read_in_pieces(&source, 4096);
    if (!source.compression)
        require(read_in_pieces(&source, 1 + size % 64) == whole);
    return 0;
}
