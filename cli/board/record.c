/* cstrace record: traces a command, a process or whole CPUs into one file. */
#include <malloc.h>

#include "capture/doctor/doctor.h"
#include "capture/failure.h"
#include "capture/record/recorder.h"
#include "capture/remote/outlet.h"
#include "capture/remote/ssh.h"
#include "cli/board/configure.h"
#include "cli/board/record_options.h"
#include "common/units.h"

#define DEFAULT_OUTPUT "cstrace.data"
#define STATUS_RECORDER_FAILED 125 /* as timeout has it, apart from any status of COMMAND */

struct options {
	struct trace_options trace;
	const char *output, *config, *ssh;
	bool sudo, for_host;
	int pid;
	bool per_thread, no_pin, ignore_handled, jit;
	struct sampling sampling;
	uint64_t duration;
	struct string_list filters;
};

#define FIELD(name) offsetof(struct options, name)

static const struct option_spec target_options[] = {
	{ "pid", 'p', OPTION_INT, FIELD(pid), "PID",
	  "trace a running process with its threads and children", NULL },
	{ "per-thread", 0, OPTION_FLAG, FIELD(per_thread), NULL,
	  "trace only the first thread, and no children", NULL },
	{ "filter", 0, OPTION_STRINGS, FIELD(filters), "CODE",
	  "trace only FUNCTION, FUNCTION@FILE, FILE+0xOFFSET, FILE or 0xSTART-0xEND; may be repeated",
	  NULL },
	{ "duration", 'd', OPTION_DURATION, FIELD(duration), "TIME",
	  "end after this long, such as 2 or 500ms; COMMAND then gets SIGTERM", NULL },
	{ "no-pin", 0, OPTION_FLAG, FIELD(no_pin), NULL,
	  "let COMMAND also run on CPUs that are not traced", NULL },
	{ "pause-to-drain", 0, OPTION_FLAG, FIELD(trace.request.pauses), NULL,
	  "hold the traced CPUs while the sink is emptied, so that nothing is lost", NULL },
	{ "sample", 0, OPTION_CUSTOM, FIELD(sampling), "ON/PERIOD",
	  "trace only for ON in every PERIOD, such as 5ms/50ms, to profile a long run",
	  sampling_parse },
	{ "snapshot", 0, OPTION_FLAG, FIELD(trace.request.snapshot), NULL,
	  "let the sink wrap, and keep only the last moments before the exit or crash", NULL },
	{ "ignore-handled", 0, OPTION_FLAG, FIELD(ignore_handled), NULL,
	  "with --snapshot, go on past a fault that the program handles, as Java's do", NULL },
	{ 0 },
};

static const struct option_spec code_options[] = {
	{ "jit", 0, OPTION_FLAG, FIELD(jit), NULL,
	  "also store the code that the program generates while it runs, up to --embed-limit",
	  NULL },
	{ 0 },
};

static const struct option_spec file_options[] = {
	{ "output", 'o', OPTION_STRING, FIELD(output), "FILE",
	  "the recording; the default is " DEFAULT_OUTPUT
	  ". An existing one becomes FILE.old; - streams it to standard output",
	  NULL },
	{ "config", 0, OPTION_STRING, FIELD(config), "FILE",
	  "take the options that are not given here from this file", NULL },
	{ 0 },
};

static const struct option_spec ssh_options[] = {
	{ "ssh", 0, OPTION_STRING, FIELD(ssh), "[USER@]HOST",
	  "record on that board, through your ssh, into a file here", NULL },
	{ "sudo", 0, OPTION_FLAG, FIELD(sudo), NULL,
	  "record there as root, through a sudo that asks for no password", NULL },
	{ "for-host", 0, OPTION_FLAG, FIELD(for_host), NULL,
	  "serve a host's --ssh, which passes this option itself", NULL },
	{ 0 },
};

static const char *const rivals[] = { "cpus", "all-cpus", "pid", "per-thread", NULL };

static bool is_standard_output(const char *output)
{
	return strcmp(output, "-") == 0;
}

static bool names_cpus(const struct options *options)
{
	return options->trace.all_cpus || cpu_list_count(&options->trace.request.cpus);
}

static struct error *check_options(const struct options *options, bool has_command)
{
	bool has_target = has_command || options->pid;

