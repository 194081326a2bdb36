/*
 * A shared mapping's pages can be dropped at any moment without loss. So a thread does that
 * whenever many have come in, and no reader needs to take part.
 */
#include "common/spill.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/mman.h>

#include "common/file.h"
#include "common/place.h"

#define PLAIN_MEMORY (24 * MIB)
#define MOST_RESIDENT (32 * MIB)
#define TRIM_PERIOD_US 1000
#define LARGEST_FILE (256 * GIB)
#define FILE_STEP (16 * MIB)
#define COPIED_AT_ONCE (64 * KIB) /* the kernel may map all of it again at one touch */
#define SLAB_SIZE (64 * KIB)
#define SORTED_AT_ONCE (4 * MIB) /* qsort() takes as much again */

struct slab {
	uint8_t *bytes;
	size_t size;
};

struct spill {
	size_t plain_size;
	ARRAY(struct slab) slabs; /* of spill_alloc() */
	size_t slab_used;

	int fd;
	uint8_t *file; /* NULL until it is needed */
	size_t file_size, file_used;
	pthread_t trimmer;
	bool has_trimmer;
	atomic_bool is_closing;
};

struct spill *spill_new(void)
{
	return calloc(1, sizeof(struct spill));
}

/* Of all files that this process has mapped. */
static size_t resident_size(int statm)
{
	char text[128] = "";
	size_t pages = 0;

	if (pread(statm, text, sizeof text - 1, 0) > 0)
		sscanf(text, "%*u %*u %zu", &pages);
	return pages * getpagesize();
}

/* Unlike MADV_DONTNEED, mapping it anew holds up a reader that would outrun the dropping. */
static void *map_file(void *at, int fd)
{
	void *file = mmap(at, LARGEST_FILE, PROT_READ | PROT_WRITE,
			  MAP_SHARED | (at ? MAP_FIXED : 0), fd, 0);

	/* Else the kernel would bring in a huge page for each item that a search looks at. */
	madvise(file, LARGEST_FILE, MADV_RANDOM);
	return file;
}

static void *trim(void *context)
{
	struct spill *spill = context;
	AUTO_CLOSE int statm = open("/proc/self/statm", O_RDONLY | O_CLOEXEC);

	for (size_t others = resident_size(statm); !spill->is_closing; usleep(TRIM_PERIOD_US)) {
		if (resident_size(statm) < others + MOST_RESIDENT)
			continue;
		map_file(spill->file, spill->fd);
		others = MIN(resident_size(statm), others + MOST_RESIDENT / 32);
	}
	return NULL;
}

static struct error *open_file(struct spill *spill)
{
	AUTO_CLOSE int fd = -1;
	sigset_t all, old;

	TRY(temporary_file_open(&fd));
	void *file = map_file(NULL, fd);

	if (file == MAP_FAILED)
		return error_errno("cannot map a temporary file");
	spill->file = file;
	spill->fd = fd;
	fd = -1;
	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &old);
	spill->has_trimmer = pthread_create(&spill->trimmer, NULL, trim, spill) == 0;
	pthread_sigmask(SIG_SETMASK, &old, NULL);
	return NULL;
}

/* The disk's room is claimed now, as a write to a mapping has no way to fail. */
static struct error *take(struct spill *spill, size_t size, void **memory)
{
	if (spill->plain_size + size <= PLAIN_MEMORY) {
		TRY_ALLOC(*memory = malloc(size));
		spill->plain_size += size;
		return NULL;
	}
	if (!spill->file)
		TRY(open_file(spill));
	size_t end = spill->file_used + roundup(size, sizeof(uint64_t));

	if (end > spill->file_size) {
		size_t more = roundup(end - spill->file_size, FILE_STEP);

		errno = end > LARGEST_FILE
				? EFBIG
				: posix_fallocate(spill->fd, (off_t)spill->file_size, (off_t)more);
		if (errno)
			return error_certain(temporary_file_failure(
				error_errno("cannot grow a temporary file")));
		spill->file_size += more;
	}
	*memory = spill->file + spill->file_used;
	spill->file_used = end;
	return NULL;
}

static size_t offset_of(const struct spill *spill, const void *memory)
{
	return (uintptr_t)memory - (uintptr_t)spill->file;
}

static bool is_plain(const struct spill *spill, const void *memory)
{
	return offset_of(spill, memory) >= spill->file_used;
}

void spill_release(struct spill *spill, void *memory, size_t size)
{
	if (!memory)
		return;
	if (is_plain(spill, memory)) {
		spill->plain_size -= size;
		free(memory);
	} else if (size >= MIB) {
		fallocate(spill->fd, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE,
			  (off_t)offset_of(spill, memory), (off_t)size);
	}
}

