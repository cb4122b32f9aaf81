#include "write/json.h"

#include "write/number.h"

static void begin_line(struct json *json)
{
    if (!json->is_compact)
        text_format(json->out, "\n%*s", 2 * json->depth, "");
}

static void begin_item(struct json *json, const char *key)
{
    if (json->has_items)
        text_append_char(json->out, ',');
    if (json->depth > 0)
        begin_line(json);
    if (key) {
        text_append_json(json->out, str_from(key));
        text_append(json->out, json->is_compact ? STR(":") : STR(": "));
    }
    json->has_items = true;
}

void json_open(struct json *json, const char *key, char bracket)
{
    begin_item(json, key);
    text_append_char(json->out, bracket);
    json->depth++;
    json->has_items = false;
}

void json_close(struct json *json, char bracket)
{
    json->depth--;
    if (json->has_items)
        begin_line(json);
    text_append_char(json->out, bracket);
    json->has_items = true;
    if (json->depth == 0)
        text_append_char(json->out, '\n');
}

void json_text(struct json *json, const char *key, struct str value)
{
    begin_item(json, key);
    text_append_json(json->out, value);
}

void json_integer(struct json *json, const char *key, int64_t value)
{
    begin_item(json, key);
    append_integer(json->out, value);
}

void json_real(struct json *json, const char *key, double value, int decimals)
{
    begin_item(json, key);
    append_rounded(json->out, value, decimals);
}

void json_literal(struct json *json, const char *key, const char *literal)
{
    begin_item(json, key);
    text_append(json->out, str_from(literal));
}

void json_optional(struct json *json, const char *key, bool is_known, int64_t value)
{
    if (is_known)
        json_integer(json, key, value);
    else
        json_literal(json, key, "null");
}
