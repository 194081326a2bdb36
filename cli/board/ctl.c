/* cstrace ctl: asks the daemon for its status or a dump, or starts and stops its trace. */
#include "capture/daemon/protocol.h"
#include "capture/failure.h"
#include "capture/writer/recording_files.h"
#include "cli/command.h"
#include "common/text.h"

#define DEFAULT_OUTPUT "cstrace.data"

struct options {
	const char *socket, *output;
	bool json;
};

#define FIELD(name) offsetof(struct options, name)

static const struct option_spec ctl_options[] = {
	{ "output", 'o', OPTION_STRING, FIELD(output), "FILE",
	  "for dump: the recording; the default is " DEFAULT_OUTPUT
	  ". An existing one becomes FILE.old",
	  NULL },
	{ "json", 0, OPTION_FLAG, FIELD(json), NULL, "for status: write one JSON object", NULL },
	{ "socket", 0, OPTION_STRING, FIELD(socket), "PATH",
	  "the daemon's socket; the default is " DEFAULT_SOCKET, NULL },
	{ 0 },
};

static struct error *save(int dump, const char *path)
{
	struct recording_files files = { 0 };
	off_t size = lseek(dump, 0, SEEK_END);

	if (size < 0)
		return error_new("the daemon's answer holds no dump");
	TRY(recording_files_create(path, &files));

	struct error *error = copy_at(
		files.file, 0, (struct named_file){ .fd = dump, .name = "the dump" }, 0, size);

	error = error_first(error, recording_files_close(&files, true));
	if (!error)
		return NULL;
	unlink(path);
	return error_hint(error, "the daemon keeps this trace for one more dump: try another disk");
}

static struct error *dump(const struct options *options)
{
	const char *path = options->output ?: DEFAULT_OUTPUT;
	AUTO_REPLY struct reply reply = { .file = -1 };
	struct notes notes = { 0 };

	TRY(recording_files_check(path));
	TRY(daemon_ask(options->socket, REQUEST_DUMP, &reply));
	TRY(save(reply.file, path));

	char *warnings = reply.text, *summary = strsep(&warnings, "\n");
	struct error *error = NULL;

	while (warnings && !error)
		error = notes_add(&notes, "%s", strsep(&warnings, "\n"));
	error = error ?: notes_add(&notes, "wrote %s, with %s", path, summary);
	report_notes(&notes);
	return error;
}

static struct error *ask_and_print(const char *socket, const char *request)
{
	AUTO_REPLY struct reply reply = { .file = -1 };

	TRY(daemon_ask(socket, request, &reply));
	print_lines_safely(stdout, reply.text);
	return finish_output();
}

static struct error *control(const struct options *options, char **arguments)
{
	const char *verb = arguments[0] ?: "";
	bool is_dump = strcmp(verb, REQUEST_DUMP) == 0;
	bool is_status = strcmp(verb, REQUEST_STATUS) == 0;

	if (!is_dump && !is_status && strcmp(verb, REQUEST_START) != 0 &&
	    strcmp(verb, REQUEST_STOP) != 0)
		return error_hint(error_usage("say what to do: status, start, stop or dump"),
				  "try: cstrace ctl --help");
	if (arguments[1])
		return error_hint(error_usage("'%s' is one word too many", arguments[1]),
				  "a dump's file is named with -o FILE");
	if (options->output && !is_dump)
		return error_usage("-o is only for dump");
	if (options->json && !is_status)
		return error_usage("--json is only for status");
	if (is_dump)
		return dump(options);
	return ask_and_print(options->socket, options->json ? REQUEST_STATUS_JSON : verb);
}

static int run(const struct command *command, char **arguments)
{
	struct options options = { .socket = DEFAULT_SOCKET };

	command_parse(command, arguments, &options);
	return report_error(control(&options, arguments));
}

static const struct command command = {
	.name = "ctl",
	.place = 50,
	.synopsis = "status|start|stop|dump [OPTIONS]",
	.summary = "ask the daemon for its status or a dump, or start and stop its trace",
	.description =
		"status shows the CPUs, the sinks, and about how much time each sink holds.\n"
		"dump saves that as an ordinary recording, and the trace goes on.\n"
		"stop freezes it, so that a later dump still has it; start begins anew.\n"
		"\n"
		"It needs root, or the group that the daemon's configuration names.",
	.examples = "# How far back a dump would reach\n"
		    "cstrace ctl status\n"
		    "# Save the last moments\n"
		    "cstrace ctl dump -o glitch.data\n",
	.options = (const struct option_group[]){ { "Options", ctl_options, 0 }, { 0 } },
	.run = run,
};

REGISTER_COMMAND(command);
