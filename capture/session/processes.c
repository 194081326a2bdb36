/* Following forks, execs and mappings, so that each process's own records describe it in full. */
#include "capture/session/processes.h"

#include <errno.h>
#include <signal.h>

#include "capture/sideband/proc.h"

/* The kernel does not tell of unmapping, so a compiler at run time could add records for ever. */
#define MOST_RECORDS_OF_A_PROCESS 8192

static uint32_t type_of(const struct kept_record *kept)
{
	return kept->record.header->type;
}

bool describes_a_process(const struct record *record)
{
	uint32_t type = record->header->type;

	return type == PERF_RECORD_MMAP2 || type == PERF_RECORD_COMM || type == PERF_RECORD_FORK ||
	       type == PERF_RECORD_EXIT;
}

/* The thread that a record is about. Its sample ID names the one that caused it. */
static int subject_of(const struct record *record)
{
	uint32_t type = record->header->type;

	return type == PERF_RECORD_FORK || type == PERF_RECORD_EXIT
		       ? RECORD_AS(task_record, record)->tid
		       : RECORD_AS(comm_record, record)->tid;
}

static size_t size_of(const struct kept_record *kept)
{
	return sizeof *kept + kept->record.header->size;
}

static void drop(struct processes *processes, struct kept_record *kept)
{
	held_file_release(&processes->files, kept->file);
	free(kept);
}

static uint64_t last_traced(const struct processes *processes, const struct known_process *process)
{
	uint64_t now = capture_now();

	map_for_each (running, &processes->running)
		if ((int)running->value == process->pid)
			return MIN(now, processes->span.to);
	return process->last_traced;
}

/* Takes a record that is no longer true. */
static void retire(struct processes *processes, const struct known_process *process,
		   struct kept_record *kept)
{
	kept->needed_until = last_traced(processes, process);
	if (processes->keeps_past && kept->needed_until >= processes->span.from &&
	    kept->record.time <= processes->span.to && array_push(&processes->past, kept))
		processes->past_size += size_of(kept);
	else
		drop(processes, kept);
}

static bool covers(const struct mmap2_record *outer, const struct mmap2_record *inner)
{
	return outer->start <= inner->start &&
	       inner->start + inner->size <= outer->start + outer->size;
}

static bool is_made_untrue(const struct kept_record *old, const struct record *record)
{
	int pid = RECORD_AS(comm_record, record)->pid, tid = subject_of(record);
	bool is_mapping = type_of(old) == PERF_RECORD_MMAP2;

	switch (record->header->type) {
	case PERF_RECORD_MMAP2:
		return is_mapping && covers(RECORD_AS(mmap2_record, record),
					    RECORD_AS(mmap2_record, &old->record));
	case PERF_RECORD_COMM:
		if (record->header->misc & PERF_RECORD_MISC_COMM_EXEC)
			return type_of(old) != PERF_RECORD_FORK || subject_of(&old->record) != pid;
		return type_of(old) == PERF_RECORD_COMM && subject_of(&old->record) == tid;
	default:
		/* The first thread stands for the process, until a sweep finds that gone. */
		return !is_mapping && tid != pid && subject_of(&old->record) == tid;
	}
}

static void retire_untrue(struct processes *processes, struct known_process *process,
			  const struct record *record)
{
	bool needs_room = process->records.count >= MOST_RECORDS_OF_A_PROCESS;
	size_t count = 0;

	array_for_each (each, &process->records) {
		struct kept_record *old = *each;
		struct mapped_file file;
		bool is_spare = needs_room && !mapped_file_of(&old->record, &file) &&
				(type_of(old) == PERF_RECORD_MMAP2 ||
				 subject_of(&old->record) != process->pid);

		if (is_spare || is_made_untrue(old, record)) {
			retire(processes, process, old);
			needs_room = false;
		} else {
			process->records.items[count++] = old;
		}
	}
	process->records.count = count;
}

static struct error *copy_record(struct processes *processes, const struct record *record,
				 struct kept_record **result)
{
	struct kept_record *kept = *result = malloc(sizeof *kept + record->header->size);

	TRY_ALLOC(kept);
	*kept = (struct kept_record){ .record = *record, .order = processes->arrivals++ };
	kept->record.header = memcpy(kept->bytes, record->header, record->header->size);
	if (processes->holds_files)
		kept->file = held_file_take(&processes->files, record);
	if (kept->file)
		kept->file_version = file_version(kept->file->fd);
	return NULL;
}

static struct error *find_process(struct processes *processes, int pid,
				  struct known_process **found)
{
	if ((*found = map_pointer(&processes->by_pid, pid)))
		return NULL;

