/* Whether the driver has really put thread IDs in the trace, which it drops without a word. */
#pragma once

#include "capture/output.h"
#include "capture/topology/topology.h"

/* Judged by the first context in the chunk, which `unit` or one of its kind made. */
bool chunk_lacks_context_ids(const struct trace_unit *unit, const uint8_t *bytes, size_t size,
			     bool is_raw);
