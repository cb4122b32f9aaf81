// Writes protobuf's wire format. The exports need three wire types and no reading, which is less
// code than calling a library.
#pragma once
#include "base/text.h"

void proto_varint(struct text *out, unsigned field, uint64_t value);
void proto_fixed64(struct text *out, unsigned field, uint64_t value);
void proto_string(struct text *out, unsigned field, struct str text); // Mends invalid UTF-8.
// Begins a nested message, which ends when proto_end() is given the result.
size_t proto_begin(struct text *out, unsigned field);
void proto_end(struct text *out, size_t begun);
