#include "read/chrome/kineto.h"

#include <strings.h>

#define WORD(literal) literal, sizeof(literal) - 1

static const struct {
    struct str name;
    enum category_use use;
    enum event_kind kind;
} categories[] = {
    {{WORD("cpu_op")}, CATEGORY_KEPT, EVENT_OPERATOR},
    {{WORD("cuda_runtime")}, CATEGORY_KEPT, EVENT_CUDA_CALL},
    {{WORD("kernel")}, CATEGORY_KEPT, EVENT_KERNEL},
    {{WORD("python_function")}, CATEGORY_LEFT_OUT},
    {{WORD("cuda_driver")}, CATEGORY_KEPT, EVENT_CUDA_CALL},
    {{WORD("gpu_memcpy")}, CATEGORY_KEPT, EVENT_MEMCPY},
    {{WORD("gpu_memset")}, CATEGORY_KEPT, EVENT_MEMSET},
    {{WORD("user_annotation")}, CATEGORY_KEPT, EVENT_NVTX_PUSHPOP},
    {{WORD("operator")}, CATEGORY_KEPT, EVENT_OPERATOR},
    {{WORD("runtime")}, CATEGORY_KEPT, EVENT_CUDA_CALL},
    {{WORD("memcpy")}, CATEGORY_KEPT, EVENT_MEMCPY},
    {{WORD("memset")}, CATEGORY_KEPT, EVENT_MEMSET},
    {{WORD("cpu_instant_event")}, CATEGORY_LEFT_OUT},
    {{WORD("cuda_sync")}, CATEGORY_LEFT_OUT},
    {{WORD("gpu_user_annotation")}, CATEGORY_LEFT_OUT},
    {{WORD("overhead")}, CATEGORY_LEFT_OUT},
    {{WORD("cuda_profiler_range")}, CATEGORY_LEFT_OUT},
};

enum category_use kineto_classify(struct str category, struct str name, enum event_kind *kind)
{
    for (size_t i = 0; i < COUNT_OF(categories); i++) {
        struct str known = categories[i].name;
        if (category.length != known.length || (category.bytes[0] | 0x20) != known.bytes[0] ||
            (memcmp(category.bytes, known.bytes, known.length) != 0 &&
             strncasecmp(category.bytes, known.bytes, known.length) != 0))
            continue;
        *kind = categories[i].kind;
        // Until 2022, steps were written as operators.
        if (*kind == EVENT_OPERATOR && name.length && name.bytes[0] == 'P' &&
            str_starts_with(name, "ProfilerStep#"))
            *kind = EVENT_NVTX_PUSHPOP;
        return categories[i].use;
    }
    bool is_bookkeeping = str_is(name, "[memory]") || str_is(name, "Record Window End") ||
                          str_is(name, "Iteration Start: PyTorch Profiler") ||
                          (str_is(category, "Trace") && str_starts_with(name, "PyTorch Profiler"));
    return is_bookkeeping ? CATEGORY_BOOKKEEPING : CATEGORY_FOREIGN;
}

// `text` begins with one of nsys's labels, or some other word.
static int64_t memory_kind_at(struct str text)
{
    for (int64_t kind = MEMORY_MANAGED_STATIC; kind > MEMORY_UNKNOWN; kind--)
        if (str_starts_with(text, memory_kind_label(kind)))
            return kind;
    return MEMORY_UNKNOWN;
}

static struct str after(struct str text, const char *part)
{
    const char *found = memmem(text.bytes, text.length, part, strlen(part));
    size_t skipped = found ? (size_t)(found - text.bytes) + strlen(part) : text.length;
    return (struct str){text.bytes + skipped, text.length - skipped};
}

// As in "Memcpy HtoD (Pageable -> Device)".
static void describe_copy(struct str name, int64_t *values)
{
    static const char *const directions[] = {"",     "HtoD", "DtoH", "HtoA", "AtoH", "AtoA",
                                             "AtoD", "DtoA", "DtoD", "HtoH", "PtoP"};
    for (size_t kind = COPY_HOST_TO_DEVICE; kind < COUNT_OF(directions); kind++)
        if (str_starts_with(after(name, " "), directions[kind]))
            values[FIELD_COPY_KIND] = (int64_t)kind;
    values[FIELD_SOURCE_MEMORY] = memory_kind_at(after(name, "("));
    values[FIELD_TARGET_MEMORY] = memory_kind_at(after(name, "-> "));
}