	if (has_command && options->pid)
		return error_hint(error_usage("give either --pid or a command"),
				  "to trace a process for a while: --pid %d --duration 2",
				  options->pid);
	if (options->trace.all_cpus && cpu_list_count(&options->trace.request.cpus))
		return error_usage("give either -a or --cpus");
	if (options->trace.request.snapshot && options->trace.request.pauses)
		return error_usage("give either --snapshot, which keeps the last moments, or "
				   "--pause-to-drain, which keeps everything");
	if (options->trace.request.snapshot && options->sampling.period)
		return error_usage(
			"give either --snapshot, which keeps the last moments, or --sample, which keeps windows of the whole run");
	if (options->ignore_handled && !options->trace.request.snapshot)
		return error_usage("--ignore-handled says where a snapshot ends: add --snapshot");
	if (!has_target && !names_cpus(options))
		return error_hint(error_usage("say what to trace: -- COMMAND, --pid, --cpus or -a"),
				  "try: cstrace record -- ls");
	if (!has_target && (options->per_thread || options->jit))
		return error_usage("%s needs a program: add -- COMMAND or --pid",
				   options->jit ? "--jit" : "--per-thread");
	if (options->ssh && (!*options->ssh || *options->ssh == '-'))
		return error_usage(
			"--ssh needs [USER@]HOST, not '%s'; ssh's options go in ~/.ssh/config",
			options->ssh);
	if (options->sudo && !options->ssh)
		return error_hint(error_usage("--sudo is for --ssh"),
				  "on the board, try: sudo cstrace record");

	struct event_request events = trace_options_events(&options->trace);

	return event_request_check(&events);
}

static struct record_settings settings_of(const struct options *options, char **command)
{
	struct record_settings settings = {
		.output = options->output,
		.command = *command ? command : NULL,
		.pid = options->pid,
		.trace = options->trace.request,
		.events = trace_options_events(&options->trace),
		.filters = options->filters.items,
		.duration = options->duration,
		.embed_limit = options->trace.embed_limit,
		.sampling = options->sampling,
		.jit = options->jit,
		.ignores_handled = options->ignore_handled,
	};

	settings.trace.scope = options->per_thread                    ? SCOPE_THREAD
			       : names_cpus(options) && !options->pid ? SCOPE_CPUS
								      : SCOPE_PROCESS;
	settings.trace.streams = !settings.trace.snapshot;
	settings.trace.pinned = *command && !options->no_pin;
	settings.trace.filter_count = options->filters.count;
	return settings;
}

static struct error *begin(struct recorder *recorder, struct notes *notes)
{
	TRY(recorder_plan(recorder));
	report_notes(notes);
	return recorder_start(recorder);
}

/* Scripts can wait for this line: the trace is running. */
static void say_running(const struct recorder *recorder, uint64_t duration)
{
	const struct plan *plan = &recorder->session.plan;

	fprintf(stderr, "cstrace: recording on CPU%s %s%s%s\n", plural(plan->cpus.count),
		cpu_list_format(&plan->traced).text,
		duration ? " for " : "; press Ctrl-C to finish",
		duration ? format_duration(duration).text : "");
}

static void say_summary(const char *summary, const char *output)
{
	const char *quote = strpbrk(output, " \t\"$&()*;<>?[\\]`|") ? "'" : "";

	if (is_standard_output(output))
		fprintf(stderr, "cstrace: recorded %s\n", summary);
	else
		fprintf(stderr, "cstrace: recorded %s; next, on the host: cstrace decode %s%s%s\n",
			summary, quote, output, quote);
}

static int record(const struct record_settings *settings)
{
	struct notes notes = { 0 };
	AUTO_FREE char *summary = NULL;
	struct recorder *recorder = recorder_new(settings, &notes);
	struct error *error = recorder ? begin(recorder, &notes) : error_no_memory();
	bool began = recorder && !error;

	report_notes(&notes);
	if (began && !settings->command)
		say_running(recorder, settings->duration);
	if (began)
		error = recorder_run(recorder);
	if (recorder)
		error = error_first(error, recorder_finish(recorder, &summary));
	report_notes(&notes);
	if (error && !began && recorder && recorder->blames_machine)
		error = doctor_explain(SYSTEM_ROOT, error);

	int status = report_error(error);

	if (summary)
		say_summary(summary, settings->output);

	int command_status = recorder ? recorder_wait(recorder) : UNKNOWN_ID;

	recorder_free(recorder);
	if (!settings->command || status == STATUS_USAGE)
		return status;
	if (command_status == UNKNOWN_ID || (status != STATUS_DONE && summary))
		return STATUS_RECORDER_FAILED;
	return command_status;
}

static int report_failure(struct error *error, char **words)
{
	int status = report_error(error);

	return status == STATUS_FAILED && *words ? STATUS_RECORDER_FAILED : status;
}

static int record_here(const struct options *options, char **words, char **command_line)
{
	struct record_settings settings = settings_of(options, words);
	struct outlet *outlet = NULL;
	struct error *error = options->for_host || is_standard_output(options->output)
				      ? outlet_open(options->for_host, &outlet)
				      : NULL;

	settings.command_line = command_line;
	settings.stream = outlet ? outlet_stream(outlet) : NULL;

	int status = error ? report_failure(error, words) : record(&settings);

	outlet_close(outlet);
	return status;
}

