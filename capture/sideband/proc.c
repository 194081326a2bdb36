/* Reading /proc. A process that ends or refuses us while it is read is simply left out. */
#include "capture/sideband/proc.h"

#include <dirent.h>
#include <fcntl.h>
#include <inttypes.h>
#include <sys/mman.h>

#include "capture/sideband/records.h"
#include "capture/topology/sysfs.h"

#define KERNEL_NAME_SIZE 16 /* of a thread's name in a COMM record, with its NUL */
#define ANONYMOUS_PATH "//anon"

void id_list_free(struct id_list *ids)
{
	array_free(ids);
}

static struct error *list_ids(const char *path, struct id_list *ids)
{
	DIR *folder = opendir(path);
	bool room = true;

	if (!folder)
		return NULL;
	for (struct dirent *entry; room && (entry = readdir(folder));) {
		int id = (int)strtol(entry->d_name, NULL, 10);

		room = id <= 0 || array_push(ids, id);
	}
	closedir(folder);
	return room ? NULL : error_no_memory();
}

bool proc_read_status(int tid, struct task_status *status)
{
	AUTO_CLOSE int fd =
		open(sysfs_path("/proc", "%d/task/%d/stat", tid, tid).text, O_RDONLY | O_CLOEXEC);
	char line[512] = "";

	if (fd < 0 || read(fd, line, sizeof line - 1) <= 0)
		return false;

	/* The name is in brackets, and may hold brackets and line breaks itself. */
	const char *open = strchr(line, '('), *close = strrchr(line, ')');

	if (!open || !close || close < open)
		return false;
	snprintf(status->name, sizeof status->name, "%.*s", (int)(close - open - 1), open + 1);
	return sscanf(close,
		      ") %c %d %*s %*s %*s %*s %*s %*s %*s %*s %*s %*s %*s %*s %*s %*s %*s %d",
		      &status->state, &status->parent, &status->threads) == 3;
}

int proc_process_of(int tid)
{
	AUTO_FCLOSE FILE *status = fopen(sysfs_path("/proc", "%d/status", tid).text, "re");
	char line[256];
	int pid;

	while (status && fgets(line, sizeof line, status))
		if (sscanf(line, "Tgid: %d", &pid) == 1)
			return pid;
	return UNKNOWN_ID;
}

bool proc_is_alive(int pid)
{
	struct task_status status;

	return proc_read_status(pid, &status) && (status.state != 'Z' || status.threads > 1);
}

struct error *proc_list_threads(int pid, struct id_list *tids)
{
	return list_ids(sysfs_path("/proc", "%d/task", pid).text, tids);
}

struct error *proc_list_family(int pid, struct id_list *pids)
{
	AUTO_IDS struct id_list all = { 0 }, parents = { 0 };
	size_t first = pids->count;

	TRY(list_ids("/proc", &all));
	array_for_each (process, &all) {
		struct task_status status;
		bool counts = *process != getpid() && *process != pid &&
			      proc_read_status(*process, &status);

		TRY_ALLOC(array_push(&parents, counts ? status.parent : UNKNOWN_ID));
	}
	TRY_ALLOC(array_push(pids, pid));
	for (size_t next = first; next < pids->count; next++)
		for (size_t i = 0; i < parents.count; i++)
			if (parents.items[i] == pids->items[next])
				TRY_ALLOC(array_push(pids, all.items[i]));
	return NULL;
}

struct error *proc_list_family_threads(int pid, struct id_list *tids)
{
	AUTO_IDS struct id_list family = { 0 };

	TRY(proc_list_family(pid, &family));
	array_for_each (member, &family)
		TRY(proc_list_threads(*member, tids));
	return NULL;
}

static struct error *send_thread(const struct proc_scan *scan, int pid, int tid, bool at_exec)
{
	AUTO_PACKER struct packer out = { 0 };
	struct task_status status;

	if (!proc_read_status(tid, &status))
		return NULL;

