/* Closes each input before it opens the next, and adds its account to the total. */
#include "decode/output/inputs.h"

#include <sys/stat.h>

static struct job *job_of(struct series *series)
{
	return (struct job *)((char *)series - offsetof(struct job, series));
}

static struct error *open_input(struct job *job, size_t at)
{
	job_close_input(job);
	job->series.at = at;
	return job->observer.open(job->observer.context, job->options.inputs[at]);
}

static struct error *conclude(struct job *job)
{
	struct total *total = job->total;

	job->series.is_over = true;
	job->summary = total->summary;
	job->account = &total->account;
	if (!total->pool.rebuilt)
		return NULL;
	return notes_add(
		&job->notes,
		"the inputs have more than one build of %s: builds are summed apart, except in stacks and by file, which go by name",
		total->pool.rebuilt);
}

static struct error *next_input(struct series *series)
{
	struct job *job = job_of(series);

	TRY(job_summarise(job));
	TRY(total_add(job->total, &job->summary));
	if (series->at + 1 == job->options.input_count)
		return conclude(job);
	job->summary = (struct summary){ 0 };
	job->account = NULL;
	TRY(open_input(job, series->at + 1));
	return job_start(job, job->needs);
}

static struct error *revisit_input(struct series *series, size_t at)
{
	struct job *job = job_of(series);
	const char *path = job->options.inputs[at];
	struct stat status;

	if (at == series->at)
		return NULL;
	if (strcmp(path, "-") == 0 || (stat(path, &status) == 0 && S_ISFIFO(status.st_mode)))
		return error_new("%s is a pipe, and its code is needed again: save it to a file",
				 path);
	TRY(open_input(job, at));
	job->feed = (struct feed){ .recording = job->recording, .code = job->code };
	return NULL;
}

struct error *inputs_begin(struct job *job)
{
	if (job->options.input_count < 2)
		return NULL;
	TRY_ALLOC(job->total = calloc(1, sizeof *job->total));
	job->series = (struct series){ .pool = &job->total->pool,
				       .next = next_input,
				       .revisit = revisit_input };
	return NULL;
}

struct error *inputs_blame(const struct job *job, struct error *error)
{
	if (!error || job->options.input_count < 2 || job->series.is_over)
		return error;
	const char *path = job->options.inputs[job->series.at];

	return strncmp(error->message, path, strlen(path)) == 0 &&
			       strchr(": ", error->message[strlen(path)])
		       ? error
		       : error_context(error, "%s", path);
}
