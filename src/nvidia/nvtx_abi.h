// The little of NVTX's injection interface that the agent uses. A test checks each offset and
// number against NVIDIA's headers.
#pragma once
#include <stddef.h>
#include <stdint.h>

enum {
    NVTX_TABLE_CALLBACKS = 1,
    NVTX_MODULE_CORE = 1,
    NVTX_MODULE_DOMAINS = 5,
    NVTX_ARGB = 1,
    NVTX_LAST_PLAIN_PAYLOAD = 6,
    NVTX_TEXT_NARROW = 1,
    NVTX_TEXT_WIDE = 2,
    NVTX_TEXT_REGISTERED = 3,
    NVTX_DEPTH_UNKNOWN = -2, // What a push or pop returns with no tool attached.
};

enum nvtx_core_function {
    NVTX_MARK_EX = 1,
    NVTX_MARK_A,
    NVTX_MARK_W,
    NVTX_START_EX,
    NVTX_START_A,
    NVTX_START_W,
    NVTX_END,
    NVTX_PUSH_EX,
    NVTX_PUSH_A,
    NVTX_PUSH_W,
    NVTX_POP,
    NVTX_NAME_CATEGORY_A,
    NVTX_NAME_CATEGORY_W,
    NVTX_NAME_THREAD_A,
    NVTX_NAME_THREAD_W,
};

enum nvtx_domain_function {
    NVTX_DOMAIN_MARK = 1,
    NVTX_DOMAIN_START,
    NVTX_DOMAIN_END,
    NVTX_DOMAIN_PUSH,
    NVTX_DOMAIN_POP,
    NVTX_DOMAIN_NAME_CATEGORY_A = 8,
    NVTX_DOMAIN_NAME_CATEGORY_W,
    NVTX_REGISTER_STRING_A,
    NVTX_REGISTER_STRING_W,
    NVTX_CREATE_DOMAIN_A,
    NVTX_CREATE_DOMAIN_W,
};

typedef uintptr_t nvtx_handle; // Of a domain or a registered string. Opaque to the job.
typedef void (*nvtx_function)(void);

struct nvtx_attributes {
    uint16_t version;
    uint16_t size;
    uint32_t category;
    int32_t color_type;
    uint32_t color;
    int32_t payload_type;
    int32_t reserved;
    uint64_t payload;
    int32_t message_type;
    union {
        const char *narrow;
        const wchar_t *wide;
        nvtx_handle registered;
    } message;
};

struct nvtx_callback_table {
    size_t size;
    int (*get_module)(int module, nvtx_function ***slots, unsigned *last_slot);
};
