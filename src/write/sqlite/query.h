// One SQL statement over a trace's relations, which SQLite reads as virtual tables.
#pragma once
#include "analyze/relations/relations.h"
#include "analyze/table.h"

struct sql_query {
    struct sqlite3 *database;
    struct sqlite3_stmt *statement;
    const struct names *names;
    struct relation relations[RELATION_COUNT];
    struct arena titles;
    bool is_done;
};

// Checks the statement, and adds what it reads to `selection`. `query` is zeroed, and stays put.
MUST_CHECK struct error *sql_query_init(struct sql_query *query, const char *sql,
                                        struct selection *selection);
// Gives `out` its columns, of which no two have the same title.
MUST_CHECK struct error *sql_query_begin(struct sql_query *query, const struct trace *trace,
                                         const char *step_pattern, struct table *out);
// Replaces its rows with the query's next ones. There are none at the end.
MUST_CHECK struct error *sql_query_next(void *query, struct table *out);
void sql_query_deinit(struct sql_query *query);
// The tables as CREATE statements, with a comment on each column.
void append_sql_schema(struct text *out);

// Private to this folder. Returns SQLite's code.
int add_virtual_tables(struct sql_query *query);
void append_table_definition(struct text *out, const struct relation_schema *schema);
