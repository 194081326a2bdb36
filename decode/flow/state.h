/* What a flow holds. flow.c moves it on, and position.c saves and restores it. */
#pragma once

#include "decode/flow/completeness.h"
#include "decode/flow/gaps.h"
#include "decode/flow/merge.h"
#include "decode/flow/options.h"
#include "decode/flow/placeholders.h"
#include "decode/flow/watch.h"

/* What carries over from one piece of a source to the next. */
struct source_state {
	struct context context;
	bool has_context, has_run;
	/* Inside a gap for want of code: whose, where and why. */
	const struct thread *blind_thread;
	const struct mapping *blind_mapping;
	const char *blind_cause;
};

struct flow {
	struct decoding decoding;
	struct flow_options options;
	bool filters_cpus;
	struct pipeline *pipeline;
	struct merge merge;
	struct merged held; /* the next entry, once those that go before it are out */
	bool is_holding, is_over;
	struct source_state *sources;
	struct sideband_gaps sideband_gaps;
	ARRAY(struct stray) strays;
	bool has_strays; /* they are listed */
	size_t next_sideband_gap, next_stray;
	struct completeness completeness;
	struct placeholders placeholders;
	struct gap_table gap_table;
	struct item gap; /* one that no piece holds */
	ARRAY(bool) thread_has_run;
	size_t sources_that_ran;
	bool return_stack_unsure;
	uint64_t reported_position;
	struct account account;
	struct flow_watch watch;
};

static inline uint64_t progress_of(const struct flow *flow)
{
	return flow->is_over ? FLOW_END : flow->account.fast_bytes + flow->account.opencsd_bytes;
}
