/* cstrace info: what an input holds, and what decoding it needs. */
#include "cli/host/host.h"
#include "decode/output/info/inventory.h"

/* The filters are accepted so that one set of options serves every host command. */
static const struct option_group groups[] = {
	HOST_OPTION_GROUPS(0),
	{ 0 },
};

static struct error *show_inventory(struct host *host, char **operands)
{
	CLEANUP(inventory_free) struct inventory inventory = { 0 };
	struct job *job = &host->job;

	TRY(host_open(host, operands));
	TRY(job_find_call(job));
	TRY(inventory_take(job->recording, job->code, &job->options.filter, &inventory));
	if (job->options.json)
		inventory_json(&inventory, stdout);
	else
		inventory_print(&inventory, stdout);
	return NULL;
}

static int run(const struct command *self, char **arguments)
{
	struct host_options options = { 0 };
	struct host host = { .options = &options };

	command_parse(self, arguments, &options);
	return host_finish(&host, show_inventory(&host, arguments));
}

static const struct command command = {
	.name = "info",
	.place = FIRST_HOST_PLACE,
	.synopsis = "[INPUT] [OPTIONS]",
	.summary = "show what a recording holds, and what decoding it needs",
	.description =
		"Lists the trace sources, CPUs, threads, events and known losses of INPUT, how\n"
		"its trace is timed, and the binaries that the traced threads had mapped, with\n"
		"where each was found. INPUT is a perf.data file (by default cstrace.data; - for\n"
		"a pipe), a snapshot folder or a bare dump of a sink.\n"
		"\n"
		"It decodes nothing, so a missing binary may be one that never ran. The filters\n"
		"choose the threads whose binaries are listed.",
	.examples = "# are all the binaries in this copy of the board's file system?\n"
		    "cstrace info perf.data --symfs /mnt/board\n"
		    "# the trace IDs in a dump of a sink\n"
		    "cstrace info etr.bin",
	.options = groups,
	.run = run,
};

REGISTER_COMMAND(command);
