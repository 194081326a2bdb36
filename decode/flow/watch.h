/* A way to be called between two items of a flow. */
#pragma once

#include "common/error.h"

/* A flow's progress is 0 at first, grows with the trace that it decodes, and is this at its end. */
#define FLOW_END (UINT64_MAX - 1)
#define FLOW_NEVER UINT64_MAX

/*
 * flow_next() calls `arrive` at the first place with at least that progress, which is the same
 * place in every run. `arrive` may archive the position, and must set the next watch.
 */
struct flow_watch {
	uint64_t progress;
	struct error *(*arrive)(void *context);
	void *context;
};
