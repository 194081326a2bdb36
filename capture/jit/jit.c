/* Keeps each thread's breakpoints in step with the files that its process has loaded. */
#include "capture/jit/jit.h"

#include <errno.h>
#include <sys/mman.h>

#include "capture/code/mapped_file.h"
#include "capture/failure.h"
#include "capture/jit/breakpoints.h"
#include "capture/jit/flushers.h"
#include "capture/jit/names.h"
#include "capture/sideband/proc.h"
#include "common/advice.h"
#include "common/units.h"

struct process {
	int pid, threads;
	int jitdump;               /* a descriptor, or -1 */
	ARRAY(uint64_t) addresses; /* of its breakpoints */
	uint64_t loader;           /* one of those, or 0 */
	struct copies copies;
};

struct watched_thread {
	int tid;
	struct process *process;
	struct breakpoints breakpoints;
	size_t tried; /* of the process's addresses */
};

struct jit {
	struct jit_setup setup;
	struct copy_store code, names;
	struct map threads, processes, files;
	bool has_ended;
	union record_buffer buffer;
};

static struct error *arm(struct jit *jit, struct watched_thread *thread)
{
	while (!jit->has_ended && thread->tried < thread->process->addresses.count) {
		uint64_t address = thread->process->addresses.items[thread->tried++];
		struct error *failure = error_unless(
			breakpoints_add(&thread->breakpoints, thread->tid, address), ESRCH);

		if (!failure)
			continue;

		struct error *error = notes_add(
			jit->setup.warnings,
			"some generated code may be missing or out of date, for want of a hardware breakpoint: %s",
			strerror(failure->number));

		error_free(failure);
		TRY(error);
	}
	return NULL;
}

static struct error *flushers_of(struct jit *jit, const struct record *record,
				 const struct mapped_file *file, const struct flushers **result)
{
	struct map_entry *entry = map_add(&jit->files, mapped_file_key(file));

	TRY_ALLOC(entry);
	if ((*result = entry->pointer))
		return NULL;
	TRY_ALLOC(*result = entry->pointer = calloc(1, sizeof **result));

	AUTO_CLOSE int fd = open_file_of(record, 0);

	return fd < 0 ? NULL : flushers_find(fd, file->path, jit->setup.warnings, entry->pointer);
}

/* `*address` stays as it is unless the mapping holds that offset. */
static struct error *add_address(struct process *process, const struct mmap2_record *mapping,
				 uint64_t offset, uint64_t *address)
{
	if (!offset || offset - mapping->offset >= mapping->size)
		return NULL;
	*address = mapping->start + (offset - mapping->offset);
	array_for_each (known, &process->addresses)
		if (*known == *address)
			return NULL;
	TRY_ALLOC(array_push(&process->addresses, *address));
	return NULL;
}

static struct error *add_flushers(struct jit *jit, struct process *process,
				  const struct record *record, const struct mapped_file *file)
{
	const struct mmap2_record *mapping = RECORD_AS(mmap2_record, record);
	const struct flushers *flushers;
	uint64_t address;

	TRY(flushers_of(jit, record, file, &flushers));
	TRY(add_address(process, mapping, flushers->loader_offset, &process->loader));
	array_for_each (offset, &flushers->offsets)
		TRY(add_address(process, mapping, *offset, &address));
	return NULL;
}

/*
 * The kernel flushes a page when it first becomes executable, so a program need not. One that is
 * writable too has nothing in it yet, unless it was there before we came.
 */
static struct error *see_mapping(struct jit *jit, const struct record *record, bool is_listed)
{
	const struct mmap2_record *mapping = RECORD_AS(mmap2_record, record);
	struct process *process = map_pointer(&jit->processes, mapping->pid);
	struct mapped_file file;

	if (!process || !(mapping->protection & PROT_EXEC) || mapping->path[0] == '[')
		return NULL;
	if (!mapped_file_of(record, &file))
		return mapping->protection & PROT_WRITE && !(is_listed && !process->threads)
			       ? NULL
			       : copies_take_mapped(&jit->code, &process->copies,
						    (struct copy_order){ process->pid, process->pid,
									 mapping->start,
									 mapping->size });
	if (!is_jitdump(file.path))
		return is_listed ? add_flushers(jit, process, record, &file) : NULL;
	if (process->jitdump < 0)
		process->jitdump = open_file_of(record, 0);
	return NULL;
}

static struct error *take_listed(void *jit, const struct record *record)
{
	return record->header->type == PERF_RECORD_MMAP2 ? see_mapping(jit, record, true) : NULL;
}

static struct error *survey(struct jit *jit, struct process *process)
{
	const struct capture_output output = { take_listed, .taker = jit };

	TRY(proc_scan_process(&(struct proc_scan){ .output = &output, .time = capture_now() },
			      process->pid, false));
	map_for_each (entry, &jit->threads)
		if (((struct watched_thread *)entry->pointer)->process == process)
			TRY(arm(jit, entry->pointer));
	return NULL;
}

/* A child of fork has its parent's files, and the code that was stored for that. */
static struct error *add_process(struct jit *jit, int pid, struct process **result)
{
	AUTO_FREE struct process *process = calloc(1, sizeof *process);
	struct map_entry *entry = process ? map_add(&jit->processes, pid) : NULL;