	/* Later, a FORK record would say that the thread has just begun. */
	if (scan->time == 0) {
		int parent = tid == pid ? status.parent : pid;

		/* The flag tells perf not to copy the parent's mappings. */
		record_begin(&out, PERF_RECORD_FORK, PERF_RECORD_MISC_FORK_EXEC);
		pack_u32(&out, pid);
		pack_u32(&out, parent);
		pack_u32(&out, tid);
		pack_u32(&out, parent);
		pack_u64(&out, scan->time);
		TRY(record_send(&out, pid, tid, scan->time, scan->output));
	}
	status.name[KERNEL_NAME_SIZE - 1] = '\0';
	record_begin(&out, PERF_RECORD_COMM, at_exec ? PERF_RECORD_MISC_COMM_EXEC : 0);
	pack_u32(&out, pid);
	pack_u32(&out, tid);
	pack_string(&out, status.name);
	return record_send(&out, pid, tid, scan->time, scan->output);
}

static struct error *send_mapping(const struct proc_scan *scan, int pid, char *line,
				  struct packer *out)
{
	struct mmap2_record mapping = { .pid = pid, .tid = pid };
	uint64_t end;
	char rights[5];
	int path = 0;

	if (sscanf(line, "%" SCNx64 "-%" SCNx64 " %4s %" SCNx64 " %x:%x %" SCNu64 " %n",
		   &mapping.start, &end, rights, &mapping.offset, &mapping.major, &mapping.minor,
		   &mapping.inode, &path) != 7)
		return NULL;

	bool executable = rights[2] == 'x';

	if (!executable && !scan->data_mappings)
		return NULL;
	line[path + MIN(strcspn(line + path, "\n"), PATH_MAX - 1)] = '\0';
	mapping.header.type = PERF_RECORD_MMAP2;
	mapping.header.misc = PERF_RECORD_MISC_USER | (executable ? 0 : PERF_RECORD_MISC_MMAP_DATA);
	mapping.size = end - mapping.start;
	mapping.protection = (rights[0] == 'r' ? PROT_READ : 0) |
			     (rights[1] == 'w' ? PROT_WRITE : 0) | (executable ? PROT_EXEC : 0);
	mapping.flags = rights[3] == 's' ? MAP_SHARED : MAP_PRIVATE;
	pack_bytes(out, &mapping, sizeof mapping);
	pack_string(out, line[path] ? line + path : ANONYMOUS_PATH);
	return record_send(out, pid, pid, scan->time, scan->output);
}

/* `found` stays false for a kernel thread, and for a first thread that has ended. */
static struct error *send_mappings(const struct proc_scan *scan, int pid, int tid, bool *found)
{
	AUTO_FCLOSE FILE *maps = fopen(sysfs_path("/proc", "%d/maps", tid).text, "re");
	AUTO_PACKER struct packer out = { 0 };
	AUTO_FREE char *line = NULL;
	size_t capacity = 0;

	while (maps && getline(&line, &capacity, maps) > 0) {
		TRY(send_mapping(scan, pid, line, &out));
		*found = true;
	}
	return NULL;
}

struct error *proc_scan_process(const struct proc_scan *whole, int pid, bool at_exec)
{
	AUTO_IDS struct id_list tids = { 0 };
	struct proc_scan own = *whole, *scan = &own;
	bool found = false;

	TRY(proc_list_threads(pid, &tids));
	/* Since the scan began, the process may have been made, or have replaced its program. */
	if (own.time && !at_exec)
		own.time = capture_now();
	array_for_each (tid, &tids)
		TRY(send_thread(scan, pid, *tid, at_exec && *tid == pid));
	for (size_t i = 0; i < tids.count && !found; i++)
		TRY(send_mappings(scan, pid, tids.items[i], &found));
	return NULL;
}

struct error *proc_scan_all(const struct proc_scan *scan)
{
	AUTO_IDS struct id_list pids = { 0 };

	TRY(list_ids("/proc", &pids));
	array_for_each (pid, &pids)
		if (*pid != scan->skipped)
			TRY(proc_scan_process(scan, *pid, false));
	return NULL;
}
