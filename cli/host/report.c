/* cstrace report: sums of a whole trace. */
#include "cli/host/host.h"
#include "cli/host/menu.h"

DEFINE_MENU(menu, reports, "--view",
	    "Sums up a trace, with exact call stacks. INPUT is a perf.data file (by default\n"
	    "cstrace.data; - for a pipe), a snapshot folder or a bare dump of a sink.\n"
	    "Several inputs are summed, in every view but latency.")

struct settings {
	int view, weight, limit; /* the last two may be UNSET */
	struct host_options host;
};

#define FIELD(name) offsetof(struct settings, name)

static const struct option_spec report_options[] = {
	{ "view", 0, OPTION_CHOICE, FIELD(view), menu.names, "what to sum", NULL },
	{ "function", 0, OPTION_STRING, FIELD(host.job.function), "NAME",
	  "tree: only this function's callers and callees; latency: its slowest calls", NULL },
	{ "weight", 0, OPTION_CHOICE, FIELD(weight), "instructions|time",
	  "latency: what makes a call slow (default: time, if the trace has times)", NULL },
	{ "limit", 0, OPTION_INT, FIELD(limit), "N",
	  "show the N heaviest rows; 0 for all (default: 40 on a terminal, else all)", NULL },
	{ 0 },
};

static const struct option_group groups[] = {
	{ "Options", report_options, 0 },
	WALK_OPTION_GROUPS(FIELD(host)),
	{ 0 },
};

static struct error *make_report(struct host *host, const struct settings *settings,
				 char **operands)
{
	const struct job_options *options = &host->options->job;
	int view = settings->view;

	TRY(menu_check(&menu, view, options->function, TAKES_FUNCTION, "--function goes"));
	TRY(menu_check(&menu, view, options->min_duration, TAKES_MIN_DURATION,
		       "--min-duration goes"));
	TRY(menu_check(&menu, view, settings->weight != UNSET, TAKES_WEIGHT, "--weight goes"));
	TRY(menu_check(&menu, view, are_several(operands), TAKES_INPUTS, "several inputs go"));
	host_options_set_weight(host->options, settings->weight);
	host_options_fit_table(host->options, settings->limit);
	TRY(host_open_several(host, operands));
	return output_run(reports[view], &host->job);
}

static int run(const struct command *self, char **arguments)
{
	struct settings settings = { .weight = UNSET, .limit = UNSET };

	command_parse(self, arguments, &settings);
	struct host host = { .options = &settings.host };

	return host_finish(&host, make_report(&host, &settings, arguments));
}

static const struct command command = {
	.name = "report",
	.place = FIRST_HOST_PLACE + 2,
	.synopsis = "[INPUT...] [OPTIONS]",
	.summary = "sum up where the instructions and the time went",
	.description = menu.description,
	.examples = "# the functions that ran most\n"
		    "cstrace report\n"
		    "# who calls malloc\n"
		    "cstrace report --view tree --function malloc\n"
		    "# the slowest calls of one function\n"
		    "cstrace report --view latency --function handle_request\n"
		    "# system calls of 10 ms or more, with their stacks\n"
		    "cstrace report --view syscalls --min-duration 10ms",
	.options = groups,
	.run = run,
};

REGISTER_COMMAND(command);
