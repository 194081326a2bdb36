/* cstrace daemon: keeps the trace on, and writes a recording when something happens. */
#include "capture/daemon/daemon.h"
#include "capture/daemon/protocol.h"
#include "capture/failure.h"
#include "cli/board/configure.h"
#include "cli/board/record_options.h"
#include "common/units.h"

#define DEFAULT_DUMP_COUNT 20
#define DEFAULT_DUMP_SIZE GIB
#define DEFAULT_DUMP_INTERVAL (10 * NS_PER_SECOND)

/* The command line and the file, as read at one time. */
struct options {
	struct trace_options trace;
	struct string_list watched, functions;
	const char *config_path;
	struct daemon_settings settings;
	struct config config;
};

#define FIELD(name) offsetof(struct options, name)

static const struct option_spec general_options[] = {
	{ "config", 0, OPTION_STRING, FIELD(config_path), "FILE",
	  "take the options that are not given here from this file; SIGHUP reads it again", NULL },
	{ "socket", 0, OPTION_STRING, FIELD(settings.socket), "PATH",
	  "listen here; the default is " DEFAULT_SOCKET, NULL },
	{ "group", 0, OPTION_STRING, FIELD(settings.group), "GROUP",
	  "let this group use the socket too, and so see all that any process executes", NULL },
	{ 0 },
};

static const struct option_spec trigger_options[] = {
	{ "watch", 0, OPTION_STRINGS, FIELD(watched), "PROGRAM",
	  "dump when a process with this name or path crashes; may hold * and be repeated", NULL },
	{ "function", 0, OPTION_STRINGS, FIELD(functions), "NAME@FILE",
	  "dump when any process calls this function; may be repeated", NULL },
	{ "probe", 0, OPTION_CHOICE, FIELD(settings.triggers.probe), "auto|uprobe|breakpoint",
	  "how to notice a call; auto is a uprobe where the kernel has them", NULL },
	{ 0 },
};

static const struct option_spec dump_options[] = {
	{ "dump-folder", 0, OPTION_STRING, FIELD(settings.folder.path), "DIR",
	  "where they go; the default is " DEFAULT_DUMP_FOLDER, NULL },
	{ "dump-count", 0, OPTION_NUMBER, FIELD(settings.folder.most_count), "N",
	  "keep only this many, the newest; the default is 20", NULL },
	{ "dump-size", 0, OPTION_SIZE, FIELD(settings.folder.most_size), "SIZE",
	  "keep only as many as fit in this; the default is 1G", NULL },
	{ "dump-interval", 0, OPTION_DURATION, FIELD(settings.dump_interval), "TIME",
	  "skip a trigger this soon after a dump for one of its kind; the default is 10s", NULL },
	{ 0 },
};

static const struct option_spec memory_options[] = {
	{ "sideband-size", 0, OPTION_SIZE, FIELD(settings.flight.sideband_size), "SIZE",
	  "the most memory for past switches, events and mappings; the default is 16M", NULL },
	{ 0 },
};

static void options_free(struct options *options)
{
	trace_options_free(&options->trace);
	array_free(&options->watched);
	array_free(&options->functions);
	config_free(&options->config);
}

static struct error *check_options(const struct options *options)
{
	const struct daemon_settings *settings = &options->settings;

	if (options->trace.all_cpus && cpu_list_count(&options->trace.request.cpus))
		return error_usage("give either all-cpus or cpus");
	if (!settings->folder.most_count || !settings->folder.most_size)
		return error_usage("dump-count and dump-size must be above 0");
	if (settings->flight.sideband_size < SMALLEST_SIDEBAND_SIZE)
		return error_usage("sideband-size must be at least %s",
				   format_size(SMALLEST_SIDEBAND_SIZE).text);
	return event_request_check(&settings->flight.events);
}

/* `command_line` begins with the command's name. Free the options also after an error. */
static struct error *read_options(const struct command *command, char **command_line,
				  struct options *options)
{
	static const char *const rivals[] = { "cpus", "all-cpus", NULL };
	AUTO_FREE char **copy = command_line_of(command, command_line + 1);
	struct daemon_settings *settings = &options->settings;

