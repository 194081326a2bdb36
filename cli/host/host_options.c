/* The tables and parsers of the options that the host commands share. */
#include "cli/host/host_options.h"

#include <limits.h>

#include "common/units.h"

#define MAX_JOBS 256
#define FIELD(name) offsetof(struct host_options, name)

static struct error *parse_id(const char *text, void *field)
{
	uint64_t number;

	TRY(parse_number(text, INT_MAX, &number));
	*(struct chosen_id *)field = (struct chosen_id){ true, (int)number };
	return NULL;
}

static struct error *parse_jobs(const char *text, void *field)
{
	uint64_t number;

	TRY(parse_number(text, MAX_JOBS, &number));
	*(int *)field = (int)number;
	return number ? NULL : error_usage("at least one job is needed");
}

static struct error *parse_bound(const char *text, struct time_bound *bound)
{
	*bound = (struct time_bound){ .given = *text, .relative = *text == '+' };
	return bound->given ? parse_duration(text + bound->relative, &bound->time) : NULL;
}

static struct error *parse_window(const char *text, void *field)
{
	struct time_window *window = field;
	const char *comma = strchr(text, ',');

	if (!comma || strcmp(text, ",") == 0)
		return error_usage(
			"'%s' is not START,END, such as 12.5,12.75 or +2ms,+3ms or 12.5,", text);
	AUTO_FREE char *start = strndup(text, comma - text);

	TRY_ALLOC(start);
	TRY(parse_bound(start, &window->start));
	return parse_bound(comma + 1, &window->end);
}

const struct option_spec general_options[] = {
	{ "json", 0, OPTION_FLAG, FIELD(job.json), NULL, "write JSON", NULL },
	{ "strict", 0, OPTION_FLAG, FIELD(strict), NULL,
	  "exit with status 3 if a gap lost instructions", NULL },
	{ "jobs", 'j', OPTION_CUSTOM, FIELD(job.jobs), "N",
	  "decode on N threads (default: one for each CPU)", parse_jobs },
	{ "engine", 0, OPTION_CHOICE, FIELD(job.engine), "auto|opencsd",
	  "opencsd turns the fast path off; the result is the same", NULL },
	{ 0 },
};

const struct option_spec code_options[] = {
	{ "symfs", 0, OPTION_STRING, FIELD(symfs), "DIR",
	  "look for binaries under DIR, by recorded path and then by build ID", NULL },
	{ "image", 0, OPTION_STRINGS, FIELD(images), "FILE[@ADDRESS]",
	  "use this ELF file or memory dump, loaded at ADDRESS; may be repeated", NULL },
	{ "vmlinux", 0, OPTION_STRING, FIELD(vmlinux), "FILE", "the kernel's ELF file", NULL },
	{ 0 },
};

const struct option_spec filter_options[] = {
	{ "pid", 0, OPTION_CUSTOM, FIELD(pid), "PID", "only this process", parse_id },
	{ "tid", 0, OPTION_CUSTOM, FIELD(tid), "TID", "only this thread", parse_id },
	{ "all-processes", 0, OPTION_FLAG, FIELD(job.filter.all_processes), NULL,
	  "also the other processes in a recording of one", NULL },
	{ "cpus", 0, OPTION_CPUS, FIELD(job.filter.cpus), "LIST", "only these CPUs, such as 0,3-5",
	  NULL },
	{ "time", 0, OPTION_CUSTOM, FIELD(window), "START,END",
	  "only this time, in seconds as decode shows them; +2ms counts from the start of the "
	  "recording; either may be left out",
	  parse_window },
	{ 0 },
};

const struct option_spec input_options[] = {
	{ "buffer", 0, OPTION_STRING, FIELD(buffer), "NAME",
	  "only this buffer of a snapshot (default: all)", NULL },
	{ "protocol", 0, OPTION_STRING, FIELD(protocol), "NAME",
	  "of a dump: etm4 (the default), ete, etm3, ptm, stm or itm", NULL },
	{ "framing", 0, OPTION_STRING, FIELD(framing), "NAME",
	  "of a dump: memory, tpiu, dstream or none (default: detect it)", NULL },
	{ "register", 0, OPTION_STRINGS, FIELD(registers), "NAME=VALUE",
	  "a register of a dump's trace unit, such as TRCCONFIGR=0x8c1 (default: a Cortex-A57's); "
	  "may be repeated",
	  NULL },
	{ 0 },
};

const struct option_spec stack_options[] = {
	{ "switch-on", 0, OPTION_STRING, FIELD(job.switch_on), "NAME",
	  "only from where a thread meets this function, FUNCTION%return or event", NULL },
	{ "switch-off", 0, OPTION_STRING, FIELD(job.switch_off), "NAME",
	  "and up to where it meets this one; the same function in both ends at its return", NULL },
	{ "min-duration", 0, OPTION_DURATION, FIELD(job.min_duration), "TIME",
	  "only the calls and events that last as long, such as 50us", NULL },
	{ "no-inline", 0, OPTION_FLAG, FIELD(job.no_inline), NULL,
	  "no frames for inlined functions", NULL },
	{ 0 },
};

static uint64_t bound_time(struct time_bound bound, const struct recording *recording)
{
	uint64_t base = bound.relative && recording->has_times ? recording->start : 0;

	return base + MIN(bound.time, UNKNOWN_TIME - base);
}

struct error *host_options_filter(const struct host_options *options,
				  const struct recording *recording, struct flow_filter *filter)
{
	*filter = (struct flow_filter){
		.by_pid = options->pid.given,
		.pid = options->pid.id,
		.by_tid = options->tid.given,
		.tid = options->tid.id,
		.all_processes = options->job.filter.all_processes,
		.cpus = options->job.filter.cpus,
		.start_time = bound_time(options->window.start, recording),
		.end_time = bound_time(options->window.end, recording),
	};
	if (options->window.end.given && filter->end_time <= filter->start_time)
		return error_usage("--time: the end must come after the start");
	return NULL;
}

void host_options_free(struct host_options *options)
{
	array_free(&options->images);
	array_free(&options->registers);
}
