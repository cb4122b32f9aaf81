#include "write/sqlite/query.h"

#include <sqlite3.h>

enum {
    ROWS_IN_PART = 1 << 14
};

static struct error *query_error(const struct sql_query *query)
{
    return error_usage("the SQL: %s", sqlite3_errmsg(query->database));
}

void append_table_definition(struct text *out, const struct relation_schema *schema)
{
    text_format(out, "CREATE TABLE %s ( -- %s\n", schema->name, schema->about);
    for (size_t i = 0; i < schema->column_count; i++) {
        const struct attribute_description *it = &attributes[schema->columns[i]];
        text_format(out, "  %-11s %7s%c -- %s\n", it->name, it->is_text ? "TEXT" : "INTEGER",
                    i + 1 < schema->column_count ? ',' : ' ', it->about);
    }
    text_append(out, STR(");\n"));
}

void append_sql_schema(struct text *out)
{
    for (size_t i = 0; i < RELATION_COUNT; i++)
        append_table_definition(out, &relation_schemas[i]);
    text_append(out, STR("-- What is unknown is NULL.\n"));
}

struct error *sql_query_init(struct sql_query *query, const char *sql, struct selection *selection)
{
    const char *rest;
    if (sqlite3_open_v2(":memory:", &query->database, SQLITE_OPEN_READWRITE | SQLITE_OPEN_NOMUTEX,
                        NULL) != SQLITE_OK ||
        add_virtual_tables(query) != SQLITE_OK)
        return query_error(query);
    // Otherwise a misspelt name in double quotes would be taken for a text.
    sqlite3_db_config(query->database, SQLITE_DBCONFIG_DQS_DML, 0, NULL);
    sqlite3_limit(query->database, SQLITE_LIMIT_ATTACHED, 0);
    if (sqlite3_prepare_v2(query->database, sql, -1, &query->statement, &rest) != SQLITE_OK)
        return error_usage("the SQL: %s; `warpline query --schema` lists the tables",
                           sqlite3_errmsg(query->database));
    sqlite3_stmt *second = NULL;
    bool has_more =
        sqlite3_prepare_v2(query->database, rest, -1, &second, NULL) != SQLITE_OK || second;
    sqlite3_finalize(second);
    if (has_more || !query->statement || !sqlite3_stmt_readonly(query->statement) ||
        sqlite3_column_count(query->statement) == 0)
        return error_usage("the SQL must be one statement that gives rows, such as SELECT");
    if (sqlite3_column_count(query->statement) > TABLE_MAX_COLUMNS)
        return error_usage("the SQL gives more than %d columns", TABLE_MAX_COLUMNS);
    relations_select(query->relations, RELATION_COUNT, selection);
    return NULL;
}

static struct cell cell_of(sqlite3_stmt *statement, int column, struct table *table)
{
    int type = sqlite3_column_type(statement, column);
    if (type == SQLITE_NULL)
        return EMPTY_CELL;
    if (type == SQLITE_INTEGER)
        return integer_cell(sqlite3_column_int64(statement, column));
    if (type == SQLITE_FLOAT)
        return real_cell(sqlite3_column_double(statement, column));
    struct str text = {.bytes = (const char *)sqlite3_column_text(statement, column)};
    text.length = (size_t)sqlite3_column_bytes(statement, column);
    table->columns[column].unit = UNIT_TEXT;
    // Rows often repeat the one before.
    const struct cell *above = table->cells.count >= table->column_count
                                   ? &table->cells.items[table->cells.count - table->column_count]
                                   : NULL;
    if (above && above->type == CELL_TEXT &&
        str_equal(text, (struct str){above->text, above->length}))
        return *above;
    text.bytes = arena_copy(&table->arena, text.bytes ? text : STR(""));
    table->failed |= !text.bytes;
    return text.bytes ? text_cell(text) : EMPTY_CELL;
}

static bool has_title(const struct table *table, const char *title)
{
    for (size_t i = 0; i < table->column_count; i++)
        if (strcmp(table->columns[i].title, title) == 0)
            return true;
    return false;
}

struct error *sql_query_begin(struct sql_query *query, const struct trace *trace,
                              const char *step_pattern, struct table *out)
{
    if (trace_has_summary(trace))
        return error_new("a summary holds no events to query; give the full traces");
    query->names = trace->names;
    TRY(relations_fill(query->relations, RELATION_COUNT, trace, step_pattern));
    for (int i = 0; i < sqlite3_column_count(query->statement); i++) {
        const char *name = sqlite3_column_name(query->statement, i),
                   *title = name ? arena_format(&query->titles, "%s", name) : NULL;
        for (int repeat = 1; title && has_title(out, title); repeat++)
            title = arena_format(&query->titles, "%s:%d", name, repeat);
        if (!title)
            return &error_no_memory;
        table_add_column(out, title, UNIT_EXACT);
    }
    return NULL;
}

struct error *sql_query_next(void *context, struct table *out)
{
    struct sql_query *query = context;
    out->cells.count = 0;
    arena_deinit(&out->arena);
    out->arena = (struct arena){0};
    for (size_t row = 0; row < ROWS_IN_PART && !query->is_done && !out->failed; row++) {
        int status = sqlite3_step(query->statement);
        if (status != SQLITE_ROW && status != SQLITE_DONE)
            return query_error(query);
        query->is_done = status == SQLITE_DONE;
        for (int i = 0; !query->is_done && i < (int)out->column_count; i++)
            table_add(out, cell_of(query->statement, i, out));
    }
    return table_check(out);
}

void sql_query_deinit(struct sql_query *query)
{
    sqlite3_finalize(query->statement);
    sqlite3_close(query->database);
    arena_deinit(&query->titles);
    for (size_t i = 0; i < RELATION_COUNT; i++)
        relation_deinit(&query->relations[i]);
}
