// What the stand-in's files share.
#pragma once
#include "standin.h"

#include <stdatomic.h>

// rules.c
_Noreturn void forbid(const char *format, ...) __attribute__((format(printf, 1, 2)));
// Opens every CUPTI function. Returns the failure planted in it, or CUPTI_OK.
int admit_from(const char *function, const void *caller);
#define admit(function) admit_from(function, __builtin_return_address(0))
void refuse_forked_child(const char *function);
// As the real one does when it is first used in each way.
void add_exit_handler(atomic_flag *once);
bool acting_as_tool(void);
enum phase current_phase(void);
uint64_t monotonic_ns(void);

// callbacks.c
void callbacks_name(uint32_t domain, uint32_t id, const char *name);
void callbacks_enter(struct call *call);
void callbacks_leave(struct call *call);
void callbacks_add_node(void *graph, uint32_t kind);
void callbacks_state(struct standin_state *out);

// call_records.c
void call_records_enter(struct call *call);
void call_records_leave(const struct call *call);

// activity.c
void activity_add_device(const union record *record, size_t size);
void activity_announce_devices(void);
bool activity_enabled(uint32_t kind);
uint64_t activity_timestamp(void);
uint64_t activity_to_timestamp(uint64_t time_ns);
uint32_t activity_thread_id(void);
void activity_submit(const union record *record, size_t size, uint64_t done_at);
void activity_spoil(uint64_t kernels, enum spoiling how);
void activity_state(struct standin_state *out);

// buffers.c
bool buffers_registered(void);
void buffers_set_clock(uint64_t (*now)(void));
void buffers_append(const union record *record, size_t size, uint64_t done_at);
void buffers_keep(enum keeping value);
void buffers_drop(size_t records);
bool buffers_hand_over(uint8_t *buffer, size_t size, size_t used);
void buffers_state(struct standin_state *out);
