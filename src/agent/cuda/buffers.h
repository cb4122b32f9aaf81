// The buffers that CUPTI fills with activity records. Any thread may call.
#pragma once
#include "nvidia/cupti_abi.h"

#include <stdbool.h>

cupti_buffer_request on_buffer_requested;
cupti_buffer_return on_buffer_returned;

// Buffers are numbered from 1 as they are handed out.
uint64_t buffers_handed_out(void);
// Whether all those numbered above `after`, up to `last`, have come back and been stored.
bool buffers_are_back(uint64_t after, uint64_t last);
// Writes how many were handed out and returned into the process's page.
void buffers_note_counts(void);
