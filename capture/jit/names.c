/* The layouts are those of perf's jitdump-specification.txt and jit-interface.txt. */
#include "capture/jit/names.h"

#include <fcntl.h>
#include <fnmatch.h>
#include <inttypes.h>
#include <sys/stat.h>

#include "capture/output.h"
#include "capture/topology/sysfs.h"
#include "common/reader.h"

#define JITDUMP_MAGIC 0x4a695444
#define JITDUMP_COUNTS_TICKS 1 /* a flag: its times are not CLOCK_MONOTONIC's */
#define JITDUMP_CODE_LOAD 0
#define JITDUMP_RECORD_HEADER_SIZE 16
#define LONGEST_LINE 1024

struct name {
	uint64_t time, address, size;
	const char *text;
};

bool is_jitdump(const char *path)
{
	return fnmatch("jit-*.dump", basename(path), 0) == 0;
}

static struct error *store_name(struct copy_store *store, int pid, struct name name)
{
	AUTO_PACKER struct packer fields = { 0 };

	pack_u64(&fields, name.time);
	pack_u32(&fields, pid);
	pack_u32(&fields, 0);
	pack_u64(&fields, name.address);
	pack_u64(&fields, name.size);
	pack_string(&fields, name.text);
	if (!*name.text || fields.size > store->room)
		return NULL;
	store->room -= fields.size;
	return spool_add(store->spool, TRAILER_JIT_NAME, &fields);
}

/* What there is at `offset`, with a NUL after it. */
static struct reader read_near(int fd, uint64_t offset, char bytes[static LONGEST_LINE + 1])
{
	ssize_t size = MAX(pread(fd, bytes, LONGEST_LINE, (off_t)offset), 0);

	bytes[size] = '\0';
	return reader_of(bytes, size + 1, "a jitdump", offset);
}

/* What to add to a time on CLOCK_MONOTONIC. */
static uint64_t clock_offset(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return capture_now() - (now.tv_sec * NS_PER_SECOND + now.tv_nsec);
}

static struct error *read_jitdump(struct copy_store *store, int pid, int fd)
{
	char bytes[LONGEST_LINE + 1];
	struct reader header = read_near(fd, 0, bytes);
	uint64_t shift = clock_offset();

	if (read_u32(&header) != JITDUMP_MAGIC)
		return NULL;
	read_u32(&header);

	uint64_t offset = read_u32(&header);

	read_bytes(&header, 3 * sizeof(uint32_t) + sizeof(uint64_t));

	bool has_times = !(read_u64(&header) & JITDUMP_COUNTS_TICKS);

	for (;;) {
		struct reader record = read_near(fd, offset, bytes);
		uint32_t kind = read_u32(&record), size = read_u32(&record);
		struct name name = { .time = read_u64(&record) + shift };

		if (record.overrun || size < JITDUMP_RECORD_HEADER_SIZE)
			return NULL;
		offset += size;
		read_bytes(&record, 2 * sizeof(uint32_t) + sizeof(uint64_t));
		name.address = read_u64(&record);
		name.size = read_u64(&record);
		read_u64(&record);
		name.text = read_string(&record);
		name.time = has_times ? name.time : 0;
		if (kind == JITDUMP_CODE_LOAD && !record.overrun)
			TRY(store_name(store, pid, name));
	}
}

/* Anyone can write to /tmp, so a link is not followed. */
static struct error *read_map(struct copy_store *store, int pid)
{
	AUTO_CLOSE int fd = open(sysfs_path("/tmp", "perf-%d.map", pid).text,
				 O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
	struct stat status;

	if (fd < 0 || fstat(fd, &status) != 0 || !S_ISREG(status.st_mode))
		return NULL;

	AUTO_FCLOSE FILE *map = fdopen(fd, "r");
	char line[LONGEST_LINE];

	TRY_ALLOC(map);
	fd = -1;
	for (bool begins_line = true; fgets(line, sizeof line, map);) {
		struct name name = { 0 };
		bool is_wanted = begins_line;
		int start = 0;

		begins_line = strchr(line, '\n');
		line[strcspn(line, "\r\n")] = '\0';
		if (is_wanted && sscanf(line, "%" SCNx64 " %" SCNx64 " %n", &name.address,
					&name.size, &start) == 2) {
			name.text = line + start;
			TRY(store_name(store, pid, name));
		}
	}
	return NULL;
}

struct error *names_store(struct copy_store *store, int pid, int jitdump)
{
	return jitdump < 0 ? read_map(store, pid) : read_jitdump(store, pid, jitdump);
}
