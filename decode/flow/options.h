/* How a flow is decoded, and what it delivers. */
#pragma once

#include "decode/flow/filter.h"

enum engine {
	ENGINE_AUTO,
	ENGINE_OPENCSD,
};

struct flow_options {
	enum engine engine;
	int jobs; /* 0: one for each CPU of this machine */
	struct flow_filter filter;
	/*
	 * Also deliver, with `selected` false, the items of selected threads that fail the filters
	 * on CPU and time. Call stacks need them.
	 */
	bool whole_threads;
	/* Called now and then, from flow_next(). May be NULL. */
	void (*progress)(void *context, uint64_t done_bytes, uint64_t total_bytes);
	void *progress_context;
};
