/* cstrace export: pictures, and files for other tools. */
#include <sys/stat.h>

#include "cli/host/host.h"
#include "cli/host/interruption.h"
#include "decode/output/export/autofdo.h"
#include "decode/output/export/destination.h"
#include "decode/output/export/flamegraph.h"
#include "decode/output/export/folded.h"
#include "decode/output/export/lcov.h"
#include "decode/output/export/perfetto.h"
#include "decode/output/export/snapshot.h"
#include "decode/output/export/symfs.h"

#define FORMAT_NAMES "flamegraph|folded|perfetto|autofdo|lcov|symfs|snapshot"
#define UNSET (-1)

enum format {
	FORMAT_FLAMEGRAPH,
	FORMAT_FOLDED,
	FORMAT_PERFETTO,
	FORMAT_AUTOFDO,
	FORMAT_LCOV,
	FORMAT_SYMFS,
	FORMAT_SNAPSHOT,
};

struct settings {
	int format, weight, max_slices, max_depth; /* each may be UNSET */
	const char *output, *binary;
	struct host_options host;
};

struct job {
	const struct settings *settings;
	struct host host;
	struct destination destination;
};

#define FIELD(name) offsetof(struct settings, name)

static const struct option_spec export_options[] = {
	{ "format", 0, OPTION_CHOICE, FIELD(format), FORMAT_NAMES, "what to write", NULL },
	{ "output", 'o', OPTION_STRING, FIELD(output), "OUT",
	  "the file or folder to write; - is standard output", NULL },
	{ "weight", 0, OPTION_CHOICE, FIELD(weight), WEIGHT_NAMES,
	  "flamegraph, folded: what a stack counts (default: instructions)", NULL },
	{ "max-slices", 0, OPTION_INT, FIELD(max_slices), "N",
	  "perfetto: keep the N longest calls, and as many events (default: 500000)", NULL },
	{ "max-depth", 0, OPTION_INT, FIELD(max_depth), "N",
	  "perfetto: keep the N outermost levels of calls", NULL },
	{ "binary", 0, OPTION_STRING, FIELD(binary), "NAME",
	  "autofdo, lcov: the program or library to describe", NULL },
	{ 0 },
};

static const struct option_group groups[] = {
	{ "Options", export_options, 0 },
	WALK_OPTION_GROUPS(FIELD(host)),
	{ 0 },
};

static bool names_web_page(const char *path)
{
	const char *dot = strrchr(path, '.');

	return dot && (strcasecmp(dot, ".html") == 0 || strcasecmp(dot, ".htm") == 0);
}

static struct error *write_stacks(struct job *job, enum weight weight,
				  struct weighted_stacks *stacks)
{
	const struct flamegraph_options options = { weight, names_web_page(job->settings->output) };
	struct host *host = &job->host;

	TRY(host_start_walk(host, weight_wants(weight), true));
	TRY(weigh_stacks(host->walk, weight, stacks));
	TRY(host_summarise(host));
	if (job->settings->format == FORMAT_FOLDED)
		return write_folded(job->destination.stream, stacks);
	return write_flamegraph(job->destination.stream, stacks, &host->summary, &options);
}

static struct error *export_stacks(struct job *job)
{
	int weight = job->settings->weight;
	struct weighted_stacks stacks = { 0 };
	struct error *error =
		write_stacks(job, weight == UNSET ? WEIGHT_INSTRUCTIONS : weight, &stacks);

	array_free(&stacks.frames);
	return error;
}

static struct error *write_timeline(struct job *job, struct timeline *timeline)
{
	const struct settings *settings = job->settings;
	struct host *host = &job->host;
	struct timeline_options options = {
		.max_slices =
			settings->max_slices == UNSET ? DEFAULT_MAX_SLICES : settings->max_slices,
		.max_depth = MAX(settings->max_depth, 0),
		.min_duration = settings->host.min_duration,
	};

	TRY(host_options_filter(host->options, host->recording, &options.filter));
	TRY(host_start_walk(host, TIMELINE_WANTS, true));
	TRY(timeline_gather(&host->feed, host->walk, &options, timeline, &host->notes));
	TRY(host_summarise(host));
	return write_perfetto(job->destination.stream, timeline, &options.filter.cpus,
			      &host->summary);
}

static struct error *export_timeline(struct job *job)
{
	struct timeline timeline = { 0 };
	struct error *error = write_timeline(job, &timeline);

	timeline_free(&timeline);
	return error;
}

static struct error *export_counts(struct job *job)
{
	struct host *host = &job->host;

	TRY(host_start_flow(host, false));
	TRY((job->settings->format == FORMAT_LCOV ? write_lcov : write_autofdo)(
		job->destination.stream, &host->feed, job->settings->binary, &host->notes));
	return host_summarise(host);
}

static struct error *export_symfs(struct job *job)
{
	struct host *host = &job->host;

	return write_symfs(job->destination.draft, host->recording, &host->notes);
}

static struct error *export_snapshot(struct job *job)
{
	struct host *host = &job->host;

	TRY(host_start_flow(host, false));
	TRY(write_snapshot(job->destination.draft, &host->feed, &host->options->cpus,
			   &host->notes));
	return host_summarise(host);
}

