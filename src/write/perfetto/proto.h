// Writes protobuf's wire format, and names the few fields of Perfetto's schema that are used.
// An export needs three wire types and no reading, which is less code than calling a library.
#pragma once
#include "base/text.h"

void proto_varint(struct text *out, unsigned field, uint64_t value);
void proto_fixed64(struct text *out, unsigned field, uint64_t value);
void proto_string(struct text *out, unsigned field, struct str text); // Mends invalid UTF-8.
// Begins a nested message, which ends when proto_end() is given the result.
size_t proto_begin(struct text *out, unsigned field);
void proto_end(struct text *out, size_t begun);

enum {
    TRACE_PACKET = 1,

    PACKET_TIMESTAMP = 8,
    PACKET_SEQUENCE = 10,
    PACKET_EVENT = 11,
    PACKET_INTERNED = 12,
    PACKET_FLAGS = 13,
    PACKET_TRACK = 60,
    FLAG_STATE_CLEARED = 1,
    FLAG_NEEDS_STATE = 2,

    INTERNED_CATEGORY = 1,
    INTERNED_NAME = 2,
    INTERNED_ARGUMENT_NAME = 3,
    ENTRY_ID = 1,
    ENTRY_TEXT = 2,

    TRACK_ID = 1,
    TRACK_NAME = 2,
    TRACK_PROCESS = 3,
    TRACK_THREAD = 4,
    TRACK_PARENT = 5,
    TRACK_COUNTER = 8,
    PROCESS_PID = 1,
    PROCESS_NAME = 6,
    THREAD_PID = 1,
    THREAD_TID = 2,
    THREAD_NAME = 5,

    SLICE_CATEGORY = 3,
    SLICE_ARGUMENT = 4,
    SLICE_TYPE = 9,
    SLICE_NAME = 10,
    SLICE_TRACK = 11,
    SLICE_COUNTER_VALUE = 44,
    SLICE_FLOW = 47,
    SLICE_ENDING_FLOW = 48,
    TYPE_BEGIN = 1,
    TYPE_END = 2,
    TYPE_INSTANT = 3,
    TYPE_COUNTER = 4,

    ARGUMENT_NAME = 1,
    ARGUMENT_INTEGER = 4,
    ARGUMENT_REAL = 5,
    ARGUMENT_STRING = 6,
};
