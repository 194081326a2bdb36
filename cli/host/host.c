/* Opens what a host command reads, and ends the command with its account and exit status. */
#include "cli/host/host.h"

#include <errno.h>

#define DEFAULT_INPUT "cstrace.data"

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

static void on_progress(void *context, uint64_t done_bytes, uint64_t total_bytes)
{
	struct host *host = context;

	/* A view with little to say might not write again, and so find out, for a long time. */
	if (host->streams)
		stop_if_reader_left();
	if (isatty(STDERR_FILENO) && !(host->streams && output_is_watched()))
		progress_show(&host->progress, done_bytes, total_bytes);
}

static void on_decoded(void *context)
{
	progress_end(&((struct host *)context)->progress);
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

struct error *host_open(struct host *host, char **operands)
{
	const struct host_options *options = host->options;
	const struct input_options input = {
		.buffer = options->buffer,
		.protocol = options->protocol,
		.framing = options->framing,
		.registers = options->registers.items,
		.register_count = options->registers.count,
	};
	const struct code_options code = {
		.symfs = options->symfs,
		.vmlinux = options->vmlinux,
		.images = options->images.items,
		.image_count = options->images.count,
	};
	struct job *job = &host->job;
	const char *path;

	job->options = options->job;
	job->observer = (struct job_observer){ on_progress, on_decoded, conclude, host };
	job->out = stdout;
	TRY(choose_input(operands, &path));
	TRY(recording_open(path, &input, &job->recording));
	print_notes(&job->recording->notes);
	TRY(code_open(job->recording, &code, &job->code));
	return host_options_filter(options, job->recording, &job->options.filter);
}

int host_finish(struct host *host, struct error *error)
{
	const struct account *account = host->job.summary.account;
	bool has_gaps = account && account->instructions && account->gaps;
	int status = host->options->strict && has_gaps ? STATUS_GAPS : STATUS_DONE;

	progress_end(&host->progress);
	error = print_ending(host, error);
	/* With SIGPIPE ignored this is how a reader leaves. It wants no more, and no complaint. */
	if (error && error->number == EPIPE) {
		error_free(error);
		status = STATUS_FAILED;
	} else if (error) {
		status = report_error(error);
	}
	job_close(&host->job);
	host_options_free(host->options);
	return status;
}
