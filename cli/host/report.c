/* cstrace report: sums of a whole trace. */
#include "decode/output/report/report.h"

#include <sys/ioctl.h>

#include "cli/host/host.h"
#include "common/units.h"

#define DEFAULT_WIDTH 100
#define MAX_WIDTH 100000
#define ROWS_ON_A_TERMINAL 40
#define LIMIT_NOT_GIVEN (-1)

enum view {
	VIEW_FUNCTIONS,
	VIEW_TREE,
	VIEW_LINES,
	VIEW_SLEEP,
	VIEW_SYSCALLS,
	VIEW_FAULTS,
	VIEW_TRACEPOINTS,
};

struct settings {
	enum view view;
	const char *function;
	int limit;
	struct host_options host;
};

static const struct option_spec report_options[] = {
	{ "view", 0, OPTION_CHOICE, offsetof(struct settings, view),
	  "functions|tree|lines|sleep|syscalls|faults|tracepoints", "what to sum", NULL },
	{ "function", 0, OPTION_STRING, offsetof(struct settings, function), "NAME",
	  "with --view tree: only this function's callers and callees", NULL },
	{ "limit", 0, OPTION_INT, offsetof(struct settings, limit), "N",
	  "show the N heaviest rows; 0 for all (default: 40 on a terminal, else all)", NULL },
	{ 0 },
};

static const struct option_group groups[] = {
	{ "Options", report_options, 0 },
	WALK_OPTION_GROUPS(offsetof(struct settings, host)),
	{ 0 },
};

static size_t output_width(void)
{
	const char *columns = getenv("COLUMNS");
	struct winsize window;
	uint64_t width = 0;

	if (columns)
		error_free(parse_number(columns, MAX_WIDTH, &width));
	if (!width && ioctl(STDOUT_FILENO, TIOCGWINSZ, &window) == 0)
		width = window.ws_col;
	return width ? width : DEFAULT_WIDTH;
}

/* Only one of these is filled. */
struct result {
	struct function_profile functions;
	struct profile_trees trees;
	struct line_profile lines;
	struct event_sums events;
};

static void free_result(struct result *result)
{
	array_free(&result->functions.functions);
	array_free(&result->trees.callers.frames);
	array_free(&result->trees.callees.frames);
	array_free(&result->lines.lines);
	event_sums_free(&result->events);
}

static struct error *add_up(struct host *host, const struct settings *settings,
			    struct result *result)
{
	static const enum kernel_event_kind kinds[] = {
		[VIEW_SLEEP] = KERNEL_EVENT_SLEEP,
		[VIEW_SYSCALLS] = KERNEL_EVENT_SYSCALL,
		[VIEW_FAULTS] = KERNEL_EVENT_FAULT,
		[VIEW_TRACEPOINTS] = KERNEL_EVENT_TRACEPOINT,
	};

	switch (settings->view) {
	case VIEW_FUNCTIONS:
		TRY(host_start_walk(host, 0, false));
		return profile_functions(host->walk, &result->functions);
	case VIEW_TREE:
		TRY(host_start_walk(host, 0, false));
		return profile_trees(host->walk, settings->function, &result->trees);
	case VIEW_LINES:
		TRY(host_start_flow(host, false));
		return profile_lines(&host->feed, &result->lines);
	default:
		TRY(host_start_walk(host, WANT_KERNEL, true));
		return sum_events(host->walk, kinds[settings->view], &result->events);
	}
}

static struct error *check_result(const struct settings *settings, const struct result *result)
{
	if (settings->function && !result->trees.callees.frames.count)
		return error_hint(error_new("no function called '%s' ran", settings->function),
				  "'cstrace report' lists those that did");
	if (settings->view == VIEW_LINES && result->lines.instructions && !result->lines.has_lines)
		return error_hint(error_new("none of the code that ran has source lines"),
				  "build it with -g, or pass --symfs DIR for its debug files");
	return NULL;
}

static struct error *write_view(const struct report *report, const struct settings *settings,
				struct result *result)
{
	switch (settings->view) {
	case VIEW_FUNCTIONS:
		report_functions(report, &result->functions);
		return NULL;
	case VIEW_TREE:
		return report_trees(report, &result->trees, settings->function);
	case VIEW_LINES:
		return report_lines(report, &result->lines);
	default:
		return report_events(report, &result->events);
	}
}

static struct error *write_result(const struct host *host, const struct settings *settings,
				  struct result *result)
{
	struct json json = { .out = stdout };
	struct report report = { stdout, NULL, output_width(), settings->limit,
				 clock_tells_time(host->summary.clock) };

	if (settings->limit == LIMIT_NOT_GIVEN)
		report.limit =
			isatty(STDOUT_FILENO) && !settings->host.json ? ROWS_ON_A_TERMINAL : 0;
	if (!settings->host.json)
		return write_view(&report, settings, result);
	report.json = &json;
	json_begin_object(&json, NULL);
	TRY(write_view(&report, settings, result));
	summary_json(&host->summary, &json, "account");
	json_end_object(&json);
	return NULL;
}

static struct error *check_settings(const struct settings *settings)
{
	if (settings->function && settings->view != VIEW_TREE)
		return error_usage("--function goes with --view tree");
	if (settings->host.min_duration && settings->view != VIEW_SLEEP &&
	    settings->view != VIEW_SYSCALLS && settings->view != VIEW_TRACEPOINTS)
		return error_usage(
			"--min-duration goes with --view sleep, syscalls or tracepoints");
	return NULL;
}

static struct error *make_report(struct host *host, const struct settings *settings,
				 char **operands)
{
	CLEANUP(free_result) struct result result = { 0 };

	TRY(check_settings(settings));
	TRY(host_open(host, operands));
	TRY(add_up(host, settings, &result));
	TRY(host_summarise(host));
	TRY(check_result(settings, &result));
	return write_result(host, settings, &result);
}

static int run(const struct command *self, char **arguments)
{
	struct settings settings = { .limit = LIMIT_NOT_GIVEN };

	command_parse(self, arguments, &settings);
	struct host host = { .options = &settings.host };

	return host_finish(&host, make_report(&host, &settings, arguments));
}

static const struct command command = {
	.name = "report",
	.place = FIRST_HOST_PLACE + 2,
	.synopsis = "[INPUT] [OPTIONS]",
	.summary = "sum up where the instructions and the time went",
	.description =
		"Sums up a trace, with exact call stacks. INPUT is a perf.data file (by default\n"
		"cstrace.data; - for a pipe), a snapshot folder or a bare dump of a sink.\n"
		"\n"
		"  functions    instructions, calls and time by function (the default)\n"
		"  tree         the same by call stack; or one function's callers and callees\n"
		"  lines        instructions by source line\n"
		"  sleep        time off the CPU, by thread and stack\n"
		"  syscalls     system calls by thread and stack; record --events syscalls\n"
		"  faults       page faults by mapping and stack; record --events faults,syscalls\n"
		"  tracepoints  any tracepoint, over a tree of stacks; record --events GROUP:NAME",
	.examples = "# the functions that ran most\n"
		    "cstrace report\n"
		    "# who calls malloc\n"
		    "cstrace report --view tree --function malloc\n"
		    "# system calls of 10 ms or more, with their stacks\n"
		    "cstrace report --view syscalls --min-duration 10ms",
	.options = groups,
	.run = run,
};

REGISTER_COMMAND(command);