struct error *spill_alloc(struct spill *spill, size_t size, void **memory)
{
	size = roundup(size, sizeof(uint64_t));
	if (!spill->slabs.count || size > array_last(&spill->slabs)->size - spill->slab_used) {
		struct slab slab = { .size = MAX(size, SLAB_SIZE) };

		TRY_ALLOC(array_reserve(&spill->slabs, spill->slabs.count + 1));
		TRY(take(spill, slab.size, (void **)&slab.bytes));
		spill->slabs.items[spill->slabs.count++] = slab;
		spill->slab_used = 0;
	}
	*memory = array_last(&spill->slabs)->bytes + spill->slab_used;
	spill->slab_used += size;
	return NULL;
}

/* A copy through the mapping would first fault in each page that it overwrites. */
static struct error *copy(const struct spill *spill, uint8_t *to, const uint8_t *from, size_t size)
{
	const struct named_file file = { spill->fd, .name = "a temporary file" };
	struct error *error = NULL;

	if (is_plain(spill, to)) {
		memcpy(to, from, size);
		return NULL;
	}
	for (size_t done = 0; done < size && !error; done += COPIED_AT_ONCE)
		error = write_at(file, offset_of(spill, to + done), from + done,
				 MIN(size - done, COPIED_AT_ONCE));
	return error ? temporary_file_failure(error) : NULL;
}

struct error *spill_grow(struct spill *spill, void *items, size_t *capacity, size_t item_size)
{
	size_t grown = MAX(2 * *capacity, 8);
	void *old, *moved;

	memcpy(&old, items, sizeof old);
	TRY(take(spill, grown * item_size, &moved));
	if (old)
		TRY(copy(spill, moved, old, *capacity * item_size));
	spill_release(spill, old, *capacity * item_size);
	memcpy(items, &moved, sizeof moved);
	*capacity = grown;
	return NULL;
}

/* What is left of a sorted part. */
struct part {
	const uint8_t *next, *end;
};

struct merger {
	ARRAY(struct part); /* a binary heap */
	int (*compare)(const void *, const void *);
};

static bool goes_first(const struct merger *merger, struct part a, struct part b)
{
	return (merger->compare(a.next, b.next) ?: COMPARE(a.next, b.next)) < 0;
}

static void sift_down(struct merger *merger, size_t at)
{
	struct part *heap = merger->items, part = heap[at];

	for (size_t child; (child = 2 * at + 1) < merger->count; at = child) {
		child += child + 1 < merger->count &&
			 goes_first(merger, heap[child + 1], heap[child]);
		if (!goes_first(merger, heap[child], part))
			break;
		heap[at] = heap[child];
	}
	heap[at] = part;
}

static void merge_parts(struct merger *merger, size_t item_size, uint8_t *out)
{
	for (size_t at = merger->count / 2; at--;)
		sift_down(merger, at);
	for (; merger->count; out += item_size) {
		struct part *first = merger->items;

		memcpy(out, first->next, item_size);
		if ((first->next += item_size) == first->end)
			*first = merger->items[--merger->count];
		sift_down(merger, 0);
	}
}

static bool is_sorted(struct part part, size_t item_size,
		      int (*compare)(const void *, const void *))
{
	for (; part.next + item_size < part.end; part.next += item_size)
		if (compare(part.next, part.next + item_size) > 0)
			return false;
	return true;
}

struct error *spill_sort_items(struct spill *spill, void *items, size_t count, size_t capacity,
			       size_t item_size, int (*compare)(const void *, const void *))
{
	AUTO_ARRAY struct merger merger = { .compare = compare };
	bool needs_merge = false;
	uint8_t *old;
	void *sorted;

	memcpy(&old, items, sizeof old);
	for (size_t done = 0, length; done < count; done += length) {
		uint8_t *start = old + done * item_size;

		length = MIN(count - done, SORTED_AT_ONCE / item_size);
		TRY_ALLOC(array_push(&merger, (struct part){ start, start + length * item_size }));
		if (!is_sorted(*array_last(&merger), item_size, compare))
			qsort(start, length, item_size, compare);
		needs_merge |= done && compare(start - item_size, start) > 0;
	}
	if (!needs_merge)
		return NULL;
	TRY(take(spill, capacity * item_size, &sorted));
	merge_parts(&merger, item_size, sorted);
	spill_release(spill, old, capacity * item_size);
	memcpy(items, &sorted, sizeof sorted);
	return NULL;
}

void spill_free(struct spill *spill)
{
	if (!spill)
		return;
	spill->is_closing = true;
	if (spill->has_trimmer)
		pthread_join(spill->trimmer, NULL);
	array_for_each (slab, &spill->slabs)
		spill_release(spill, slab->bytes, slab->size);
	array_free(&spill->slabs);
	if (spill->file) {
		munmap(spill->file, LARGEST_FILE);
		close(spill->fd);
	}
	free(spill);
}