	AUTO_FREE struct known_process *process = calloc(1, sizeof *process);
	struct map_entry *entry = process ? map_add(&processes->by_pid, pid) : NULL;

	TRY_ALLOC(entry);
	process->pid = pid;
	*found = entry->pointer = TAKE(process);
	return NULL;
}

struct error *processes_add_target(struct processes *processes, int pid)
{
	struct known_process *process;

	TRY(find_process(processes, pid, &process));
	process->is_target = true;
	return NULL;
}

bool processes_is_target(const struct processes *processes, int pid)
{
	const struct known_process *process = map_pointer(&processes->by_pid, pid);

	return process && process->is_target;
}

static struct error *keep(void *taker, const struct record *record)
{
	struct processes *processes = taker;
	struct known_process *process;
	struct kept_record *kept;

	/* Each of the four types begins with the process's ID. */
	TRY(find_process(processes, RECORD_AS(comm_record, record)->pid, &process));
	TRY_ALLOC(array_reserve(&process->records, process->records.count + 1));
	TRY(copy_record(processes, record, &kept));
	retire_untrue(processes, process, record);
	if ((type_of(kept) == PERF_RECORD_EXIT && subject_of(record) != process->pid) ||
	    process->records.count >= MOST_RECORDS_OF_A_PROCESS)
		retire(processes, process, kept);
	else
		process->records.items[process->records.count++] = kept;
	return NULL;
}

static void end_process(struct processes *processes, int pid)
{
	struct known_process *process = map_pointer(&processes->by_pid, pid);

	if (!process)
		return;
	array_for_each (kept, &process->records)
		retire(processes, process, *kept);
	array_free(&process->records);
	free(process);
	map_remove(&processes->by_pid, pid);
}

/* Begins a record that says the same, but is no exec. The caller ends it with record_send(). */
static struct error *pack_again(struct packer *out, const struct record *record)
{
	pack_bytes(out, record->header, record->header->size - sizeof(struct sample_id));
	TRY(packer_check(out));

	struct perf_event_header *header = (struct perf_event_header *)out->bytes;

	if (header->type == PERF_RECORD_COMM)
		header->misc &= ~PERF_RECORD_MISC_COMM_EXEC;
	if (header->type == PERF_RECORD_FORK)
		header->misc |= PERF_RECORD_MISC_FORK_EXEC;
	return NULL;
}

static struct error *inherit(struct processes *processes, const struct record *record,
			     const struct task_record *fork)
{
	AUTO_PACKER struct packer out = { 0 };

	TRY(pack_again(&out, record));
	((struct comm_record *)out.bytes)->pid = fork->pid;
	((struct comm_record *)out.bytes)->tid = fork->tid;
	return record_send(&out, fork->pid, fork->tid, fork->time,
			   &(struct capture_output){ .record = keep, .taker = processes });
}

static const struct record *name_record(const struct known_process *process, int tid)
{
	array_for_each (kept, &process->records)
		if (type_of(*kept) == PERF_RECORD_COMM && subject_of(&(*kept)->record) == tid)
			return &(*kept)->record;
	return NULL;
}

/* A child gets copies, since its parent may be forgotten long before it. */
static struct error *see_fork(struct processes *processes, const struct record *record)
{
	const struct task_record *fork = RECORD_AS(task_record, record);
	bool is_process = fork->pid != fork->parent_pid;

	if (is_process && fork->time)
		end_process(processes, fork->pid);
	TRY(keep(processes, record));

	const struct known_process *parent = map_pointer(&processes->by_pid, fork->parent_pid);

	/* Those that were there before come with their own name and mappings. */
	if (!parent || !fork->time)
		return NULL;
	if (is_process && parent->is_target && processes->follows_children)
		TRY(processes_add_target(processes, fork->pid));

	const struct record *name = name_record(parent, fork->parent_tid);

	if (name)
		TRY(inherit(processes, name, fork));
	array_for_each (kept, &parent->records)
		if (is_process && type_of(*kept) == PERF_RECORD_MMAP2)
			TRY(inherit(processes, &(*kept)->record, fork));
	return NULL;
}

static struct error *see_who_runs(struct processes *processes, const struct record *record)
{
	uint64_t time = MIN(record->time, processes->span.to);
	struct known_process *process;

	if (!cpu_list_has(&processes->traced, record->cpu))
		return NULL;
	/* Anyone may have run. */
	if (record->header->type == PERF_RECORD_LOST)
		map_for_each (entry, &processes->by_pid)
			((struct known_process *)entry->pointer)->last_traced = time;
	if (record_is_switch(record)) {
		struct map_entry *running = map_add(&processes->running, record->cpu);

		TRY_ALLOC(running);
		running->value = record_is_switch_out(record) ? 0 : MAX(record->pid, 0);
	}
	if (record->pid <= 0)
		return NULL;
	TRY(find_process(processes, record->pid, &process));
	process->last_traced = time;
	return NULL;
}

