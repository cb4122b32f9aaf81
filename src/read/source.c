#include "read/source.h"

#include <limits.h>
#include <sys/stat.h>
#include <zlib.h>
#include <zstd.h>

// Both return how many bytes they got. Damage is for the reader to report.
static size_t peek_gzip(struct source *source)
{
    z_stream stream = {
        .next_in = (Bytef *)source->file.bytes,
        .avail_in = source->file.size < INT_MAX ? (uInt)source->file.size : INT_MAX,
        .next_out = (Bytef *)source->head_bytes,
        .avail_out = sizeof source->head_bytes,
    };
    if (inflateInit2(&stream, MAX_WBITS + 16) != Z_OK)
        return 0;
    while (inflate(&stream, Z_SYNC_FLUSH) == Z_STREAM_END && stream.avail_in && stream.avail_out)
        inflateReset(&stream);
    inflateEnd(&stream);
    return sizeof source->head_bytes - stream.avail_out;
}

static size_t peek_zstd(struct source *source)
{
    ZSTD_DCtx *stream = ZSTD_createDCtx();
    ZSTD_inBuffer from = {source->file.bytes, source->file.size, 0};
    ZSTD_outBuffer to = {source->head_bytes, sizeof source->head_bytes, 0};
    bool going = stream != NULL;
    while (going && from.pos < from.size && to.pos < to.size)
        going = !ZSTD_isError(ZSTD_decompressStream(stream, &to, &from));
    ZSTD_freeDCtx(stream);
    return to.pos;
}

struct error *source_open(struct source *source, const char *path)
{
    struct stat status;
    source->path = path;
    source->head = STR("");
    source->is_folder = stat(path, &status) == 0 && S_ISDIR(status.st_mode);
    if (source->is_folder)
        return NULL;
    TRY(mapped_file_open(&source->file, path));
    if (source->file.size == 0)
        return error_new("it is empty");
    struct str stored = {(const char *)source->file.bytes, source->file.size};
    if (str_starts_with(stored, "\x1f\x8b")) {
        source->compression = COMPRESSION_GZIP;
        source->head = (struct str){source->head_bytes, peek_gzip(source)};
    } else if (str_starts_with(stored, "\x28\xb5\x2f\xfd") ||
               str_starts_with(stored, "\x50\x2a\x4d\x18")) {
        source->compression = COMPRESSION_ZSTD;
        source->head = (struct str){source->head_bytes, peek_zstd(source)};
    } else {
        size_t most = sizeof source->head_bytes;
        source->head = (struct str){stored.bytes, stored.length < most ? stored.length : most};
    }
    return NULL;
}

void source_close(struct source *source)
{
    mapped_file_close(&source->file);
}
