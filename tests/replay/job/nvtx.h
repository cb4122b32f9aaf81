// One copy of NVTX, as its headers would compile into a job. It loads $NVTX_INJECTION64_PATH at
// its first use; with no tool, every call does nothing. A NULL domain is the default one.
#pragma once
#include <stdint.h>

void nvtx_load(void);
void *nvtx_domain(const char *name);
void nvtx_push(void *domain, const char *text);
void nvtx_pop(void *domain);
void nvtx_mark(void *domain, const char *text);
uint64_t nvtx_start(void *domain, const char *text);
void nvtx_end(void *domain, uint64_t range);
