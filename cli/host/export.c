/* cstrace export: pictures, and files for other tools. */
#include "cli/host/host.h"
#include "cli/host/interruption.h"
#include "cli/host/menu.h"
#include "decode/output/export/destination.h"

DEFINE_MENU(menu, exports, "--format",
	    "Writes what INPUT (by default cstrace.data) holds in another format. A failed\n"
	    "export leaves nothing behind. A format that holds sums takes several inputs.")

struct settings {
	int format, weight, max_slices, max_depth; /* each may be UNSET */
	struct host_options host;
};

#define FIELD(name) offsetof(struct settings, name)

static const struct option_spec export_options[] = {
	{ "format", 0, OPTION_CHOICE, FIELD(format), menu.names, "what to write", NULL },
	{ "output", 'o', OPTION_STRING, FIELD(host.job.path), "OUT",
	  "the file or folder to write; - is standard output", NULL },
	{ "weight", 0, OPTION_CHOICE, FIELD(weight), WEIGHT_NAMES,
	  "flamegraph, folded: what a stack counts (default: instructions)", NULL },
	{ "max-slices", 0, OPTION_INT, FIELD(max_slices), "N",
	  "perfetto, pftrace: keep the N longest calls, and as many events (default: 500000)",
	  NULL },
	{ "max-depth", 0, OPTION_INT, FIELD(max_depth), "N",
	  "perfetto, pftrace: keep the N outermost levels of calls", NULL },
	{ "binary", 0, OPTION_STRING, FIELD(host.job.binary), "NAME",
	  "lcov and the optimisers' profiles: the program or library to describe", NULL },
	{ 0 },
};

static const struct option_group groups[] = {
	{ "Options", export_options, 0 },
	WALK_OPTION_GROUPS(FIELD(host)),
	{ 0 },
};

static struct error *take_settings(struct settings *settings, char **operands)
{
	struct job_options *options = &settings->host.job;
	int format = settings->format;

	if (format == UNSET)
		return error_usage("--format is needed: one of %s", menu.names);
	if (!options->path)
		return error_usage("say where to write, such as -o %s",
				   exports[format]->usual_name);
	TRY(menu_check(&menu, format, settings->weight != UNSET, TAKES_WEIGHT, "--weight goes"));
	TRY(menu_check(&menu, format, options->binary, TAKES_BINARY, "--binary goes"));
	TRY(menu_check(&menu, format, settings->max_slices != UNSET || settings->max_depth != UNSET,
		       TAKES_SLICE_LIMITS, "--max-slices and --max-depth go"));
	TRY(menu_check(&menu, format, are_several(operands), TAKES_INPUTS, "several inputs go"));
	if (exports[format]->is_binary && strcmp(options->path, "-") == 0 && isatty(STDOUT_FILENO))
		return error_usage("this format is not for a terminal: name a file, such as -o %s",
				   exports[format]->usual_name);
	if (!settings->max_slices || !settings->max_depth)
		return error_usage("--max-slices and --max-depth must be at least 1");
	if (options->json && strcmp(options->path, "-") == 0)
		return error_usage(
			"--json writes the account to standard output, so -o needs a file");
	host_options_set_weight(&settings->host, settings->weight);
	options->max_slices = MAX(settings->max_slices, 0);
	options->max_depth = MAX(settings->max_depth, 0);
	return NULL;
}

static void print_json_result(const struct job *job)
{
	struct json json = { .out = stdout };

	json_begin_object(&json, NULL);
	json_string(&json, "output", job->options.path);
	if (job->summary.account)
		summary_json(&job->summary, &json, "account");
	else
		json_null(&json, "account");
	json_end_object(&json);
}

static struct error *write_export(struct host *host, const struct output *format,
				  struct destination *destination, struct interruption_watch *watch)
{
	struct job *job = &host->job;

	TRY(check_not_the_input(job->recording->path, job->options.path));
	for (size_t i = 0; i < job->options.input_count; i++)
		TRY(check_not_the_input(job->options.inputs[i], job->options.path));
	TRY(interruption_open(watch, destination, job->options.path, format->is_folder));
	host->streams = destination->stream == stdout;
	job->out = destination->stream;
	job->folder = destination->draft;
	TRY(output_run(format, job));
	TRY(destination_keep(destination));
	if (job->options.json)
		print_json_result(job);
	return NULL;
}

static int run(const struct command *self, char **arguments)
{
	struct settings settings = { UNSET, UNSET, UNSET, .max_depth = UNSET };
	struct host host = { .options = &settings.host };
	struct destination destination = { 0 };
	struct interruption_watch watch = { 0 };

	command_parse(self, arguments, &settings);
	struct error *error =
		take_settings(&settings, arguments) ?: host_open_several(&host, arguments);

	if (!error)
		error = write_export(&host, exports[settings.format], &destination, &watch);
	destination_close(&destination);
	interruption_watch_stop(&watch);
	return host_finish(&host, error);
}

static const struct command command = {
	.name = "export",
	.place = FIRST_HOST_PLACE + 3,
	.synopsis = "[INPUT...] --format FORMAT -o OUT [OPTIONS]",
	.summary = "write a flame graph, a timeline, or a file for another tool",
	.description = menu.description,
	.examples = "# where the instructions went\n"
		    "cstrace export --format flamegraph -o flame.svg\n"
		    "# where the threads slept\n"
		    "cstrace export --format flamegraph --weight sleep -o sleep.html\n"
		    "# a timeline of the first 20 ms\n"
		    "cstrace export --format pftrace --time ,+20ms -o timeline.pftrace\n"
		    "# one profile of many recordings\n"
		    "cstrace export a.data b.data --format pprof -o profile.pb.gz\n"
		    "# coverage of one program\n"
		    "cstrace export --format lcov --binary server -o coverage.info",
	.options = groups,
	.run = run,
};

REGISTER_COMMAND(command);
