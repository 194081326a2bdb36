/* cstrace decode: the flow, in order. */
#include "cli/host/host.h"
#include "common/units.h"
#include "decode/output/view/calls.h"
#include "decode/output/view/last_ranges.h"

#define STREAM_BUFFER_SIZE (64 * KIB)

enum view {
	VIEW_CALLS,
	VIEW_BRANCHES,
	VIEW_RANGES,
	VIEW_INSNS,
	VIEW_PACKETS,
	VIEW_EVENTS,
};

struct settings {
	enum view view;
	bool source;
	uint64_t last;
	struct host_options host;
};

static struct error *parse_last(const char *text, void *field)
{
	TRY(parse_number(text, UINT32_MAX, field));
	return *(uint64_t *)field ? NULL : error_usage("at least one line is needed");
}

static const struct option_spec decode_options[] = {
	{ "view", 0, OPTION_CHOICE, offsetof(struct settings, view),
	  "calls|branches|ranges|insns|packets|events", "what to show (default: calls)", NULL },
	{ "source", 0, OPTION_FLAG, offsetof(struct settings, source), NULL,
	  "with --view insns: show the source lines too", NULL },
	{ "last", 0, OPTION_CUSTOM, offsetof(struct settings, last), "N",
	  "only the last N lines of calls, or N ranges, of each thread, and its final backtrace",
	  parse_last },
	{ 0 },
};

static const struct option_group groups[] = {
	{ "Options", decode_options, 0 },
	WALK_OPTION_GROUPS(offsetof(struct settings, host)),
	{ 0 },
};

static void print_json_account(const struct host *host)
{
	struct json json = { .out = stdout };

	if (host->options->json && host->summary.account)
		summary_json(&host->summary, &json, NULL);
}

struct packet_listing {
	struct packets_view view; /* first, as the visitor has one context for all */
	struct host *host;
};

static struct error *finish_packets(void *context, struct account *account)
{
	struct host *host = ((struct packet_listing *)context)->host;

	host->summary = (struct summary){ host->recording, account, NULL };
	print_json_account(host);
	struct error *error = finish_output();

	if (!error)
		host_print_account(host);
	host->summary.account = NULL; /* it does not outlive this call */
	return error;
}

static struct error *show_packets(struct host *host)
{
	struct packet_listing listing = { { host->recording, host->options->json, stdout }, host };
	const struct packet_visitor visitor = { packets_view_packet, packets_view_gap, &listing };

	return packets_list(host->recording, &host->options->cpus, &visitor, finish_packets);
}

static struct error *show_ranges(struct host *host, const struct settings *settings,
				 const struct view_options *options)
{
	__auto_type view = settings->view == VIEW_BRANCHES ? branches_view
			   : settings->view == VIEW_RANGES ? ranges_view
							   : insns_view;

	if (settings->last) {
		TRY(host_start_walk(host, LAST_RANGES_WANTS, true));
		return view_last_ranges(host->walk, settings->last, view, options, stdout);
	}
	TRY(host_start_flow(host, settings->view == VIEW_BRANCHES));
	return view(&host->feed, options, stdout);
}

static struct error *show_flow(struct host *host, const struct settings *settings)
{
	const struct calls_options calls = { .json = settings->host.json,
					     .last = settings->last,
					     .min_duration = settings->host.min_duration };
	const struct view_options options = { .json = settings->host.json,
					      .source = settings->source,
					      .only_slow = settings->host.min_duration,
					      .notes = &host->notes };

	switch (settings->view) {
	case VIEW_CALLS:
		TRY(host_start_walk(host, CALLS_WANTS, true));
		return write_calls(stdout, host->walk, &calls);
	case VIEW_EVENTS:
		TRY(host_start_walk(host, EVENTS_WANTS, true));
		return events_view(&host->feed, host->walk, &options, stdout);
	default:
		return show_ranges(host, settings, &options);
	}
}

/* An option that a view would ignore is refused, lest its result be taken for what was asked. */
static struct error *check_settings(const struct settings *settings)
{
	const struct host_options *host = &settings->host;
	enum view view = settings->view;

	if (settings->source && view != VIEW_INSNS)
		return error_usage("--source goes with --view insns");
	if (settings->last && (view == VIEW_PACKETS || view == VIEW_EVENTS))
		return error_usage("--last goes with --view calls, branches, ranges or insns");
	if (host->min_duration && view != VIEW_CALLS && view != VIEW_EVENTS)
		return error_usage("--min-duration goes with --view calls or --view events");
	if (view == VIEW_PACKETS &&
	    (host->pid.given || host->tid.given || host->window.start.given ||
	     host->window.end.given || host->switch_on || host->switch_off))
		return error_usage("packets have no thread or time: of the filters, only --cpus "
				   "applies to them");
	return NULL;
}

static struct error *decode(struct host *host, const struct settings *settings, char **operands)
{
	TRY(check_settings(settings));
	TRY(host_open(host, operands));
	if (settings->view == VIEW_PACKETS)
		return show_packets(host);
	TRY(show_flow(host, settings));
	struct error *error = host_summarise(host);

	print_json_account(host);
	return error;
}

static int run(const struct command *self, char **arguments)
{
	static char stream_buffer[STREAM_BUFFER_SIZE];
	struct settings settings = { 0 };

	command_parse(self, arguments, &settings);
	struct host host = {
		.options = &settings.host,
		.streams = true,
		.allows_no_code = settings.view == VIEW_EVENTS,
	};

	if (!isatty(STDOUT_FILENO))
		setvbuf(stdout, stream_buffer, _IOFBF, sizeof stream_buffer);
	return host_finish(&host, decode(&host, &settings, arguments));
}

static const struct command command = {
	.name = "decode",
	.place = FIRST_HOST_PLACE + 1,
	.synopsis = "[INPUT] [OPTIONS]",
	.summary = "show what ran, in order",
	.description =
		"Shows what the CPUs executed, in order. INPUT is a perf.data file (by default\n"
		"cstrace.data; - for a pipe), a snapshot folder or a bare dump of a sink.\n"
		"\n"
		"  calls     each thread's calls, indented, with their durations\n"
		"  branches  each taken branch, with its target\n"
		"  ranges    each run of instructions up to a branch\n"
		"  insns     each instruction, disassembled\n"
		"  packets   the trace itself; needs no code\n"
		"  events    system calls, faults, exceptions, contexts and gaps; needs no code",
	.examples = "# the calls in cstrace.data\n"
		    "cstrace decode\n"
		    "# what led up to a crash\n"
		    "cstrace decode --last 40\n"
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
