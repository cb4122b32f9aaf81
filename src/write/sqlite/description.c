// Writes the small tables: processes, threads, devices, labels, and facts about the run.
#include "write/sqlite/writer.h"

#define TEXT(literal) sql_text(STR(literal))
#define DEVICE_COLUMNS                                                                      \
    "id INTEGER, name TEXT, uuid TEXT, totalMemory INTEGER, smCount INTEGER, computeMajor " \
    "INTEGER, computeMinor INTEGER"
#define DEVICE_VALUES(writer, device)                                                              \
    sql_integer((device)->id), sql_name(writer, (device)->name), sql_name(writer, (device)->uuid), \
        sql_integer((device)->memory_bytes), sql_integer((device)->multiprocessors),               \
        sql_integer((device)->compute_major), sql_integer((device)->compute_minor)

static struct error *write_processes(struct nsys_writer *writer)
{
    CLEANUP(sql_table_close) struct sql_table theirs = {0};
    CLEANUP(sql_table_close) struct sql_table ours = {0};
    TRY(sql_table_open(&theirs, writer, "PROCESSES", "globalPid INTEGER, pid INTEGER, name TEXT"));
    TRY(sql_table_open(&ours, writer, "WARPLINE_PROCESSES",
                       "globalPid INTEGER, pid INTEGER, parentPid INTEGER, rank INTEGER, host "
                       "TEXT, command TEXT"));
    for (size_t i = 0; i < writer->trace->processes.count; i++) {
        const struct process *process = &writer->trace->processes.items[i];
        struct sql_value id = sql_global_id(writer, (int64_t)i, 0), pid = sql_integer(process->pid);
        TRY(SQL_INSERT(&theirs, id, pid, sql_name(writer, process->name)));
        TRY(SQL_INSERT(&ours, id, pid, sql_integer(process->parent_pid), sql_integer(process->rank),
                       sql_name(writer, process->host), sql_name(writer, process->command)));
    }
    return NULL;
}

static struct error *write_threads(struct nsys_writer *writer)
{
    CLEANUP(sql_table_close) struct sql_table table = {0};
    TRY(sql_table_open(&table, writer, "ThreadNames",
                       "nameId INTEGER, priority INTEGER, globalTid INTEGER, warplineTid INTEGER"));
    for (size_t i = 0; i < writer->trace->threads.count; i++) {
        const struct thread *thread = &writer->trace->threads.items[i];
        TRY(nsys_use_string(writer, thread->name));
        TRY(SQL_INSERT(&table, sql_integer(thread->name), {0},
                       sql_global_id(writer, thread->process, thread->id),
                       sql_wide_thread(thread->id)));
    }
    return NULL;
}

// Queries join deviceId to TARGET_INFO_GPU.id, so that table has one row for each number.
static struct error *write_devices(struct nsys_writer *writer)
{
    CLEANUP(sql_table_close) struct sql_table ours = {0};
    CLEANUP(sql_table_close) struct sql_table gpus = {0};
    CLEANUP(sql_table_close) struct sql_table numbering = {0};
    CLEANUP(map_deinit) struct map listed = {0};
    TRY(sql_table_open(&ours, writer, "WARPLINE_DEVICES", DEVICE_COLUMNS ", globalPid INTEGER"));
    TRY(sql_table_open(&gpus, writer, "TARGET_INFO_GPU",
                       DEVICE_COLUMNS ", cuDevice INTEGER, vmId INTEGER, busLocation TEXT, "
                                      "chipName TEXT, memoryBandwidth INTEGER"));
    TRY(sql_table_open(&numbering, writer, "TARGET_INFO_CUDA_DEVICE",
                       "gpuId INTEGER, cudaId INTEGER, pid INTEGER"));
    for (size_t i = 0; i < writer->trace->devices.count; i++) {
        const struct device *device = &writer->trace->devices.items[i];
        struct sql_value id = sql_integer(device->id);
        TRY(SQL_INSERT(&ours, DEVICE_VALUES(writer, device),
                       sql_global_id(writer, device->process, 0)));
        TRY(SQL_INSERT(&numbering, id, id,
                       sql_integer(trace_process(writer->trace, device->process)->pid)));
        if (!map_find(&listed, (uint64_t)device->id))
            TRY(SQL_INSERT(&gpus, DEVICE_VALUES(writer, device), id, sql_integer(0), TEXT(""),
                           TEXT(""), sql_integer(0)));
        TRY(map_put(&listed, (uint64_t)device->id, 0));
    }
    return NULL;
}

