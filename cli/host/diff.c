/* cstrace diff: what changed between two recordings, or between two calls. */
#include "decode/output/diff/diff.h"

#include <math.h>

#include "cli/host/host.h"
#include "cli/host/interruption.h"
#include "decode/output/export/destination.h"

#define NO_THRESHOLD (-1.0)

struct settings {
	int weight, limit; /* each may be UNSET */
	double threshold;  /* in percent */
	struct host_options host;
};

#define FIELD(name) offsetof(struct settings, name)

static struct error *parse_percent(const char *text, void *field)
{
	char *end;
	double percent = strtod(text, &end);
	const char *rest = end + strspn(end, " ");

	if (end == text || !isfinite(percent) || percent < 0 || (*rest && strcmp(rest, "%") != 0))
		return error_usage("'%s' is not a percentage, such as 1%% or 0.5", text);
	*(double *)field = percent;
	return NULL;
}

static const struct option_spec diff_options[] = {
	{ "function", 0, OPTION_STRING, FIELD(host.job.function), "NAME",
	  "compare this function's median call with its slowest, in one recording", NULL },
	{ "weight", 0, OPTION_CHOICE, FIELD(weight), "instructions|time",
	  "with --function: what makes a call slow (default: time, if the trace has times)", NULL },
	{ "threshold", 0, OPTION_CUSTOM, FIELD(threshold), "PERCENT",
	  "exit with status 4 if B ran that much more than A, or else 3 if either is incomplete",
	  parse_percent },
	{ "output", 'o', OPTION_STRING, FIELD(host.job.path), "OUT",
	  "also draw a differential flame graph: an SVG file, or a web page if OUT is *.html",
	  NULL },
	{ "limit", 0, OPTION_INT, FIELD(limit), "N",
	  "show the N largest changes; 0 for all (default: 40 on a terminal, else all)", NULL },
	{ 0 },
};

static const struct option_group groups[] = {
	{ "Options", diff_options, 0 },
	WALK_OPTION_GROUPS(FIELD(host)),
	{ 0 },
};

static struct error *take_settings(struct settings *settings, char **operands)
{
	struct job_options *options = &settings->host.job;

	if (!options->function && (!operands[0] || !operands[1] || operands[2]))
		return error_usage("name two recordings, or one and a --function");
	if (options->function && operands[0] && operands[1])
		return error_usage(
			"--function compares two calls in one recording, and two are named");
	if (options->function && options->call.function)
		return error_usage("--function chooses the calls itself: leave out --call");
	if (options->function && settings->threshold != NO_THRESHOLD)
		return error_usage("--threshold goes with two recordings");
	if (!options->function && settings->weight != UNSET)
		return error_usage("--weight goes with --function");
	if (options->min_duration)
		return error_usage("--min-duration does not apply to a difference");
	if (options->path && strcmp(options->path, "-") == 0)
		return error_usage("the report goes to standard output, so -o needs a file");
	host_options_set_weight(&settings->host, settings->weight);
	host_options_fit_table(&settings->host, settings->limit);
	return NULL;
}

static struct error *compare(struct host hosts[SIDE_COUNT], char **operands,
			     struct destination *destination, struct interruption_watch *watch)
{
	const struct job_options *options = &hosts->options->job;

	if (!options->function)
		TRY(host_open(&hosts[BEFORE], (char *[]){ *operands++, NULL }));
	TRY(host_open(&hosts[AFTER], operands));
	if (options->path) {
		for (enum side side = options->function ? AFTER : BEFORE; side < SIDE_COUNT; side++)
			TRY(check_not_the_input(hosts[side].job.recording->path, options->path));
		TRY(interruption_open(watch, destination, options->path, false));
	}
	if (options->function)
		TRY(diff_calls(&hosts[AFTER].job, destination->stream));
	else
		TRY(diff_recordings((struct job *[]){ &hosts[BEFORE].job, &hosts[AFTER].job },
				    destination->stream));
	return destination_keep(destination);
}

/* Trace that B lost would hide a regression, so an incomplete comparison never passes. */
static int status_by_threshold(const struct host hosts[SIDE_COUNT], double threshold)
{
	double before = (double)job_instructions(&hosts[BEFORE].job);
	double after = (double)job_instructions(&hosts[AFTER].job);

	fflush(stdout);
	if ((after - before) * 100 > threshold * before) {
		fprintf(stderr,
			"cstrace: B ran %.2f%% more instructions than A; the threshold is %g%%\n",
			100 * (after - before) / before, threshold);
		return STATUS_REGRESSED;
	}
	return summary_is_complete(&hosts[BEFORE].job.summary) &&
			       summary_is_complete(&hosts[AFTER].job.summary)
		       ? STATUS_DONE
		       : STATUS_GAPS;
}

static int run(const struct command *self, char **arguments)
{
	struct settings settings = { UNSET, UNSET, .threshold = NO_THRESHOLD };
	struct host hosts[SIDE_COUNT] = { { .options = &settings.host },
					  { .options = &settings.host } };
	struct destination destination = { 0 };
	struct interruption_watch watch = { 0 };
	int status = STATUS_DONE;

	command_parse(self, arguments, &settings);
	struct error *error = take_settings(&settings, arguments)
				      ?: compare(hosts, arguments, &destination, &watch);

	destination_close(&destination);
	interruption_watch_stop(&watch);
	if (!error && settings.threshold != NO_THRESHOLD)
		status = status_by_threshold(hosts, settings.threshold);
	int before = host_finish(&hosts[BEFORE], NULL), after = host_finish(&hosts[AFTER], error);

	return after == STATUS_FAILED || after == STATUS_USAGE ? after : status ?: after ?: before;
}

static const struct command command = {
	.name = "diff",
	.place = FIRST_HOST_PLACE + 4,
	.synopsis = "A B [OPTIONS], or [INPUT] --function NAME [OPTIONS]",
	.summary = "compare two recordings, or a slow call with a usual one",
	.description =
		"Compares the recordings A and B by function, the largest change first. Functions\n"
		"are matched by name and file, so the two may be of different builds.\n"
		"\n"
		"With --function, compares that function's slowest call in INPUT (by default\n"
		"cstrace.data) with its median one, and finds where they first part.",
	.examples = "# what a change made slower\n"
		    "cstrace diff old.data new.data -o diff.svg\n"
		    "# in CI: fail if it runs 1% more instructions\n"
		    "cstrace diff old.data new.data --threshold 1%\n"
		    "# why one request was slow\n"
		    "cstrace diff --function handle_request",
	.options = groups,
	.run = run,
};

REGISTER_COMMAND(command);
