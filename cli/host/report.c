/* cstrace report: sums of a whole trace. */
#include <sys/ioctl.h>

#include "cli/host/host.h"
#include "cli/host/menu.h"
#include "common/units.h"

#define DEFAULT_WIDTH 100
#define MAX_WIDTH 100000
#define ROWS_ON_A_TERMINAL 40
#define LIMIT_NOT_GIVEN (-1)

DEFINE_MENU(menu, reports, "--view",
	    "Sums up a trace, with exact call stacks. INPUT is a perf.data file (by default\n"
	    "cstrace.data; - for a pipe), a snapshot folder or a bare dump of a sink.")

struct settings {
	int view, limit;
	struct host_options host;
};

#define FIELD(name) offsetof(struct settings, name)

static const struct option_spec report_options[] = {
	{ "view", 0, OPTION_CHOICE, FIELD(view), menu.names, "what to sum", NULL },
	{ "function", 0, OPTION_STRING, FIELD(host.job.function), "NAME",
	  "with --view tree: only this function's callers and callees", NULL },
	{ "limit", 0, OPTION_INT, FIELD(limit), "N",
	  "show the N heaviest rows; 0 for all (default: 40 on a terminal, else all)", NULL },
	{ 0 },
};

static const struct option_group groups[] = {
	{ "Options", report_options, 0 },
	WALK_OPTION_GROUPS(FIELD(host)),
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

static struct error *make_report(struct host *host, const struct settings *settings,
				 char **operands)
{
	struct job_options *options = &host->options->job;
	int view = settings->view;

	TRY(menu_check(&menu, view, options->function, TAKES_FUNCTION, "--function goes"));
	TRY(menu_check(&menu, view, options->min_duration, TAKES_MIN_DURATION,
		       "--min-duration goes"));
	options->width = output_width();
	options->limit = settings->limit;
	if (settings->limit == LIMIT_NOT_GIVEN)
		options->limit = isatty(STDOUT_FILENO) && !options->json ? ROWS_ON_A_TERMINAL : 0;
	TRY(host_open(host, operands));
	return output_run(reports[view], &host->job);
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
	.description = menu.description,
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
