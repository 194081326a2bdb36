/* The tables of the options that recording commands share. */
#include "cli/board/record_options.h"

#include "common/units.h"

#define FIELD(name) offsetof(struct trace_options, name)

static struct error *parse_stack_size(const char *text, void *field)
{
	uint64_t *size = field;

	TRY(parse_size(text, size));
	if (*size > LARGEST_STACK_COPY_SIZE)
		return error_usage("'%s' is more than the kernel can copy, which is %s", text,
				   format_size(LARGEST_STACK_COPY_SIZE).text);
	return NULL;
}

const struct option_spec cpu_options[] = {
	{ "cpus", 'C', OPTION_CPUS, FIELD(request.cpus), "LIST",
	  "trace every process on these CPUs, such as 0,3-5", NULL },
	{ "all-cpus", 'a', OPTION_FLAG, FIELD(all_cpus), NULL,
	  "trace every process on every traceable CPU", NULL },
	{ 0 },
};

const struct option_spec hardware_options[] = {
	{ "backend", 0, OPTION_CHOICE, FIELD(request.backend), "auto|perf|sysfs",
	  "how to drive the hardware; auto picks what works on this kernel", NULL },
	{ "sink", 0, OPTION_STRING, FIELD(request.sink), "NAME",
	  "a sink's name, or trbe, etr or etf; by default the first of these that a CPU has",
	  NULL },
	{ "buffer-size", 0, OPTION_SIZE, FIELD(request.buffer_size), "SIZE",
	  "the sink's buffer, where it can be chosen; by default what the board can spare", NULL },
	{ 0 },
};

const struct option_spec content_options[] = {
	{ "kernel", 0, OPTION_FLAG, FIELD(request.features.kernel), NULL,
	  "trace the kernel too, and store its live code and symbols", NULL },
	{ "events", 'e', OPTION_STRINGS, FIELD(events), "LIST",
	  "also record sched, syscalls, faults, or any tracepoint as GROUP:NAME", NULL },
	{ "call-graph", 0, OPTION_CHOICE, FIELD(call_graph), "none|fp",
	  "add a call chain, found by frame pointers, to each event", NULL },
	{ "no-timestamps", 0, OPTION_FLAG, FIELD(request.features.no_timestamps), NULL,
	  "leave timestamps out, for a smaller trace with no order among CPUs", NULL },
	{ "cycle-counts", 0, OPTION_FLAG, FIELD(request.features.cycle_counts), NULL,
	  "add cycle counts", NULL },
	{ "return-stack", 0, OPTION_FLAG, FIELD(request.features.return_stack), NULL,
	  "leave out the return addresses that a decoder can predict", NULL },
	{ "branch-broadcast", 0, OPTION_FLAG, FIELD(request.features.branch_broadcast), NULL,
	  "add the address of every taken branch", NULL },
	{ "stack-copy", 0, OPTION_CUSTOM, FIELD(request.stack_size), "SIZE",
	  "how much of a stack to store where trace resumes, which may hold secrets; the default is 32K, and 0 stores none",
	  parse_stack_size },
	{ "embed-limit", 0, OPTION_SIZE, FIELD(embed_limit), "SIZE",
	  "name a larger program or library by build ID only; the default is 64M", NULL },
	{ 0 },
};

struct event_request trace_options_events(const struct trace_options *options)
{
	return (struct event_request){ .names = options->events.items,
				       .name_count = options->events.count,
				       .call_chains = options->call_graph == CALL_GRAPH_FP };
}

void trace_options_free(struct trace_options *options)
{
	array_free(&options->events);
}
