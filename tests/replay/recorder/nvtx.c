// Writes down NVTX's ranges, marks, schemas and payloads. A handle is simply its text.
#define NVTX_NO_IMPL
#include "tape_file.h"

#include <inttypes.h>
#include <nvtx3/nvToolsExtPayload.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

struct line {
    const char *op;
    const char *domain;
    const char *text;
    uint64_t range;
    const nvtxPayloadData_t *payload;
};

static _Atomic uint64_t last_id;

static int write_line(struct line line)
{
    uint64_t time = tape_now();
    if (!tape_lock())
        return 0;
    unsigned domain = tape_string(line.domain);
    unsigned text = tape_string(line.text);
    fprintf(tape, "nvtx %" PRIu64 " %d %s %u %u %" PRIu64, time, (int)syscall(SYS_gettid), line.op,
            domain, text, line.range);
    if (line.payload && line.payload->size && line.payload->size <= 4096) {
        fprintf(tape, " %" PRIu64 " ", line.payload->schemaId);
        tape_hex(line.payload->payload, line.payload->size);
    }
    fputc('\n', tape);
    tape_unlock();
    return 0;
}

static struct line described(const char *op, const char *domain, const nvtxEventAttributes_t *event)
{
    struct line line = {.op = op, .domain = domain};
    if (event->messageType == NVTX_MESSAGE_TYPE_ASCII ||
        event->messageType == NVTX_MESSAGE_TYPE_REGISTERED)
        line.text = event->message.ascii;
    if (event->payloadType == NVTX_PAYLOAD_TYPE_EXT && event->reserved0 > 0)
        memcpy((void *)&line.payload, &event->payload, sizeof event->payload);
    return line;
}

static uint64_t write_start(struct line line)
{
    line.range = ++last_id;
    write_line(line);
    return line.range;
}

// clang-format off
#define LINE(...) ((struct line){__VA_ARGS__})
typedef const nvtxEventAttributes_t *event_pointer;
static int domain_push(const char *domain, event_pointer event) { return write_line(described("push", domain, event)); }
static int domain_pop(const char *domain) { return write_line(LINE(.op = "pop", .domain = domain)); }
static void domain_mark(const char *domain, event_pointer event) { write_line(described("mark", domain, event)); }
static uint64_t domain_start(const char *domain, event_pointer event) { return write_start(described("start", domain, event)); }
static void domain_end(const char *domain, uint64_t id) { write_line(LINE(.op = "end", .domain = domain, .range = id)); }
static int push_ex(event_pointer event) { return domain_push(NULL, event); }
static int push_a(const char *text) { return write_line(LINE(.op = "push", .text = text)); }
static int pop(void) { return domain_pop(NULL); }
static void mark_ex(event_pointer event) { domain_mark(NULL, event); }
static void mark_a(const char *text) { write_line(LINE(.op = "mark", .text = text)); }
static uint64_t start_ex(event_pointer event) { return domain_start(NULL, event); }
static uint64_t start_a(const char *text) { return write_start(LINE(.op = "start", .text = text)); }
static void end(uint64_t id) { domain_end(NULL, id); }
static char *register_string(const char *domain, const char *text) { (void)domain; return strdup(text); }
// clang-format on

static int pop_payload(const char *domain, const nvtxPayloadData_t *payloads, size_t count)
{
    return write_line(LINE(.op = "pop", .domain = domain, .payload = count ? payloads : NULL));
}

static uint64_t register_schema(const char *domain, const nvtxPayloadSchemaAttr_t *schema)
{
    uint64_t id = schema->fieldMask & NVTX_PAYLOAD_SCHEMA_ATTR_FIELD_SCHEMA_ID
                      ? schema->schemaId
                      : NVTX_PAYLOAD_SCHEMA_ID_DYNAMIC_START + ++last_id;
    if (!(schema->fieldMask & NVTX_PAYLOAD_SCHEMA_ATTR_FIELD_NUM_ENTRIES) || !tape_lock())
        return id;
    for (size_t i = 0; i < schema->numEntries; i++)
        tape_string(schema->entries[i].name);
    unsigned domain_id = tape_string(domain);
    fprintf(tape, "schema %u %" PRIu64, domain_id, id);
    for (size_t i = 0; i < schema->numEntries; i++)
        fprintf(tape, " %" PRIu64 " %u %" PRIu64, schema->entries[i].type,
                tape_string(schema->entries[i].name), schema->entries[i].offset);
    fputc('\n', tape);
    tape_unlock();
    return id;
}

EXPORTED int InitializeInjectionNvtxExtension(nvtxExtModuleInfo_t *module)
{
    if (module->moduleId != NVTX_EXT_PAYLOAD_MODULEID)
        return 0;
    intptr_t *slots = module->segments[0].functionSlots;
    slots[NVTX3EXT_CBID_nvtxPayloadSchemaRegister] = (intptr_t)register_schema;
    slots[NVTX3EXT_CBID_nvtxRangePopPayload] = (intptr_t)pop_payload;
    return 1;
}

EXPORTED int InitializeInjectionNvtx2(NvtxGetExportTableFunc_t get_table)
{
    const NvtxExportTableCallbacks *callbacks = get_table(NVTX_ETID_CALLBACKS);
    NvtxFunctionTable table;
    unsigned size;
#define SET(id, function) *table[NVTX_CBID_##id] = (NvtxFunctionPointer)(function)
    callbacks->GetModuleFunctionTable(NVTX_CB_MODULE_CORE, &table, &size);
    SET(CORE_RangePushA, push_a);
    SET(CORE_RangePushEx, push_ex);
    SET(CORE_RangePop, pop);
    SET(CORE_MarkA, mark_a);
    SET(CORE_MarkEx, mark_ex);
    SET(CORE_RangeStartA, start_a);
    SET(CORE_RangeStartEx, start_ex);
    SET(CORE_RangeEnd, end);
    callbacks->GetModuleFunctionTable(NVTX_CB_MODULE_CORE2, &table, &size);
    SET(CORE2_DomainRangePushEx, domain_push);
    SET(CORE2_DomainRangePop, domain_pop);
    SET(CORE2_DomainMarkEx, domain_mark);
    SET(CORE2_DomainRangeStartEx, domain_start);
    SET(CORE2_DomainRangeEnd, domain_end);
    SET(CORE2_DomainCreateA, strdup);
    SET(CORE2_DomainRegisterStringA, register_string);
    return 1;
}
