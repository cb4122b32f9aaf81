#include "trace/bytes.h"

void put_number(struct text *out, int64_t value)
{
    char bytes[10];
    size_t length = 0;
    uint64_t rest = zigzag(value);
    for (; rest >= 0x80; rest >>= 7)
        bytes[length++] = (char)(rest | 0x80);
    bytes[length++] = (char)rest;
    text_append(out, (struct str){bytes, length});
}

void put_bytes(struct text *out, struct str bytes)
{
    put_number(out, (int64_t)bytes.length);
    text_append(out, bytes);
}

static void give_up(struct cursor *cursor)
{
    *cursor = (struct cursor){.rest = STR(""), .overrun = true};
}

int64_t take_number(struct cursor *cursor)
{
    uint64_t value = 0;
    for (unsigned shift = 0; shift < 64 && cursor->rest.length > 0; shift += 7) {
        unsigned char byte = (unsigned char)*cursor->rest.bytes++;
        cursor->rest.length--;
        value |= (uint64_t)(byte & 0x7f) << shift;
        if (byte < 0x80)
            return unzigzag(value);
    }
    give_up(cursor);
    return 0;
}

struct str take_bytes(struct cursor *cursor)
{
    uint64_t length = (uint64_t)take_number(cursor);
    if (length > cursor->rest.length) {
        give_up(cursor);
        return STR("");
    }
    struct str bytes = {cursor->rest.bytes, length};
    cursor->rest = (struct str){bytes.bytes + length, cursor->rest.length - length};
    return bytes;
}