static struct error *record_there(const struct options *options, struct words *arguments,
				  char **words, int *status)
{
	struct ssh_outcome outcome;

	TRY(words_add(arguments, "--for-host"));
	TRY(words_add(arguments, "--"));
	while (*words)
		TRY(words_add(arguments, "%s", *words++));
	TRY(ssh_record(
		&(struct ssh_setup){ options->ssh,
				     is_standard_output(options->output) ? NULL : options->output,
				     arguments->items, options->sudo },
		&outcome));
	*status = outcome.status;
	if (outcome.has_recording || outcome.is_root ||
	    (*status != STATUS_FAILED && *status != STATUS_RECORDER_FAILED) ||
	    (options->sudo && outcome.has_started))
		return NULL;

	const char *at = strrchr(options->ssh, '@');

	return error_hint(
		error_new("nothing was recorded on %s, where you are not root", options->ssh),
		options->sudo ? "try --ssh root@%s, or let sudo there run without a password"
			      : "if it takes root, try --ssh root@%s, or add --sudo",
		at ? at + 1 : options->ssh);
}

/* Each page that goes back to the kernel is flushed from the TLBs of the traced CPUs too. */
static void keep_freed_memory(void)
{
	mallopt(M_MMAP_THRESHOLD, 16 * MIB);
	mallopt(M_TRIM_THRESHOLD, 32 * MIB);
}

static int run(const struct command *command, char **arguments)
{
	static const char *const hosts_own[] = { "ssh", "sudo", NULL };
	struct options options = { .trace = DEFAULT_TRACE_OPTIONS, .output = DEFAULT_OUTPUT };
	AUTO_FREE char **command_line = command_line_of(command, arguments);
	AUTO_CONFIG struct config config = { 0 };
	AUTO_WORDS struct words passed_on = { 0 };
	struct error *error =
		command_line ? command_configure(command, arguments, &options, rivals, &config)
			     : error_no_memory();
	int status = STATUS_DONE;

	keep_freed_memory();
	if (!error)
		error = check_options(&options, *arguments);
	if (!error && options.ssh)
		error = command_spell_out(command, command_line, &options, rivals, &config,
					  hosts_own, &passed_on)
				?: record_there(&options, &passed_on, arguments, &status);
	else if (!error)
		status = record_here(&options, arguments, command_line);
	if (error)
		status = report_failure(error, arguments);
	trace_options_free(&options.trace);
	array_free(&options.filters);
	return status;
}

static const struct command command = {
	.name = "record",
	.place = 30,
	.synopsis = "[OPTIONS] [-o FILE] [-- COMMAND]",
	.summary = "trace a command, a process or whole CPUs into one file",
	.description =
		"Records every instruction of COMMAND, with its threads and children, on the\n"
		"traceable CPUs, to which it is pinned. With --cpus or -a it records every\n"
		"process there: while COMMAND runs, for --duration, or until Ctrl-C.\n"
		"\n"
		"The file is a perf.data that also holds the code that ran, so it is all that\n"
		"the host needs. The exit status is that of COMMAND; 125 if cstrace failed, and\n"
		"126 or 127 if COMMAND could not be run.",
	.examples = "# One program, with no instruction missing\n"
		    "cstrace record --pause-to-drain -- ./program\n"
		    "# The same from the host, with nothing to copy\n"
		    "cstrace record --ssh root@tx2 --pause-to-drain -- ./program\n"
		    "# Everything on a Jetson TX2's four A57s, for two seconds\n"
		    "cstrace record --cpus 0,3-5 --duration 2\n"
		    "# Where a long run spends its time, from a tenth of its trace\n"
		    "cstrace record --sample 5ms/50ms -- ./program\n"
		    "# What led to a crash, however long the program runs first\n"
		    "cstrace record --snapshot -- ./program\n"
		    "# One function of a running process\n"
		    "cstrace record --pid 812 --filter parse_frame\n"
		    "# Also where it sleeps, calls the kernel and faults\n"
		    "cstrace record --events sched,syscalls,faults --call-graph fp -- ./program\n",
	.options =
		(const struct option_group[]){ { "What to trace", cpu_options, FIELD(trace) },
					       { NULL, target_options, 0 },
					       { "What to record", content_options, FIELD(trace) },
					       { NULL, code_options, 0 },
					       { "Hardware", hardware_options, FIELD(trace) },
					       { "Files", file_options, 0 },
					       { "From the host", ssh_options, 0 },
					       { 0 } },
	.operand_ends_options = true,
	.run = run,
};

REGISTER_COMMAND(command);
