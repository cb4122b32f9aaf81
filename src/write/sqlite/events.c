#include "write/sqlite/writer.h"

#include "trace/labels.h"

static const struct sql_value sql_null;

static struct error *encode_kernel_name(struct nsys_writer *writer, int64_t name,
                                        enum kernel_naming naming, struct sql_value *out)
{
    uint64_t key = (uint64_t)name << 2 | naming;
    const uint64_t *known = map_find(&writer->kernel_labels, key);
    name_id label = known ? (name_id)*known : 0;
    if (!known) {
        TRY(intern_label(writer->trace->names, (struct label_key){EVENT_KERNEL, name}, naming,
                         &label));
        TRY(map_put(&writer->kernel_labels, key, label));
        TRY(nsys_use_string(writer, label));
    }
    *out = sql_integer(label);
    return NULL;
}

static struct error *encode_domain(struct nsys_writer *writer, const int64_t *fields,
                                   struct sql_value *out)
{
    size_t number = 0;
    if (fields[FIELD_DOMAIN])
        TRY(key_set_add(&writer->domains, (int64_t[]){fields[FIELD_PROCESS], fields[FIELD_DOMAIN]},
                        &number));
    *out = sql_integer(fields[FIELD_DOMAIN] ? (int64_t)number + 1 : 0);
    return NULL;
}

static int64_t nvtx_type(enum event_kind kind, const int64_t *fields)
{
    int64_t ended = kind == EVENT_OPEN_RANGE ? fields[FIELD_ENDED_KIND] : kind;
    return ended == EVENT_NVTX_MARK       ? NSYS_NVTX_MARK
           : ended == EVENT_NVTX_STARTEND ? NSYS_NVTX_STARTEND
                                          : NSYS_NVTX_PUSHPOP;
}

static bool is_real(enum payload_type type)
{
    return type == PAYLOAD_DOUBLE || type == PAYLOAD_FLOAT;
}

static struct sql_value encode_plainly(const struct nsys_writer *writer,
                                       const struct nsys_column *column, enum event_kind kind,
                                       const int64_t *fields)
{
    int64_t value = fields[column->field], process = fields[FIELD_PROCESS];
    switch (column->coding) {
    case NSYS_NUMBER:
        return sql_integer(value);
    case NSYS_NUMBER_OR_NULL:
        return value ? sql_integer(value) : sql_null;
    case NSYS_END:
        return kind == EVENT_NVTX_MARK || kind == EVENT_OPEN_RANGE
                   ? sql_null
                   : sql_integer(fields[FIELD_START] + value);
    case NSYS_GLOBAL_PID:
        return sql_global_id(writer, process, 0);
    case NSYS_GLOBAL_TID:
        return sql_global_id(writer, process, value);
    case NSYS_END_TID:
        return kind == EVENT_NVTX_STARTEND ? sql_global_id(writer, process, value) : sql_null;
    case NSYS_WIDE_TID:
        return sql_wide_thread(value);
    case NSYS_MEMORY_KIND:
        return sql_integer(value > MEMORY_UNKNOWN ? value - 1 : NSYS_MEMORY_UNKNOWN);
    case NSYS_API_CLASS:
        return sql_integer(value == API_DRIVER ? NSYS_CLASS_DRIVER : 0);
    case NSYS_OS_CLASS:
        return sql_integer(NSYS_CLASS_OS_CALL);
    case NSYS_NVTX_TYPE:
        return sql_integer(nvtx_type(kind, fields));
    case NSYS_NVTX_TEXT:
        return sql_name(writer, value);
    case NSYS_PAYLOAD:
        if (fields[FIELD_PAYLOAD_TYPE] != column->payload)
            return sql_null;
        return is_real(column->payload)
                   ? (struct sql_value){SQLITE_FLOAT, .real = payload_value(column->payload, value)}
                   : sql_integer(value);
    case NSYS_ZERO:
        return sql_integer(0);
    default:
        return sql_null;
    }
}