	TRY_ALLOC(entry);
	*process = (struct process){ pid, .jitdump = -1 };
	*result = entry->pointer = TAKE(process);
	return survey(jit, *result);
}

static struct error *add_thread(struct jit *jit, int tid)
{
	int pid = proc_process_of(tid);
	struct process *process = map_pointer(&jit->processes, pid);

	if (pid == UNKNOWN_ID)
		return NULL;
	if (!process)
		TRY(add_process(jit, pid, &process));

	AUTO_FREE struct watched_thread *thread = calloc(1, sizeof *thread);
	struct map_entry *entry = thread ? map_add(&jit->threads, tid) : NULL;

	TRY_ALLOC(entry);
	*thread = (struct watched_thread){ tid, .process = process };
	process->threads++;
	return arm(jit, entry->pointer = TAKE(thread));
}

static struct error *remove_process(struct jit *jit, struct process *process)
{
	struct error *error = process->copies.count
				      ? names_store(&jit->names, process->pid, process->jitdump)
				      : NULL;

	map_remove(&jit->processes, process->pid);
	close_descriptor(&process->jitdump);
	array_free(&process->addresses);
	copies_free(&process->copies);
	free(process);
	return error;
}

static struct error *remove_thread(void *context, int tid)
{
	struct jit *jit = context;
	AUTO_FREE struct watched_thread *thread = map_pointer(&jit->threads, tid);

	if (!thread)
		return NULL;
	map_remove(&jit->threads, tid);
	breakpoints_close(&thread->breakpoints);
	return --thread->process->threads ? NULL : remove_process(jit, thread->process);
}

/* With UNKNOWN_ID, those of every process. */
static struct error *remove_threads(struct jit *jit, int pid)
{
	AUTO_IDS struct id_list tids = { 0 };
	struct error *error = NULL;

	map_for_each (entry, &jit->threads)
		if (pid == UNKNOWN_ID ||
		    ((struct watched_thread *)entry->pointer)->process->pid == pid)
			TRY_ALLOC(array_push(&tids, (int)entry->key));
	array_for_each (tid, &tids)
		error = error_first(error, remove_thread(jit, *tid));
	return error;
}

static struct error *give_up_if_full(struct jit *jit)
{
	if (!jit->code.is_full || jit->has_ended)
		return NULL;
	jit->has_ended = true;
	map_for_each (entry, &jit->processes)
		TRY(copies_end(&jit->code, (int)entry->key));
	map_for_each (entry, &jit->threads)
		breakpoints_close(&((struct watched_thread *)entry->pointer)->breakpoints);
	return notes_add(
		jit->setup.warnings,
		"the program generated over %s of code, and what it ran of it from then on is missing; " ADVICE_MORE_CODE,
		format_size(jit->setup.limit).text);
}

static struct error *take_hits(struct jit *jit, struct watched_thread *thread)
{
	struct process *process = thread->process;
	struct hit hit;

	while (breakpoints_take_hit(&thread->breakpoints, &jit->buffer, &hit)) {
		struct copy_order order = { process->pid, thread->tid, hit.arguments[0],
					    flush_size(hit.arguments[0], hit.arguments[1]) };

		TRY(hit.address == process->loader
			    ? survey(jit, process)
			    : copies_take_flushed(&jit->code, &process->copies, order));
	}
	return give_up_if_full(jit);
}

static struct error *see_stop(void *context, struct tracer_stop *stop)
{
	struct jit *jit = context;

	if (stop->is_exec)
		TRY(remove_threads(jit, stop->tid));

	struct watched_thread *thread = map_pointer(&jit->threads, stop->tid);

	breakpoints_see_stop(thread ? &thread->breakpoints : &(struct breakpoints){ 0 }, stop);
	if (jit->has_ended)
		return NULL;
	return thread ? take_hits(jit, thread) : add_thread(jit, stop->tid);
}

struct error *jit_open(const struct jit_setup *setup, struct jit **result)
{
	struct jit *jit = *result = calloc(1, sizeof *jit);

	TRY_ALLOC(jit);
	jit->setup = *setup;
	jit->code = jit->names = (struct copy_store){ setup->spool, .room = setup->limit };
	setup->tracer->watcher = (struct tracer_watcher){ see_stop, remove_thread, jit };
	map_for_each (thread, &setup->tracer->threads)
		TRY(add_thread(jit, (int)thread->key));
	return give_up_if_full(jit);
}

struct error *jit_see(struct jit *jit, const struct record *record)
{
	if (!jit || jit->has_ended || record->header->type != PERF_RECORD_MMAP2)
		return NULL;
	TRY(see_mapping(jit, record, false));
	return give_up_if_full(jit);
}

struct error *jit_end(struct jit *jit)
{
	if (!jit)
		return NULL;
	jit->has_ended = true;
	return remove_threads(jit, UNKNOWN_ID);
}

void jit_close(struct jit *jit)
{
	if (!jit)
		return;
	map_for_each (entry, &jit->files) {
		struct flushers *flushers = entry->pointer;

		if (flushers)
			array_free(&flushers->offsets);
		free(flushers);
	}
	map_free(&jit->files);
	map_free(&jit->threads);
	map_free(&jit->processes);
	free(jit);
}