static bool is_worth_keeping(const struct processes *processes, const struct record *record)
{
	struct mapped_file file;

	if (!describes_a_process(record) || RECORD_AS(comm_record, record)->pid <= 0)
		return false;
	if (processes->keeps_past)
		return true;
	return record->header->type == PERF_RECORD_MMAP2
		       ? mapped_file_of(record, &file)
		       : subject_of(record) == RECORD_AS(comm_record, record)->pid;
}

struct error *processes_see(struct processes *processes, const struct record *record)
{
	TRY(see_who_runs(processes, record));
	if (!is_worth_keeping(processes, record))
		return NULL;
	return record->header->type == PERF_RECORD_FORK ? see_fork(processes, record)
							: keep(processes, record);
}

/*
 * By asking, and not by EXIT records: those can be lost, and threads can outlive the first. Not at
 * once, since its last records may still be in a ring.
 */
struct error *processes_sweep(struct processes *processes)
{
	AUTO_IDS struct id_list gone = { 0 };

	map_for_each (entry, &processes->by_pid) {
		struct known_process *process = entry->pointer;
		bool had_ended = process->has_ended;

		process->has_ended = kill(process->pid, 0) != 0 && errno == ESRCH;
		TRY_ALLOC(!had_ended || !process->has_ended || array_push(&gone, process->pid));
	}
	array_for_each (pid, &gone)
		end_process(processes, *pid);
	return NULL;
}

void processes_forget(struct processes *processes, uint64_t time)
{
	size_t count = 0;

	array_for_each (each, &processes->past) {
		if ((*each)->needed_until >= time) {
			processes->past.items[count++] = *each;
			continue;
		}
		processes->past_size -= size_of(*each);
		drop(processes, *each);
	}
	processes->past.count = count;
}

static int compare_arrivals(const void *left, const void *right)
{
	return COMPARE((*(struct kept_record *const *)left)->order,
		       (*(struct kept_record *const *)right)->order);
}

struct error *processes_list(const struct processes *processes, struct trace_span span,
			     struct kept_records *list)
{
	map_for_each (entry, &processes->by_pid) {
		const struct known_process *process = entry->pointer;
		bool has_run = last_traced(processes, process) >= span.from;

		array_for_each (kept, &process->records)
			if ((*kept)->record.time <= span.to &&
			    (has_run || type_of(*kept) != PERF_RECORD_MMAP2))
				TRY_ALLOC(array_push(list, *kept));
	}
	array_for_each (kept, &processes->past)
		if ((*kept)->record.time <= span.to && (*kept)->needed_until >= span.from)
			TRY_ALLOC(array_push(list, *kept));
	array_sort(list, compare_arrivals);
	return NULL;
}

struct error *processes_replay(const struct processes *processes, struct trace_span span,
			       const struct capture_output *output)
{
	AUTO_KEPT_RECORDS struct kept_records list = { 0 };
	AUTO_PACKER struct packer out = { 0 };

	TRY(processes_list(processes, span, &list));
	array_for_each (kept, &list) {
		const struct record *record = &(*kept)->record;

		if (record->time >= span.from) {
			TRY(output->record(output->taker, record));
		} else if (type_of(*kept) != PERF_RECORD_EXIT) {
			TRY(pack_again(&out, record));
			TRY(record_send(&out, RECORD_AS(comm_record, record)->pid,
					subject_of(record), 0, output));
		}
	}
	return NULL;
}

void processes_free(struct processes *processes)
{
	map_for_each (entry, &processes->by_pid) {
		struct known_process *process = entry->pointer;

		array_for_each (kept, &process->records)
			drop(processes, *kept);
		array_free(&process->records);
		free(process);
	}
	processes_forget(processes, UNKNOWN_TIME);
	array_free(&processes->past);
	map_free(&processes->by_pid);
	map_free(&processes->running);
	map_free(&processes->files);
}

const char *process_name(const struct known_process *process)
{
	const struct record *name = process ? name_record(process, process->pid) : NULL;

	return name ? RECORD_AS(comm_record, name)->name : "";
}

/* An exec maps the program first, and /proc lists it first. */
const char *process_program(const struct known_process *process)
{
	struct mapped_file file;

	for (size_t i = 0; process && i < process->records.count; i++)
		if (mapped_file_of(&process->records.items[i]->record, &file))
			return file.path;
	return "";
}
