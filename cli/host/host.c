/* Opens what a host command reads, and ends the command with its account and exit status. */
#include "cli/host/host.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <sys/stat.h>
#include <time.h>

#include "cli/host/heap.h"
#include "common/units.h"
#include "decode/output/inputs.h"

#define DEFAULT_INPUT "cstrace.data"
#define QUIET_TIME (300 * NS_PER_MS) /* a quick decode shows nothing */
#define REDRAW_TIME (100 * NS_PER_MS)
#define ERASE_LINE "\r\033[K"

static struct error *choose_input(char **operands, const char **path)
{
	*path = operands[0] ? operands[0] : DEFAULT_INPUT;
	if (operands[0] && operands[1])
		return error_usage("one input at a time: '%s' follows '%s'", operands[1], *path);
	if (!operands[0] && access(*path, F_OK) != 0 && errno == ENOENT)
		return error_hint(error_new("no input was named, and there is no %s here", *path),
				  "name a perf.data file, a snapshot folder or a bare dump");
	return NULL;
}

static void print_notes(const struct notes *notes)
{
	struct notes copy = { .omitted = notes->omitted };

	/* report_notes() empties its list, and the recording keeps its own for JSON. */
	array_for_each (line, &notes->lines)
		error_free(notes_add(&copy, "%s", *line));
	report_notes(&copy);
}

static uint64_t now(void)
{
	struct timespec time;

	clock_gettime(CLOCK_MONOTONIC, &time);
	return time.tv_sec * NS_PER_SECOND + time.tv_nsec;
}

/* Whether standard output may be appearing on the terminal, directly or through a pager. */
static bool output_is_watched(void)
{
	struct stat status;

	return isatty(STDOUT_FILENO) ||
	       (fstat(STDOUT_FILENO, &status) == 0 && S_ISFIFO(status.st_mode));
}

static void on_progress(void *context, uint64_t done_bytes, uint64_t total_bytes)
{
	struct host *host = context;
	struct pollfd output = { .fd = STDOUT_FILENO };
	uint64_t time = now();

	/* A view with little to say might not write again, and find its reader gone, for a long
	 * time. */
	if (host->streams && poll(&output, 1, 0) == 1 && output.revents & POLLERR) {
		signal(SIGPIPE, SIG_DFL);
		raise(SIGPIPE);
	}
	host->began = host->began ?: time;
	if (!total_bytes || time - host->began < QUIET_TIME || time - host->drawn < REDRAW_TIME ||
	    !isatty(STDERR_FILENO) || (host->streams && output_is_watched()))
		return;
	host->drawn = time;
	fprintf(stderr, ERASE_LINE "decoding: %.0f%% of %s",
		100.0 * (double)done_bytes / (double)total_bytes, format_size(total_bytes).text);
}

static void end_progress(void *context)
{
	struct host *host = context;

	if (host->drawn)
		fputs(ERASE_LINE, stderr);
	host->began = host->drawn = 0;
}

/* Ends standard output, and prints the account or, without one, the notes. Returns `error`, or its
 * own. */
static struct error *print_ending(struct host *host, struct error *error)
{
	struct job *job = &host->job;

	if (host->ends_with_account && job->options.json && job->summary.account)
		summary_json(&job->summary, &(struct json){ .out = stdout }, NULL);
	if (error)
		fflush(stdout);
	else
		error = finish_output();
	if (error && error->number == EPIPE)
		return error;
	if (job->summary.account) {
		print_notes(&job->summary.account->notes);
		summary_print(&job->summary, stderr);
		return error;
	}
	if (job->code)
		error_free(code_take_notes(job->code, &job->notes));
	report_notes(&job->notes);
	return error;
}

static struct error *conclude(void *host)
{
	return print_ending(host, NULL);
}

static struct error *open_input(void *context, const char *path)
{
	struct host *host = context;
	const struct host_options *options = host->options;
	const struct input_options input = {
		.buffer = options->buffer,
		.protocol = options->protocol,
		.framing = options->framing,
		.registers = options->registers.items,
		.register_count = options->registers.count,
		.images = options->images.items,
		.image_count = options->images.count,
	};
	const struct code_options code = {
		.symfs = options->symfs,
		.vmlinux = options->vmlinux,
		.images = options->images.items,
		.image_count = options->images.count,
		.debuginfod = options->debuginfod,
	};
	struct job *job = &host->job;

	TRY(recording_open(path, &input, &job->recording));
	/* Those of several inputs come with the account, under their names. */
	if (!job->options.input_count)
		print_notes(&job->recording->notes);
	TRY(code_open(job->recording, &code, &job->code));
	return host_options_filter(options, job->recording, &job->options.filter);
}

static struct job *prepare_job(struct host *host)
{
	struct job *job = &host->job;

	prepare_heap();
	job->options = host->options->job;
	job->observer =
		(struct job_observer){ on_progress, end_progress, conclude, open_input, host };
	job->out = stdout;
	return job;
}

struct error *host_open(struct host *host, char **operands)
{
	struct job *job = prepare_job(host);
	const char *path;

	TRY(choose_input(operands, &path));
	TRY_ALLOC(job->options.input_words = host_options_input_words(host->options, path));
	return open_input(host, path);
}

struct error *host_open_several(struct host *host, char **operands)
{
	size_t count = 0, pipes = 0;

	if (!are_several(operands))
		return host_open(host, operands);
	if (host->options->job.call.function)
		return error_usage("--call names a call in one input, and several are named");
	/* A name that is mistyped should not wait for all the inputs before it. */
	for (; operands[count]; count++) {
		if (strcmp(operands[count], "-") != 0 && access(operands[count], R_OK) != 0)
			return error_errno("cannot open %s", operands[count]);
		if (strcmp(operands[count], "-") == 0 && pipes++)
			return error_usage("standard input can be read only once");
	}
	struct job *job = prepare_job(host);

	job->options.inputs = operands;
	job->options.input_count = count;
	return inputs_blame(job, open_input(host, operands[0]));
}

struct error *check_not_the_input(const char *input, const char *output)
{
	struct stat from, to;

	if (stat(input, &from) == 0 && stat(output, &to) == 0 && from.st_dev == to.st_dev &&
	    from.st_ino == to.st_ino)
		return error_usage("%s is the input: give -o another name", output);
	return NULL;
}

int host_finish(struct host *host, struct error *error)
{
	const struct account *account = host->job.summary.account;
	bool has_gaps = account && account->instructions && account->gaps;
	int status = host->options->strict && has_gaps ? STATUS_GAPS : STATUS_DONE;

	end_progress(host);
	error = print_ending(host, error);
	/* With SIGPIPE ignored this is how a reader leaves. It wants no more, and no complaint. */
	if (error && error->number == EPIPE) {
		error_free(error);
		status = STATUS_FAILED;
	} else if (error) {
		status = report_error(error);
	}
	free((char *)host->job.options.input_words);
	job_close(&host->job);
	host_options_free(host->options);
	return status;
}
