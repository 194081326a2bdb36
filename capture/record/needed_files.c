/* The files that have been mapped, and when one becomes needed. */
#include "capture/record/needed_files.h"

/* Bounds the memory when programs are made and run without end, as by a compiler's tests. */
#define MOST_FILES 32768

struct known_file {
	uint64_t generation; /* of its inode; 0 if not known */
	bool taken;
	char path[];
};

static bool traces_everyone(const struct needed_files *needed)
{
	return needed->session->plan.request.scope == SCOPE_CPUS;
}

/* `*found` is NULL for a file beyond the limit. */
static struct error *find_file(struct needed_files *needed, const struct mapped_file *file,
			       struct known_file **found)
{
	if ((*found = map_pointer(&needed->files, mapped_file_key(file))))
		return NULL;
	if (needed->files.count >= MOST_FILES)
		return notes_add(needed->warnings,
				 "over %d files were run; the code of the later ones is not in the "
				 "recording",
				 MOST_FILES);

	size_t path_size = strlen(file->path) + 1;
	AUTO_FREE struct known_file *known = calloc(1, sizeof *known + path_size);
	struct map_entry *entry = known ? map_add(&needed->files, mapped_file_key(file)) : NULL;

	TRY_ALLOC(entry);
	memcpy(known->path, file->path, path_size);
	*found = entry->pointer = TAKE(known);
	return NULL;
}

/* A recording tells files apart by their inode numbers, which file systems use again. */
static struct error *check_generation(struct needed_files *needed, struct known_file *known,
				      const struct mmap2_record *mapping)
{
	if (!known->generation)
		known->generation = mapping->inode_generation;
	if (!mapping->inode_generation || mapping->inode_generation == known->generation)
		return NULL;
	return notes_add(needed->warnings,
			 "%s took the inode of %s while recording; only the earlier file's code is "
			 "kept, and is wrong for the later",
			 mapping->path, known->path);
}

static struct error *see_mapping(struct needed_files *needed, const struct record *record,
				 bool is_needed)
{
	const struct mmap2_record *mapping = RECORD_AS(mmap2_record, record);
	struct mapped_file file;
	struct known_file *known = NULL;

	if (mapped_file_of(record, &file))
		TRY(find_file(needed, &file, &known));
	if (!known)
		return NULL;
	TRY(check_generation(needed, known, mapping));
	if (!is_needed || known->taken)
		return NULL;

	int fd = open_file_of(record, needed->session->setup.target);

	if (fd < 0)
		return warn_of_unreadable(needed->warnings, known->path);
	known->taken = true;
	return copier_add(needed->copier, fd, &file);
}

static struct error *need_process(struct needed_files *needed, int pid)
{
	struct known_process *process = map_pointer(&needed->session->processes.by_pid, pid);

	if (!process || process->is_needed)
		return NULL;
	process->is_needed = true;
	array_for_each (kept, &process->records)
		TRY(see_mapping(needed, &(*kept)->record, true));
	return NULL;
}

struct error *needed_files_see(struct needed_files *needed, const struct record *record)
{
	const struct session *session = needed->session;

	if (record_is_switch(record) && traces_everyone(needed) && session->began &&
	    cpu_list_has(&session->plan.traced, record->cpu))
		return need_process(needed, record->pid);
	if (record->header->type != PERF_RECORD_MMAP2)
		return NULL;

	const struct known_process *process =
		map_pointer(&session->processes.by_pid, RECORD_AS(mmap2_record, record)->pid);

	if (!process || (!process->is_target && !traces_everyone(needed)))
		return NULL;
	return see_mapping(needed, record, process->is_target || process->is_needed);
}

struct error *needed_files_add_running(struct needed_files *needed)
{
	if (traces_everyone(needed))
		map_for_each (running, &needed->session->processes.running)
			TRY(need_process(needed, (int)running->value));
	return NULL;
}

void needed_files_free(struct needed_files *needed)
{
	map_for_each (entry, &needed->files)
		free(entry->pointer);
	map_free(&needed->files);
}
