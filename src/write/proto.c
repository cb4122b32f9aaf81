#include "write/proto.h"

#include "trace/bytes.h"

enum {
    WIRE_VARINT = 0,
    WIRE_FIXED64 = 1,
    WIRE_SIZED = 2
};

static void append_tagged(struct text *out, unsigned field, unsigned wire, uint64_t value)
{
    char bytes[2 * MAX_VARINT_SIZE];
    size_t size = encode_varint(field << 3 | wire, bytes);
    if (wire == WIRE_FIXED64)
        for (int shift = 0; shift < 64; shift += 8)
            bytes[size++] = (char)(value >> shift);
    else
        size += encode_varint(value, bytes + size);
    text_append(out, (struct str){bytes, size});
}

void proto_varint(struct text *out, unsigned field, uint64_t value)
{
    append_tagged(out, field, WIRE_VARINT, value);
}

void proto_fixed64(struct text *out, unsigned field, uint64_t value)
{
    append_tagged(out, field, WIRE_FIXED64, value);
}

void proto_string(struct text *out, unsigned field, struct str text)
{
    size_t begun = proto_begin(out, field);
    while (text.length > 0) {
        size_t length = utf8_character_length(text), taken = length ? length : 1;
        text_append(out, length ? (struct str){text.bytes, length} : STR("\xef\xbf\xbd"));
        text = (struct str){text.bytes + taken, text.length - taken};
    }
    proto_end(out, begun);
}

size_t proto_begin(struct text *out, unsigned field)
{
    append_tagged(out, field, WIRE_SIZED, 0); // Most sizes fit in this one byte.
    return out->length;
}

void proto_end(struct text *out, size_t begun)
{
    char bytes[MAX_VARINT_SIZE];
    size_t length = out->length - begun, size = encode_varint(length, bytes);
    text_append(out, (struct str){bytes, size - 1});
    if (out->failed)
        return;
    if (size > 1)
        memmove(out->bytes + begun + size - 1, out->bytes + begun, length);
    memcpy(out->bytes + begun - 1, bytes, size);
}