static struct error *write_labels(struct nsys_writer *writer)
{
    static const char *const copy_names[] = {"UNKNOWN", "HTOD",     "DTOH",     "HTOA",    "ATOH",
                                             "ATOA",    "ATOD",     "DTOA",     "DTOD",    "HTOH",
                                             "PTOP",    "UVM_HTOD", "UVM_DTOH", "UVM_DTOD"};
    static const char *const memory_names[] = {"PAGEABLE",       "PINNED",  "DEVICE",
                                               "ARRAY",          "MANAGED", "DEVICE_STATIC",
                                               "MANAGED_STATIC", "UNKNOWN"};
    const char *columns = "id INTEGER NOT NULL PRIMARY KEY, name TEXT, label TEXT";
    CLEANUP(sql_table_close) struct sql_table copies = {0};
    CLEANUP(sql_table_close) struct sql_table memories = {0};
    TRY(sql_table_open(&copies, writer, "ENUM_CUDA_MEMCPY_OPER", columns));
    TRY(sql_table_open(&memories, writer, "ENUM_CUDA_MEM_KIND", columns));
    for (int64_t id = 0; id < (int64_t)COUNT_OF(copy_names); id++)
        TRY(SQL_INSERT(&copies, sql_integer(id), sql_text(str_from(copy_names[id])),
                       sql_text(str_from(copy_kind_label(id)))));
    for (int64_t id = 0; id < (int64_t)COUNT_OF(memory_names); id++)
        TRY(SQL_INSERT(&memories, sql_integer(id), sql_text(str_from(memory_names[id])),
                       sql_text(str_from(memory_kind_label(id + 1)))));
    return sql_run(writer,
                   "UPDATE ENUM_CUDA_MEMCPY_OPER SET name = 'CUDA_MEMCPY_KIND_' || name;"
                   "UPDATE ENUM_CUDA_MEM_KIND SET name = 'CUDA_MEMOPR_MEMORY_KIND_' || name");
}

static struct error *write_session(struct nsys_writer *writer)
{
    const struct trace *trace = writer->trace;
    CLEANUP(sql_table_close) struct sql_table meta = {0};
    CLEANUP(sql_table_close) struct sql_table origin = {0};
    CLEANUP(sql_table_close) struct sql_table details = {0};
    TRY(sql_table_open(&meta, writer, "META_DATA_EXPORT", "name TEXT NOT NULL, value TEXT"));
    TRY(SQL_INSERT(&meta, TEXT("EXPORT_PRODUCT_NAME"), TEXT("warpline")));
    TRY(SQL_INSERT(&meta, TEXT("EXPORT_PRODUCT_VERSION"), TEXT(WARPLINE_VERSION)));
    TRY(SQL_INSERT(&meta, TEXT("EXPORT_SCHEMA_VERSION"), TEXT("3.27.0")));
    TRY(sql_table_open(&origin, writer, "TARGET_INFO_SESSION_START_TIME", "utcEpochNs INTEGER"));
    TRY(SQL_INSERT(&origin, sql_integer(trace->origin_wall_ns)));
    TRY(sql_table_open(&details, writer, "ANALYSIS_DETAILS", "duration INTEGER"));
    return SQL_INSERT(&details, sql_integer(trace_duration(trace)));
}

static struct error *write_remarks(struct nsys_writer *writer)
{
    const struct trace *trace = writer->trace;
    CLEANUP(sql_table_close) struct sql_table table = {0};
    TRY(sql_table_open(&table, writer, "WARPLINE_REMARKS", "kind TEXT, name TEXT, value TEXT"));
    for (size_t i = 0; i < trace->properties.count; i++)
        TRY(SQL_INSERT(&table, TEXT("property"), sql_name(writer, trace->properties.items[i].key),
                       sql_name(writer, trace->properties.items[i].value)));
    for (size_t i = 0; i < trace->warnings.count; i++)
        TRY(SQL_INSERT(&table, TEXT("warning"), {0}, sql_name(writer, trace->warnings.items[i])));
    for (enum loss loss = 0; loss < LOSS_COUNT; loss++)
        if (trace->losses[loss])
            TRY(SQL_INSERT(&table, TEXT("loss"), sql_text(str_from(loss_descriptions[loss].key)),
                           sql_integer((int64_t)trace->losses[loss])));
    if (trace->start > trace->end)
        return NULL;
    TRY(SQL_INSERT(&table, TEXT("span"), TEXT("start"), sql_integer(trace->start)));
    return SQL_INSERT(&table, TEXT("span"), TEXT("end"), sql_integer(trace->end));
}

struct error *nsys_write_description(struct nsys_writer *writer)
{
    TRY(write_processes(writer));
    TRY(write_threads(writer));
    TRY(write_devices(writer));
    TRY(write_labels(writer));
    TRY(write_session(writer));
    return write_remarks(writer);
}
