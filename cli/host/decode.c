/* cstrace decode: the flow, in order. */
#include "cli/host/host.h"
#include "cli/host/menu.h"
#include "common/units.h"

#define STREAM_BUFFER_SIZE (64 * KIB)

DEFINE_MENU(menu, views, "--view",
	    "Shows what the CPUs executed, in order. INPUT is a perf.data file (by default\n"
	    "cstrace.data; - for a pipe), a snapshot folder or a bare dump of a sink.")

struct settings {
	int view;
	struct host_options host;
};

#define FIELD(name) offsetof(struct settings, name)

static struct error *parse_last(const char *text, void *field)
{
	TRY(parse_count(text, UINT32_MAX, field));
	return *(uint64_t *)field ? NULL : error_usage("at least one line is needed");
}

static struct error *parse_depth(const char *text, void *field)
{
	uint64_t depth;

	TRY(parse_number(text, INT32_MAX, &depth));
	*(int *)field = (int)depth;
	return depth ? NULL : error_usage("at least one level is needed");
}

static const struct option_spec decode_options[] = {
	{ "view", 0, OPTION_CHOICE, FIELD(view), menu.names, "what to show (default: calls)",
	  NULL },
	{ "source", 0, OPTION_FLAG, FIELD(host.job.source), NULL,
	  "with --view insns: show the source lines too", NULL },
	{ "last", 0, OPTION_CUSTOM, FIELD(host.job.last), "N",
	  "only the last N lines of calls, or N ranges, of each thread, and its final backtrace",
	  parse_last },
	{ "max-depth", 0, OPTION_CUSTOM, FIELD(host.job.max_depth), "N",
	  "only the N outermost levels of calls", parse_depth },
	{ "collapse", 0, OPTION_STRINGS, FIELD(host.collapsed), "LIBRARY",
	  "hide the calls inside this library, such as libc, or inside 'all'; may be repeated",
	  NULL },
	{ 0 },
};

static const struct option_group groups[] = {
	{ "Options", decode_options, 0 },
	WALK_OPTION_GROUPS(FIELD(host)),
	{ 0 },
};

static struct error *decode(struct host *host, int view, char **operands)
{
	const struct host_options *given = host->options;
	const struct job_options *options = &given->job;

	TRY(menu_check(&menu, view, options->source, TAKES_SOURCE, "--source goes"));
	TRY(menu_check(&menu, view, options->last, TAKES_LAST, "--last goes"));
	TRY(menu_check(&menu, view, options->min_duration, TAKES_MIN_DURATION,
		       "--min-duration goes"));
	TRY(menu_check(&menu, view, options->max_depth, TAKES_FRAME_FILTERS, "--max-depth goes"));
	TRY(menu_check(&menu, view, given->collapsed.count, TAKES_FRAME_FILTERS,
		       "--collapse goes"));
	if (views[view]->needs.stage == STAGE_RECORDING &&
	    (given->pid.given || given->tid.given || given->window.start.given ||
	     given->window.end.given || options->switch_on || options->switch_off ||
	     options->call.function))
		return error_usage("packets have no thread or time: of the filters, only --cpus "
				   "applies to them");
	TRY(host_open(host, operands));
	host->job.options.collapsed = given->collapsed.items;
	host->job.options.collapsed_count = given->collapsed.count;
	return output_run(views[view], &host->job);
}

static int run(const struct command *self, char **arguments)
{
	static char stream_buffer[STREAM_BUFFER_SIZE];
	struct settings settings = { 0 };
	struct host host = { &settings.host, .streams = true, .ends_with_account = true };

	command_parse(self, arguments, &settings);
	if (!isatty(STDOUT_FILENO))
		setvbuf(stdout, stream_buffer, _IOFBF, sizeof stream_buffer);
	return host_finish(&host, decode(&host, settings.view, arguments));
}

static const struct command command = {
	.name = "decode",
	.place = FIRST_HOST_PLACE + 1,
	.synopsis = "[INPUT] [OPTIONS]",
	.summary = "show what ran, in order",
	.description = menu.description,
	.examples = "# the calls in cstrace.data\n"
		    "cstrace decode\n"
		    "# what led up to a crash\n"
		    "cstrace decode --last 40\n"
		    "# one call, without what the libraries did inside\n"
		    "cstrace decode --call handle_request:138 --collapse all\n"
		    "# every instruction of one function, among its source lines\n"
		    "cstrace decode --view insns --source --switch-on parse --switch-off parse\n"
		    "# system calls that took a millisecond or more\n"
		    "cstrace decode --view events --min-duration 1ms\n"
		    "# a dump of a sink, with the program that ran\n"
		    "cstrace decode etr.bin --image firmware.elf --view ranges --json",
	.options = groups,
	.run = run,
};

REGISTER_COMMAND(command);
