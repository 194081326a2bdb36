/* The tables and parsers of the options that the host commands share. */
#include "cli/host/host_options.h"

#include <limits.h>
#include <sys/ioctl.h>

#include "common/text.h"
#include "common/units.h"
#include "decode/output/format.h"

#define MAX_JOBS 256
#define DEFAULT_WIDTH 100
#define MAX_WIDTH 100000
#define ROWS_ON_A_TERMINAL 40
#define FIELD(name) offsetof(struct host_options, name)

static struct error *parse_id(const char *text, void *field)
{
	uint64_t number;

	TRY(parse_number(text, INT_MAX, &number));
	*(struct chosen_id *)field = (struct chosen_id){ true, (int)number };
	return NULL;
}

static struct error *parse_jobs(const char *text, void *field)
{
	uint64_t number;

	TRY(parse_number(text, MAX_JOBS, &number));
	*(int *)field = (int)number;
	return number ? NULL : error_usage("at least one job is needed");
}

static struct error *parse_bound(const char *text, struct time_bound *bound)
{
	text = skip_blanks(text);
	*bound = (struct time_bound){ .given = *text, .relative = *text == '+' };
	return bound->given ? parse_duration(text + bound->relative, &bound->time) : NULL;
}

static struct error *parse_window(const char *text, void *field)
{
	struct time_window *window = field;
	const char *comma = strchr(text, ',');

	if (!comma || comma != strrchr(text, ',') || is_typed_word(text, ","))
		return error_usage(
			"'%s' is not START,END, such as 12.5,12.75 or +2ms,+3ms or 12.5,", text);
	AUTO_FREE char *start = strndup(text, comma - text);

	TRY_ALLOC(start);
	TRY(parse_bound(start, &window->start));
	return parse_bound(comma + 1, &window->end);
}

/* Of START,END, as other commands take it, the start. */
static struct error *parse_start(const char *text, void *field)
{
	struct time_window *window = field;

	if (strchr(text, ','))
		return parse_window(text, field);
	TRY(parse_bound(text, &window->start));
	return window->start.given ? NULL : error_usage("a time is needed, such as 12.5 or +2ms");
}

/* A C++ name has colons of its own. */
static struct error *parse_call(const char *text, void *field)
{
	struct call_choice *call = field;
	const char *name = text + strspn(text, " "), *colon = strrchr(name, ':');

	if (!colon || colon == name || colon[-1] == ':')
		return error_usage("'%s' is not NAME:N, such as handle_request:138", text);
	TRY(parse_number(colon + 1 + strspn(colon + 1, " "), UINT64_MAX, &call->number));
	if (!call->number)
		return error_usage("calls are numbered from 1");
	while (colon[-1] == ' ')
		colon--;
	free((char *)call->function);
	TRY_ALLOC(call->function = strndup(name, colon - name));
	return NULL;
}

const struct option_spec general_options[] = {
	{ "json", 0, OPTION_FLAG, FIELD(job.json), NULL, "write JSON", NULL },
	{ "strict", 0, OPTION_FLAG, FIELD(strict), NULL,
	  "exit with status 3 if a gap lost instructions", NULL },
	{ "jobs", 'j', OPTION_CUSTOM, FIELD(job.jobs), "N",
	  "decode on N threads (default: one for each CPU)", parse_jobs },
	{ "engine", 0, OPTION_CHOICE, FIELD(job.engine), "auto|opencsd",
	  "opencsd turns the fast path off; the result is the same", NULL },
	{ 0 },
};

const struct option_spec code_options[] = {
	{ "symfs", 0, OPTION_STRING, FIELD(symfs), "DIR",
	  "look for binaries under DIR, by recorded path and then by build ID", NULL },
	{ "image", 0, OPTION_STRINGS, FIELD(images), "FILE[@ADDRESS]",
	  "use this ELF file or memory dump, loaded at ADDRESS; may be repeated", NULL },
	{ "vmlinux", 0, OPTION_STRING, FIELD(vmlinux), "FILE", "the kernel's ELF file", NULL },
	{ "debuginfod", 0, OPTION_FLAG, FIELD(debuginfod), NULL,
	  "fetch missing binaries and debug files from the servers in DEBUGINFOD_URLS", NULL },
	{ 0 },
};

const struct option_spec filter_options[] = {
	{ "pid", 0, OPTION_CUSTOM, FIELD(pid), "PID", "only this process", parse_id },
	{ "tid", 0, OPTION_CUSTOM, FIELD(tid), "TID", "only this thread", parse_id },
	{ "all-processes", 0, OPTION_FLAG, FIELD(job.filter.all_processes), NULL,
	  "also the other processes in a recording of one", NULL },
	{ "cpus", 0, OPTION_CPUS, FIELD(job.filter.cpus), "LIST", "only these CPUs, such as 0,3-5",
	  NULL },
	{ "time", 0, OPTION_CUSTOM, FIELD(window), "START,END",
	  "only this time, in seconds as decode shows them; +2ms counts from the start of the "
	  "recording; either may be left out",
	  parse_window },
	{ "call", 0, OPTION_CUSTOM, FIELD(job.call), "NAME:N",
	  "only the Nth call of this function, from 1 in order of entry, with its callees",
	  parse_call },
	{ 0 },
};