static int64_t element_size(struct str type)
{
    static const struct {
        const char *prefix;
        int64_t size;
    } sizes[] = {
        {"Float8", 1},       {"Float4", 1},         {"Float", 4},  {"BFloat16", 2},
        {"Half", 2},         {"Double", 8},         {"Long", 8},   {"Int", 4},
        {"Short", 2},        {"Byte", 1},           {"Char", 1},   {"Bool", 1},
        {"UInt16", 2},       {"UInt32", 4},         {"UInt64", 8}, {"ComplexHalf", 4},
        {"ComplexFloat", 8}, {"ComplexDouble", 16},
    };
    for (size_t i = 0; i < COUNT_OF(sizes); i++)
        if (str_starts_with(type, sizes[i].prefix))
            return sizes[i].size;
    return 0;
}

static const struct {
    struct str name;
    enum field field;
} numeric_arguments[] = {
    {{WORD("correlation")}, FIELD_CORRELATION},
    {{WORD("device")}, FIELD_DEVICE},
    {{WORD("context")}, FIELD_CONTEXT},
    {{WORD("stream")}, FIELD_STREAM},
    {{WORD("registers per thread")}, FIELD_REGISTERS},
    {{WORD("shared memory")}, FIELD_STATIC_SHARED}, // The file gives only the sum of both kinds.
    {{WORD("bytes")}, FIELD_BYTES},
    {{WORD("Group size")}, FIELD_GROUP_SIZE},
    {{WORD("graph id")}, FIELD_GRAPH},
    {{WORD("graph node id")}, FIELD_GRAPH_NODE},
    {{WORD("fromDevice")}, FIELD_SOURCE_DEVICE},
    {{WORD("toDevice")}, FIELD_TARGET_DEVICE},
    {{WORD("inDevice")}, FIELD_DEVICE},
};

static void take_dimensions(struct json_value list, int64_t *xyz)
{
    struct json_items items = json_items_of(list);
    struct json_value value;
    for (int i = 0; i < 3 && json_next_element(&items, &value); i++)
        xyz[i] = json_integer(value);
}

struct error *kineto_describe(struct event_parser *parser, enum event_kind kind,
                              struct str category, struct str name, struct json_value args,
                              struct event *event, const char **fault_at)
{
    int64_t *values = event->values;
    if (kind == EVENT_MEMCPY)
        describe_copy(name, values);
    if (kind == EVENT_MEMSET)
        values[FIELD_TARGET_MEMORY] = memory_kind_at(after(name, "("));
    values[FIELD_API] = str_is(category, "cuda_driver") ? API_DRIVER : API_RUNTIME;

    int64_t elements = 0, size = 0;
    struct json_items items = json_items_of(args);
    for (struct json_value quoted, value; json_next_member(&items, &quoted, &value);) {
        struct str key = json_unescaped(quoted, &parser->scratch);
        for (size_t i = 0; i < COUNT_OF(numeric_arguments); i++)
            if (str_equal(key, numeric_arguments[i].name))
                json_number(value, 0, &values[numeric_arguments[i].field]);
        if (str_is(key, "grid") || str_is(key, "block")) {
            take_dimensions(value, &values[key.bytes[0] == 'g' ? FIELD_GRID_X : FIELD_BLOCK_X]);
        } else if (str_is(key, "In msg nelems") || str_is(key, "Out msg nelems")) {
            elements = json_integer(value) > elements ? json_integer(value) : elements;
        } else if (str_is(key, "dtype")) {
            size = element_size(value.text);
        } else if (str_is(key, "Collective name")) {
            name_id collective;
            TRY(intern_value(parser, value, &collective));
            values[FIELD_COLLECTIVE] = collective;
        }
    }
    if (items.json.fault && args.text.bytes[0] == '{')
        *fault_at = items.json.at;
    if (kind == EVENT_KERNEL && __builtin_mul_overflow(elements, size, &values[FIELD_BYTES]))
        values[FIELD_BYTES] = 0;
    return NULL;
}
