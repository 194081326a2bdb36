/* A queue of open files, and the thread that empties it. */
#include "capture/code/copier.h"

#include <errno.h>

#include "capture/failure.h"
#include "capture/lock.h"
#include "common/advice.h"
#include "common/units.h"

struct job {
	struct job *next;
	int fd;
	struct mapped_file file;
	char path[];
};

struct copier {
	struct writer *writer;
	uint64_t limit;
	pthread_t thread;
	pthread_mutex_t lock;
	pthread_cond_t changed;
	struct job *first, **end;
	bool finishing;
	/* The thread's own until it has ended. */
	struct notes warnings;
	struct error *error;
};

static struct error *do_job(struct copier *copier, const struct job *job)
{
	bool whole = true;
	struct error *failure =
		embed_file(copier->writer, job->fd, &job->file, copier->limit, &whole);
	struct error *error = NULL;

	if (failure)
		error = notes_add(&copier->warnings, "the code of %s is not in the recording: %s",
				  job->path, failure->message);
	else if (!whole)
		error = notes_add(
			&copier->warnings,
			"%s is over the --embed-limit of %s, and is named by its build ID "
			"only; " ADVICE_SYMFS,
			job->path, format_size(copier->limit).text);
	error_free(failure);
	return error;
}

/* NULL when there will be no more. */
static struct job *next_job(struct copier *copier)
{
	pthread_mutex_lock(&copier->lock);
	while (!copier->first && !copier->finishing)
		pthread_cond_wait(&copier->changed, &copier->lock);

	struct job *job = copier->first;

	if (job) {
		copier->first = job->next;
		if (!copier->first)
			copier->end = &copier->first;
	}
	pthread_mutex_unlock(&copier->lock);
	return job;
}

static void *work(void *context)
{
	struct copier *copier = context;

	for (struct job *job; (job = next_job(copier));) {
		copier->error = error_first(copier->error, do_job(copier, job));
		close(job->fd);
		free(job);
	}
	return NULL;
}

struct error *copier_start(struct writer *writer, uint64_t limit, struct copier **result)
{
	AUTO_FREE struct copier *copier = malloc(sizeof *copier);

	TRY_ALLOC(copier);
	*copier = (struct copier){ .writer = writer,
				   .limit = limit,
				   .changed = PTHREAD_COND_INITIALIZER,
				   .end = &copier->first };
	lock_init(&copier->lock);
	errno = pthread_create(&copier->thread, NULL, work, copier);
	if (errno)
		return error_errno("cannot start a thread");
	*result = TAKE(copier);
	return NULL;
}

struct error *copier_add(struct copier *copier, int fd, const struct mapped_file *file)
{
	size_t path_size = strlen(file->path) + 1;
	struct job *job = malloc(sizeof *job + path_size);

	if (!job) {
		close(fd);
		return error_no_memory();
	}
	*job = (struct job){ .fd = fd, .file = *file };
	job->file.path = memcpy(job->path, file->path, path_size);
	pthread_mutex_lock(&copier->lock);
	/* A second signal would wait until the thread has woken, which a gate may prevent. */
	if (!copier->first)
		pthread_cond_signal(&copier->changed);
	*copier->end = job;
	copier->end = &job->next;
	pthread_mutex_unlock(&copier->lock);
	return NULL;
}

void copier_lend_priority(struct copier *copier, bool is_lent)
{
	lend_priority(copier->thread, is_lent);
}

struct error *copier_finish(struct copier *copier, struct notes *warnings)
{
	if (!copier)
		return NULL;
	pthread_mutex_lock(&copier->lock);
	copier->finishing = true;
	pthread_cond_signal(&copier->changed);
	pthread_mutex_unlock(&copier->lock);
	pthread_join(copier->thread, NULL);

	struct error *error = copier->error;

	array_for_each (line, &copier->warnings.lines)
		error = error_first(error, notes_add(warnings, "%s", *line));
	warnings->omitted += copier->warnings.omitted;
	notes_free(&copier->warnings);
	free(copier);
	return error;
}