static struct error *encode(struct nsys_writer *writer, const struct nsys_column *column,
                            enum event_kind kind, const int64_t *fields, struct sql_value *out)
{
    int64_t value = fields[column->field];
    switch (column->coding) {
    case NSYS_STRING:
        *out = value || column->field == FIELD_NAME ? sql_integer(value) : sql_null;
        return out->type ? nsys_use_string(writer, value) : NULL;
    case NSYS_DEMANGLED_NAME:
        return encode_kernel_name(writer, value, NAMING_FULL, out);
    case NSYS_SHORT_NAME:
        return encode_kernel_name(writer, value, NAMING_BASE, out);
    case NSYS_MANGLED_NAME:
        return encode_kernel_name(writer, value, NAMING_MANGLED, out);
    case NSYS_NVTX_DOMAIN:
        return encode_domain(writer, fields, out);
    default:
        *out = encode_plainly(writer, column, kind, fields);
        return NULL;
    }
}

static struct error *insert_event(struct sql_table *table, const struct nsys_column *columns,
                                  enum event_kind kind, const struct event *event)
{
    struct sql_value values[NSYS_MAX_COLUMNS];
    for (size_t i = 0; columns[i].name; i++)
        TRY(encode(table->writer, &columns[i], kind, event->values, &values[i]));
    return sql_insert(table, values);
}

// The rows of NVTX_EVENTS that name something. `event` gives the process, domain and name.
static struct error *insert_naming(struct sql_table *table, const struct nsys_column *columns,
                                   int64_t type, const struct event *event)
{
    struct sql_value values[NSYS_MAX_COLUMNS];
    for (size_t i = 0; columns[i].name; i++) {
        TRY(encode(table->writer, &columns[i], EVENT_NVTX_MARK, event->values, &values[i]));
        if (columns[i].coding == NSYS_NVTX_TYPE)
            values[i] = sql_integer(type);
    }
    return sql_insert(table, values);
}

static struct error *write_namings(struct sql_table *table, const struct nsys_column *columns)
{
    const struct nsys_writer *writer = table->writer;
    for (size_t i = 0; i < writer->trace->categories.count; i++) {
        const struct category *category = &writer->trace->categories.items[i];
        struct event event = {{[FIELD_PROCESS] = category->process,
                               [FIELD_DOMAIN] = category->domain,
                               [FIELD_NAME] = category->name,
                               [FIELD_CATEGORY] = category->id}};
        TRY(insert_naming(table, columns, NSYS_NVTX_CATEGORY, &event));
    }
    for (size_t i = 0; i < writer->domains.count; i++) {
        const int64_t *key = key_set_key(&writer->domains, i);
        struct event event = {
            {[FIELD_PROCESS] = key[0], [FIELD_DOMAIN] = key[1], [FIELD_NAME] = key[1]}};
        TRY(insert_naming(table, columns, NSYS_NVTX_DOMAIN_CREATED, &event));
    }
    return NULL;
}

static const char *type_of(const struct nsys_column *column)
{
    if (column->coding == NSYS_NVTX_TEXT || strcmp(column->name, "jsonText") == 0)
        return "TEXT";
    return is_real(column->payload) ? "REAL" : "INTEGER";
}

static struct error *write_table(struct nsys_writer *writer, const struct nsys_table *layout)
{
    CLEANUP(text_deinit) struct text columns = {0};
    for (const struct nsys_column *column = layout->columns; column->name; column++)
        text_format(&columns, "%s%s %s", columns.length ? ", " : "", column->name, type_of(column));
    TRY(text_check(&columns));
    CLEANUP(sql_table_close) struct sql_table table = {0};
    TRY(sql_table_open(&table, writer, layout->name, columns.bytes));
    FOR_EACH_BIT(kind, layout->kinds) {
        FOR_EACH_EVENT(batch, row, writer->trace, kind) {
            struct event event;
            batch_read_event(batch, row, &event);
            TRY(insert_event(&table, layout->columns, kind, &event));
        }
    }
    return layout->kinds & KIND(NVTX_MARK) ? write_namings(&table, layout->columns) : NULL;
}

struct error *nsys_write_events(struct nsys_writer *writer)
{
    // nsys's own tables are there even when empty, so that queries which name them still run.
    for (const struct nsys_table *table = nsys_tables; table < nsys_tables + NSYS_TABLE_COUNT;
         table++)
        if (!str_starts_with(str_from(table->name), "WARPLINE_") ||
            trace_event_count(writer->trace, table->kinds))
            TRY(write_table(writer, table));
    return NULL;
}