static const struct {
	struct error *(*write)(struct job *job);
	bool is_folder;
	const char *usual_name;
} formats[] = {
	[FORMAT_FLAMEGRAPH] = { export_stacks, false, "flame.svg" },
	[FORMAT_FOLDED] = { export_stacks, false, "stacks.folded" },
	[FORMAT_PERFETTO] = { export_timeline, false, "timeline.json" },
	[FORMAT_AUTOFDO] = { export_counts, false, "profile.txt" },
	[FORMAT_LCOV] = { export_counts, false, "coverage.info" },
	[FORMAT_SYMFS] = { export_symfs, true, "symfs" },
	[FORMAT_SNAPSHOT] = { export_snapshot, true, "snapshot" },
};

static struct error *check_settings(const struct settings *settings)
{
	int format = settings->format;

	if (format == UNSET)
		return error_usage("--format is needed: one of " FORMAT_NAMES);
	if (!settings->output)
		return error_usage("say where to write, such as -o %s", formats[format].usual_name);
	if (settings->weight != UNSET && formats[format].write != export_stacks)
		return error_usage("--weight goes with --format flamegraph or --format folded");
	if (settings->binary && formats[format].write != export_counts)
		return error_usage("--binary goes with --format autofdo or --format lcov");
	if ((settings->max_slices != UNSET || settings->max_depth != UNSET) &&
	    format != FORMAT_PERFETTO)
		return error_usage("--max-slices and --max-depth go with --format perfetto");
	if (!settings->max_slices || !settings->max_depth)
		return error_usage("--max-slices and --max-depth must be at least 1");
	if (settings->host.json && strcmp(settings->output, "-") == 0)
		return error_usage(
			"--json writes the account to standard output, so -o needs a file");
	return NULL;
}

static struct error *check_not_the_input(const char *input, const char *output)
{
	struct stat from, to;

	if (stat(input, &from) == 0 && stat(output, &to) == 0 && from.st_dev == to.st_dev &&
	    from.st_ino == to.st_ino)
		return error_usage("%s is the input: give -o another name", output);
	return NULL;
}

static void print_json_result(const struct job *job)
{
	struct json json = { .out = stdout };

	json_begin_object(&json, NULL);
	json_string(&json, "output", job->settings->output);
	if (job->host.summary.account)
		summary_json(&job->host.summary, &json, "account");
	else
		json_null(&json, "account");
	json_end_object(&json);
}

static struct error *write_export(struct job *job, char **operands,
				  struct interruption_watch *watch)
{
	const struct settings *settings = job->settings;
	struct destination *destination = &job->destination;

	TRY(check_settings(settings));
	TRY(host_open(&job->host, operands));
	TRY(check_not_the_input(job->host.recording->path, settings->output));
	TRY((formats[settings->format].is_folder ? destination_open_folder : destination_open_file)(
		destination, settings->output));
	if (destination->draft)
		TRY(interruption_watch_start(watch, destination->draft));
	job->host.streams = destination->stream == stdout;
	TRY(formats[settings->format].write(job));
	TRY(destination_keep(destination));
	if (settings->host.json)
		print_json_result(job);
	return NULL;
}

static int run(const struct command *self, char **arguments)
{
	struct settings settings = { UNSET, UNSET, UNSET, UNSET, NULL, NULL, { 0 } };
	struct job job = { .settings = &settings, .host.options = &settings.host };
	struct interruption_watch watch = { 0 };

	command_parse(self, arguments, &settings);
	/* A snapshot without code still lets another decoder list the packets. */
	job.host.allows_no_code = settings.format == FORMAT_SNAPSHOT;
	struct error *error = write_export(&job, arguments, &watch);

	destination_close(&job.destination);
	interruption_watch_stop(&watch);
	return host_finish(&job.host, error);
}

static const struct command command = {
	.name = "export",
	.place = FIRST_HOST_PLACE + 3,
	.synopsis = "[INPUT] --format FORMAT -o OUT [OPTIONS]",
	.summary = "write a flame graph, a timeline, or a file for another tool",
	.description =
		"Writes what INPUT (by default cstrace.data) holds in another format. A failed\n"
		"export leaves nothing behind.\n"
		"\n"
		"  flamegraph  an SVG file that zooms and searches; a web page if OUT is *.html\n"
		"  folded      a line for each call stack, with its weight\n"
		"  perfetto    a timeline of calls, events and CPUs, for the Perfetto UI\n"
		"  autofdo     range and branch counts, for create_gcov\n"
		"  lcov        line, function and branch coverage, for genhtml\n"
		"  symfs       a folder of the binaries in the recording, for perf --symfs\n"
		"  snapshot    an Arm snapshot folder, for trc_pkt_lister",
	.examples = "# where the instructions went\n"
		    "cstrace export --format flamegraph -o flame.svg\n"
		    "# where the threads slept\n"
		    "cstrace export --format flamegraph --weight sleep -o sleep.html\n"
		    "# a timeline of the first 20 ms\n"
		    "cstrace export --format perfetto --time ,+20ms -o timeline.json\n"
		    "# coverage of one program\n"
		    "cstrace export --format lcov --binary server -o coverage.info",
	.options = groups,
	.run = run,
};

REGISTER_COMMAND(command);