const struct option_spec start_options[] = {
	{ "pid", 0, OPTION_CUSTOM, FIELD(pid), "PID",
	  "in this process (default: the one that crashed, or ran last)", parse_id },
	{ "tid", 0, OPTION_CUSTOM, FIELD(tid), "TID", "in this thread", parse_id },
	{ "time", 0, OPTION_CUSTOM, FIELD(window), "TIME",
	  "at this time, in seconds as decode shows them; +2ms counts from the start of the recording",
	  parse_start },
	{ "call", 0, OPTION_CUSTOM, FIELD(job.call), "NAME:N",
	  "at the entry of the Nth call of this function", parse_call },
	{ 0 },
};

const struct option_spec input_options[] = {
	{ "buffer", 0, OPTION_STRING, FIELD(buffer), "NAME",
	  "only this buffer of a snapshot (default: all)", NULL },
	{ "protocol", 0, OPTION_STRING, FIELD(protocol), "NAME",
	  "of a dump: etm4 (the default), ete, etm3, ptm, stm or itm", NULL },
	{ "framing", 0, OPTION_STRING, FIELD(framing), "NAME",
	  "of a dump: memory, tpiu, dstream or none (default: detect it)", NULL },
	{ "register", 0, OPTION_STRINGS, FIELD(registers), "NAME=VALUE",
	  "a register of a dump's trace unit, such as TRCCONFIGR=0x8c1 (default: a Cortex-A57's); "
	  "may be repeated",
	  NULL },
	{ 0 },
};

const struct option_spec stack_options[] = {
	{ "switch-on", 0, OPTION_STRING, FIELD(job.switch_on), "NAME",
	  "only from where a thread meets this function, FUNCTION%return or event", NULL },
	{ "switch-off", 0, OPTION_STRING, FIELD(job.switch_off), "NAME",
	  "and up to where it meets this one; the same function in both ends at its return", NULL },
	{ "min-duration", 0, OPTION_DURATION, FIELD(job.min_duration), "TIME",
	  "only the calls and events that last as long, such as 50us", NULL },
	{ "no-inline", 0, OPTION_FLAG, FIELD(job.no_inline), NULL,
	  "no frames for inlined functions", NULL },
	{ 0 },
};

static uint64_t bound_time(struct time_bound bound, const struct recording *recording)
{
	uint64_t base = bound.relative && recording->has_times ? recording->start : 0;

	return base + MIN(bound.time, UNKNOWN_TIME - base);
}

struct error *host_options_filter(const struct host_options *options,
				  const struct recording *recording, struct flow_filter *filter)
{
	*filter = (struct flow_filter){
		.by_pid = options->pid.given,
		.pid = options->pid.id,
		.by_tid = options->tid.given,
		.tid = options->tid.id,
		.all_processes = options->job.filter.all_processes,
		.cpus = options->job.filter.cpus,
		.start_time = bound_time(options->window.start, recording),
		.end_time = bound_time(options->window.end, recording),
	};
	if (options->window.end.given && filter->end_time <= filter->start_time)
		return error_usage("--time: the end must come after the start");
	return NULL;
}

void host_options_set_weight(struct host_options *options, int weight)
{
	options->job.has_weight = weight != UNSET;
	options->job.weight = MAX(weight, 0);
}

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

void host_options_fit_table(struct host_options *options, int limit)
{
	options->job.width = output_width();
	options->job.limit = limit != UNSET                                ? limit
			     : isatty(STDOUT_FILENO) && !options->job.json ? ROWS_ON_A_TERMINAL
									   : 0;
}

static void print_option(FILE *out, const char *name, const char *value)
{
	if (value) {
		fprintf(out, " --%s ", name);
		print_shell_word(out, value);
	}
}

static void print_given(FILE *out, const struct host_options *options,
			const struct option_spec *specs)
{
	for (const struct option_spec *spec = specs; spec->name; spec++) {
		const void *field = (const char *)options + spec->offset;

		if (spec->type == OPTION_STRING)
			print_option(out, spec->name, *(const char *const *)field);
		else if (spec->type == OPTION_FLAG && *(const bool *)field)
			fprintf(out, " --%s", spec->name);
		else if (spec->type == OPTION_STRINGS)
			array_for_each (value, (const struct string_list *)field)
				print_option(out, spec->name, *value);
	}
}

char *host_options_input_words(const struct host_options *options, const char *input)
{
	char *words = NULL;
	size_t size;
	FILE *out = open_memstream(&words, &size);

	if (!out)
		return NULL;
	fputs(input[0] == '-' && input[1] ? "./" : "", out);
	print_shell_word(out, input);
	print_given(out, options, code_options);
	print_given(out, options, input_options);
	if (fclose(out) != 0)
		free(TAKE(words));
	return words;
}

void host_options_free(struct host_options *options)
{
	free((char *)TAKE(options->job.call.function));
	array_free(&options->collapsed);
	array_free(&options->images);
	array_free(&options->registers);
}
