/* Forking the writers, and learning through shared memory how they fared. */
#include "capture/daemon/writers.h"

#include <errno.h>
#include <sys/mman.h>
#include <sys/wait.h>

#include "capture/daemon/protocol.h"

#define REPORT_SIZE (16 * KIB)
#define IN_MEMORY "the dump in memory"

/* The child fills in the last two. */
struct writer_slot {
	int pid; /* or 0 */
	struct trigger trigger;
	struct sysfs_path path;
	char report[REPORT_SIZE];
};

struct writers {
	int turn_fd; /* locked by the child that is at work on the folder */
	struct writer_slot slots[2][MOST_WRITERS]; /* by `for_client` */
};

struct error *writers_open(struct writers **result)
{
	struct writers *writers = mmap(NULL, sizeof *writers, PROT_READ | PROT_WRITE,
				       MAP_SHARED | MAP_ANONYMOUS, -1, 0);

	TRY_ALLOC(writers != MAP_FAILED);
	*result = writers;
	writers->turn_fd = memfd_create("turn", MFD_CLOEXEC);
	return writers->turn_fd < 0 ? error_errno("cannot make a file in memory") : NULL;
}

static int free_slot(const struct writers *writers, bool for_client)
{
	for (int i = 0; i < MOST_WRITERS; i++)
		if (!writers->slots[for_client][i].pid)
			return i;
	return -1;
}

bool writers_have_room(const struct writers *writers, bool for_client)
{
	return free_slot(writers, for_client) >= 0;
}

/* Else the child would hold on to the hardware, the claim and the connections of other clients. */
static struct error *keep_only_files_and(int needed, const struct flight *flight)
{
	CLEANUP(map_free) struct map kept = { 0 };
	AUTO_NAMES struct sysfs_names names = { 0 };

	map_for_each (entry, &flight->session.processes.files)
		TRY_ALLOC(map_add(&kept, ((const struct held_file *)entry->pointer)->fd));
	TRY(sysfs_list("/proc", "self/fd", &names));
	array_for_each (name, &names) {
		int fd = sysfs_name_index(*name, "");

		if (fd > STDERR_FILENO && fd != needed && !map_find(&kept, fd))
			close(fd);
	}
	return NULL;
}

static void join_lines(const struct notes *notes, char *report)
{
	size_t size = 0;

	array_for_each (line, &notes->lines)
		if (size + strlen(*line) + 1 < REPORT_SIZE)
			size += sprintf(report + size, "%s%s", size ? "\n" : "", *line);
}

static struct error *write_for_client(struct dump_setup setup, int client, struct notes *notes,
				      struct writer_slot *slot)
{
	TRY(keep_only_files_and(client, setup.flight));

	AUTO_CLOSE int file = memfd_create("dump", 0), spool = memfd_create("spool", 0);

	if (file < 0 || spool < 0)
		return error_errno("cannot make a file in memory");
	setup.file = (struct named_file){ .fd = file, .name = IN_MEMORY };
	setup.spool = (struct named_file){ .fd = spool, .name = IN_MEMORY };
	setup.size_limit = UINT64_MAX;
	TRY(dump_write(&setup, notes));
	join_lines(notes, slot->report);
	reply_send(client, slot->report, file);
	return NULL;
}

static struct error *write_to_folder(const struct dump_setup *setup,
				     const struct dump_folder *folder, int turn_fd,
				     struct notes *notes, struct writer_slot *slot)
{
	TRY(keep_only_files_and(turn_fd, setup->flight));
	if (lockf(turn_fd, F_LOCK, 0) != 0)
		return error_errno("cannot wait for the dump before");
	TRY(dump_folder_add(folder, *setup, notes, &slot->path));
	join_lines(notes, slot->report);
	return NULL;
}

/* For the folder if there is one, else for the client. */
static struct error *start(struct writers *writers, const struct dump_setup *setup,
			   const struct dump_folder *folder, int client)
{
	struct writer_slot *slot = &writers->slots[!folder][free_slot(writers, !folder)];
	struct notes notes = { 0 };

	slot->trigger = *setup->trigger;
	slot->report[0] = '\0';

	int pid = fork();

	if (pid < 0)
		return error_errno("cannot start a process to write the dump");
	if (pid > 0) {
		slot->pid = pid;
		return NULL;
	}

	struct error *error =
		folder ? write_to_folder(setup, folder, writers->turn_fd, &notes, slot)
		       : write_for_client(*setup, client, &notes, slot);
	int status = error ? EXIT_FAILURE : EXIT_SUCCESS;

	if (error)
		snprintf(slot->report, sizeof slot->report, "%s", error->message);
	if (error && !folder)
		reply_send_error(client, error);
	_exit(status);
}

struct error *writers_dump_for_client(struct writers *writers, const struct dump_setup *setup,
				      int client)
{
	return start(writers, setup, NULL, client);
}

struct error *writers_dump_to_folder(struct writers *writers, const struct dump_setup *setup,
				     const struct dump_folder *folder)
{
	return start(writers, setup, folder, -1);
}

static struct error *collect(struct writer_slot *slot, bool wait, struct dump_counts *counts,
			     struct notes *notes)
{
	int status = 0;

	if (!slot->pid || TEMP_FAILURE_RETRY(waitpid(slot->pid, &status, wait ? 0 : WNOHANG)) <= 0)
		return NULL;
	slot->pid = 0;
	if (status != 0) {
		counts->failed++;
		return notes_add(notes, "%s: no dump: %s", slot->trigger.text,
				 WIFEXITED(status) ? slot->report : "its writer was killed");
	}
	counts->written++;
	if (slot->trigger.kind == TRIGGER_REQUEST)
		return NULL;
	counts->last = slot->path;
	return notes_add(notes, "%s: wrote %s, with %s", slot->trigger.text, slot->path.text,
			 slot->report);
}

struct error *writers_collect(struct writers *writers, bool wait, struct dump_counts *counts,
			      struct notes *notes)
{
	for (size_t kind = 0; kind < COUNT_OF(writers->slots); kind++)
		for (int i = 0; i < MOST_WRITERS; i++)
			TRY(collect(&writers->slots[kind][i], wait, counts, notes));
	return NULL;
}

void writers_close(struct writers *writers)
{
	if (!writers)
		return;
	close_descriptor(&writers->turn_fd);
	munmap(writers, sizeof *writers);
}
