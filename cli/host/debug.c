/* cstrace debug: the recording in gdb, forwards and backwards. */
#include <errno.h>

#include "cli/host/gdb.h"
#include "cli/host/host.h"
#include "decode/debug/server.h"
#include "decode/debug/start.h"
#include "decode/output/view/call_lines.h"

struct settings {
	bool server;
	struct host_options host;
};

#define FIELD(name) offsetof(struct settings, name)

static const struct option_spec debug_options[] = {
	{ "server", 0, OPTION_FLAG, FIELD(server), NULL,
	  "start no gdb, but speak its remote protocol on standard input and output", NULL },
	{ 0 },
};

static const struct option_group groups[] = {
	{ "Options", debug_options, 0 },
	{ "Where to start", start_options, FIELD(host) },
	{ "Finding the code", code_options, FIELD(host) },
	{ "Snapshots and bare dumps", input_options, FIELD(host) },
	{ 0 },
};

/* Ends `arguments` at the first "--", and returns what follows it. */
static char **split_arguments(char **arguments)
{
	for (; *arguments; arguments++) {
		if (strcmp(*arguments, "--") == 0) {
			*arguments = NULL;
			return arguments + 1;
		}
	}
	return arguments;
}

static struct error *tell_of_crash(const struct replay *replay)
{
	if (replay->stop.reason != STOP_CRASH)
		return NULL;
	TRY(print_crash(stderr, replay->job->code, &replay->crash));
	fputs(replay->crash_step == NO_STEP ? "\nthe trace ends before that\n" : "\n", stderr);
	return NULL;
}

static struct error *debug(struct host *host, bool is_server, char **operands, char **for_gdb,
			   int *status)
{
	CLEANUP(replay_close) struct replay replay = { 0 };
	struct gdb gdb;

	if (is_server && *for_gdb)
		return error_usage("--server starts no gdb, so it takes no arguments for one");
	if (operands[0] && strcmp(operands[0], "-") == 0)
		return error_usage("standard input is gdb's: save the recording to a file");
	TRY(host_open(host, operands));
	TRY(replay_open(&host->job, &replay));
	TRY(code_take_notes(host->job.code, &host->job.notes));
	report_notes(&host->job.notes);
	TRY(tell_of_crash(&replay));
	if (is_server)
		return serve_gdb(&replay, STDIN_FILENO, STDOUT_FILENO);
	TRY(gdb_start(for_gdb, &gdb));
	struct error *error =
		gdb.connection < 0 ? NULL : serve_gdb(&replay, gdb.connection, gdb.connection);

	/* gdb does not wait for the answer to its last request. */
	if (error && (error->number == EPIPE || error->number == ECONNRESET))
		error_free(TAKE(error));
	int failure = report_error(error);

	*status = gdb_finish(&gdb);
	*status = failure ?: *status;
	return NULL;
}

static int run(const struct command *self, char **arguments)
{
	char **for_gdb = split_arguments(arguments);
	struct settings settings = { 0 };
	struct host host = { .options = &settings.host };
	int status = STATUS_DONE;

	command_parse(self, arguments, &settings);
	return host_finish(&host, debug(&host, settings.server, arguments, for_gdb, &status))
		       ?: status;
}

static const struct command command = {
	.name = "debug",
	.place = FIRST_HOST_PLACE + 5,
	.synopsis = "[INPUT] [OPTIONS] [-- GDB ARGUMENTS]",
	.summary = "step through a recording in gdb, backwards too",
	.description =
		"Starts gdb-multiarch at the crash in INPUT, or else at its end. Backtraces,\n"
		"breakpoints and stepping work, forwards and backwards. The trace holds no data,\n"
		"so variables are unavailable, except at a crash whose stack was stored. INPUT is\n"
		"a perf.data file (by default cstrace.data), a snapshot folder or a bare dump.",
	.examples = "# from the crash; then reverse-next, reverse-finish, bt\n"
		    "cstrace debug\n"
		    "# from the start of one call\n"
		    "cstrace debug --call handle_request:138\n"
		    "# only print every thread's backtrace\n"
		    "cstrace debug -- -batch -ex 'thread apply all bt'",
	.options = groups,
	.run = run,
};

REGISTER_COMMAND(command);