	*options = (struct options){
		.trace = DEFAULT_TRACE_OPTIONS,
		.settings = { .flight.sideband_size = DEFAULT_SIDEBAND_SIZE,
			      .socket = DEFAULT_SOCKET,
			      .folder = { DEFAULT_DUMP_FOLDER, DEFAULT_DUMP_COUNT,
					  DEFAULT_DUMP_SIZE },
			      .dump_interval = DEFAULT_DUMP_INTERVAL,
			      .command_line = command_line },
	};
	TRY_ALLOC(copy);
	TRY(command_configure(command, copy + 1, options, rivals, &options->config));
	if (copy[1])
		return error_hint(error_usage("the daemon takes no operand, such as '%s'", copy[1]),
				  "try: cstrace daemon --config FILE");
	settings->flight.trace = options->trace.request;
	settings->flight.events = trace_options_events(&options->trace);
	settings->embed_limit = options->trace.embed_limit;
	settings->triggers =
		(struct trigger_settings){ options->watched.items, options->watched.count,
					   options->functions.items, options->functions.count,
					   .probe = settings->triggers.probe };
	return check_options(options);
}

static void reload(const struct command *command, struct daemon *daemon, struct notes *notes,
		   struct options *current)
{
	struct options fresh;
	struct error *error =
		read_options(command, (char **)current->settings.command_line, &fresh);

	error = error ?: daemon_reconfigure(daemon, &fresh.settings);
	report_notes(notes);
	if (error) {
		report_error(error_context(error, "keeping the old configuration"));
		options_free(&fresh);
		return;
	}
	options_free(current);
	*current = fresh;
	fputs("cstrace: the new configuration is in effect\n", stderr);
}

static struct error *run_daemon(const struct command *command, struct options *options)
{
	struct notes notes = { 0 };
	struct daemon *daemon = NULL;
	struct error *error = daemon_open(&options->settings, &notes, &daemon);

	for (enum daemon_wish wish = DAEMON_GO_ON; !error && wish != DAEMON_END;) {
		report_notes(&notes);
		if (wish == DAEMON_RELOAD)
			reload(command, daemon, &notes, options);
		error = daemon_step(daemon, &wish);
	}
	error = error_first(error, daemon_close(daemon));
	report_notes(&notes);
	return error;
}

static int run(const struct command *command, char **arguments)
{
	AUTO_FREE char **command_line = command_line_of(command, arguments);
	CLEANUP(options_free) struct options options = { 0 };
	struct error *error =
		command_line ? read_options(command, command_line, &options) : error_no_memory();

	return report_error(error ?: run_daemon(command, &options));
}

static const struct command command = {
	.name = "daemon",
	.place = 40,
	.synopsis = "[--config FILE] [OPTIONS]",
	.summary = "keep the trace on, and save its last moments when something happens",
	.description =
		"A flight recorder. It traces every process on the traceable CPUs, lets the sink\n"
		"wrap, and writes what that holds as an ordinary recording: for cstrace ctl dump,\n"
		"at SIGUSR2, when a watched program crashes, or when a named function is called.\n"
		"\n"
		"It needs root, stays in the foreground, and logs to standard error. SIGHUP makes\n"
		"it read its configuration again. SIGTERM ends it, and the board is restored.",
	.examples = "# As the systemd unit runs it\n"
		    "cstrace daemon --config /etc/cstrace.conf\n"
		    "# Save the last moments whenever any program crashes\n"
		    "cstrace daemon --watch '*' --dump-folder /data/crashes\n"
		    "# Or when one reaches its error handler\n"
		    "cstrace daemon --function on_timeout@/usr/bin/server\n",
	.options =
		(const struct option_group[]){ { "General", general_options, 0 },
					       { "Triggers", trigger_options, 0 },
					       { "Automatic dumps", dump_options, 0 },
					       { "What to trace", cpu_options, FIELD(trace) },
					       { "What to record", content_options, FIELD(trace) },
					       { NULL, memory_options, 0 },
					       { "Hardware", hardware_options, FIELD(trace) },
					       { 0 } },
	.run = run,
};

REGISTER_COMMAND(command);
