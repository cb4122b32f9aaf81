#include "read/json/steps.h"
#include "read/pickle/pickle.h"

#include <stdlib.h>

#define BYTE_ORDER_MARK "\xef\xbb\xbf"

struct parser {
    struct json_scanner json;
    struct objects *objects;
    ARRAY(object) pending; // The items of the open containers.
    struct text scratch;
};

static void parser_deinit(struct parser *parser)
{
    free(parser->pending.items);
    text_deinit(&parser->scratch);
}

static struct error *fault_of(const struct parser *parser)
{
    bool is_cut = parser->json.fault == JSON_WINDOW_ENDED;
    return error_of(ERROR_BAD_INPUT, "the JSON is %s", is_cut ? "cut off" : "damaged");
}

static struct error *parse_scalar(struct parser *parser, object *out)
{
    struct json_value value;
    if (!json_value(&parser->json, 0, &value))
        return fault_of(parser);
    int64_t number = str_is(value.text, "true");
    if (value.type == JSON_BARE &&
        (number || str_is(value.text, "false") || json_number(value, 0, &number)))
        return objects_add_integer(parser->objects, number, out);
    *out = 0;
    if (value.type == JSON_BARE)
        return NULL;
    struct str text = json_unescaped(value, &parser->scratch);
    if (value.type == JSON_ESCAPED)
        text.bytes = arena_copy(&parser->objects->arena, text);
    return text.bytes ? objects_add_string(parser->objects, text, out) : &error_no_memory;
}

static struct error *parse_value(struct parser *parser, int depth, object *out)
{
    struct json_scanner *json = &parser->json;
    if (!json_peek(json))
        return fault_of(parser);
    if (*json->at != '{' && *json->at != '[')
        return parse_scalar(parser, out);
    if (depth == MAX_OBJECT_DEPTH)
        return error_of(ERROR_BAD_INPUT, "it is nested more than %d deep", MAX_OBJECT_DEPTH);
    bool is_dict = *json->at++ == '{';
    size_t first = parser->pending.count;
    for (size_t count = 0;; count++) {
        bool follows_key = is_dict && count % 2;
        if (!json_peek(json))
            return fault_of(parser);
        if (!follows_key && *json->at == (is_dict ? '}' : ']'))
            break;
        if (count > 0 && !json_take(json, follows_key ? ':' : ','))
            return fault_of(parser);
        object item;
        TRY(parse_value(parser, depth + 1, &item));
        TRY(ARRAY_PUSH(&parser->pending, item));
    }
    json->at++;
    size_t count = parser->pending.count - first;
    parser->pending.count = first;
    TRY(objects_add_container(parser->objects, is_dict ? OBJECT_DICT : OBJECT_LIST, out));
    return count ? objects_append(parser->objects, *out, parser->pending.items + first, count)
                 : NULL;
}

struct error *parse_json_objects(struct str text, struct objects *out)
{
    CLEANUP(parser_deinit)
    struct parser parser = {
        .json = {.at = text.bytes, .end = text.bytes + text.length, .is_whole = true},
        .objects = out};
    if (str_starts_with(text, BYTE_ORDER_MARK))
        parser.json.at += strlen(BYTE_ORDER_MARK);
    struct error *err = parse_value(&parser, 0, &out->root);
    return error_wrap(err, "at byte %zu", (size_t)(parser.json.at - text.bytes));
}
