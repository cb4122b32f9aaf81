// Builds indented JSON. Set `out` and zero the rest. `key` is NULL inside an array and at the top.
#pragma once
#include "base/text.h"

struct json {
    struct text *out;
    int depth;
    bool has_items;  // The innermost open object or array does.
    bool is_compact; // Without line breaks or spaces.
};

void json_open(struct json *json, const char *key, char bracket);
void json_close(struct json *json, char bracket); // The last one also ends the line.
void json_text(struct json *json, const char *key, struct str value);
// Jansson, which warpline-kube links too, has symbols with these two names.
void json_integer(struct json *json, const char *key, int64_t value) __asm__("write_json_integer");
void json_real(struct json *json, const char *key, double value,
               int decimals) __asm__("write_json_real");
void json_literal(struct json *json, const char *key, const char *literal); // null, true or false.
// The integer, or null.
void json_optional(struct json *json, const char *key, bool is_known, int64_t value);
