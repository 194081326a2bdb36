/* The options that say what to trace and how, for every command that records. */
#pragma once

#include "capture/code/embed.h"
#include "capture/session/stack_copies.h"
#include "cli/options.h"

enum call_graph {
	CALL_GRAPH_NONE,
	CALL_GRAPH_FP,
};

struct trace_options {
	struct trace_request request;
	bool all_cpus;
	struct string_list events;
	enum call_graph call_graph;
	uint64_t embed_limit;
};

#define DEFAULT_TRACE_OPTIONS                                                                      \
	{                                                                                          \
		.request.stack_size = DEFAULT_STACK_COPY_SIZE, .embed_limit = DEFAULT_EMBED_LIMIT  \
	}

/* Each fills a struct trace_options. */
extern const struct option_spec cpu_options[], hardware_options[], content_options[];

/* Points into the options. */
struct event_request trace_options_events(const struct trace_options *options);

void trace_options_free(struct trace_options *options);
