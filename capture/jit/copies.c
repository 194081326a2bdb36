/* A patch stores the whole of the copy that it changes again, so that a reader's code is in one
 * piece. */
#include "capture/jit/copies.h"

#include <sys/uio.h>

#include "capture/output.h"
#include "common/partition.h"

#define WORD_SIZE 4
#define LARGEST_FUNCTION (256 * KIB)
#define LARGEST_PATCHED (32 * KIB)
#define PAGE 4096
#define ENTRY_SIZE 48 /* without the code */

/* New code that takes the place of old differs in more than this. */
#define PATCH_WORDS 4
#define PATCH_SHARE 8

static bool read_memory(struct copy_order order, void *bytes)
{
	const struct iovec ours = { bytes, order.size };
	/* NOLINTNEXTLINE(performance-no-int-to-ptr): it is another process's. */
	const struct iovec theirs = { (void *)(uintptr_t)order.start, order.size };

	return process_vm_readv(order.tid, &ours, 1, &theirs, 1, 0) == (ssize_t)order.size;
}

static struct error *write_entry(struct copy_store *store, struct copy_order order, uint32_t flags,
				 const void *bytes)
{
	AUTO_PACKER struct packer fields = { 0 };

	pack_u64(&fields, capture_now());
	pack_u32(&fields, order.pid);
	pack_u32(&fields, flags);
	pack_u64(&fields, order.start);
	pack_u64(&fields, order.size);
	pack_bytes(&fields, bytes, order.size);
	return spool_add(store->spool, TRAILER_JIT_CODE, &fields);
}

static struct error *store_copy(struct copy_store *store, struct copy_order order, uint32_t flags,
				const void *bytes)
{
	store->is_full |= order.size + ENTRY_SIZE > store->room;
	if (store->is_full)
		return NULL;
	store->room -= order.size + ENTRY_SIZE;
	return write_entry(store, order, flags, bytes);
}

static size_t first_ending_after(const struct copies *copies, uint64_t address)
{
	return PARTITION_POINT(i, copies->count,
			       copies->items[i].start + copies->items[i].size <= address);
}

/* Forgets those that it overlaps. It takes `fresh.bytes` if it succeeds. */
static bool remember(struct copies *copies, struct copy fresh)
{
	size_t first = first_ending_after(copies, fresh.start), end = first;

	if (!array_reserve(copies, copies->count + 1))
		return false;
	for (; end < copies->count && copies->items[end].start < fresh.start + fresh.size; end++)
		free(copies->items[end].bytes);
	memmove(&copies->items[first + 1], &copies->items[end],
		(copies->count - end) * sizeof fresh);
	copies->count += 1 - (end - first);
	copies->items[first] = fresh;
	return true;
}

static bool is_empty(const uint8_t *page)
{
	return !*page && memcmp(page, page + 1, PAGE - 1) == 0;
}

/* Each run of pages that are not empty becomes a copy. */
static struct error *take_pages(struct copy_store *store, struct copies *copies,
				struct copy_order order)
{
	AUTO_PACKER struct packer run = { 0 };
	uint64_t end = roundup(order.start + order.size, PAGE);
	uint8_t page[PAGE];

	for (uint64_t at = order.start / PAGE * PAGE; at <= end && !store->is_full; at += PAGE) {
		bool is_read =
			at < end &&
			read_memory((struct copy_order){ order.pid, order.tid, at, PAGE }, page);

		if (is_read && !is_empty(page) && run.size <= store->room) {
			pack_bytes(&run, page, PAGE);
			TRY(packer_check(&run));
		} else if (run.size) {
			struct copy_order part = { order.pid, order.tid, at - run.size, run.size };

			TRY(store_copy(store, part, 0, run.bytes));
			TRY_ALLOC(remember(copies, (struct copy){ part.start, part.size, NULL }));
			run.size = 0;
		}
		if (!is_read)
			break;
	}
	return NULL;
}

static size_t count_changed_words(const uint8_t *old, const uint8_t *new, size_t size)
{
	size_t count = 0;

	for (size_t at = 0; at < size; at += WORD_SIZE)
		count += memcmp(old + at, new + at, MIN(size - at, WORD_SIZE)) != 0;
	return count;
}

struct error *copies_take_flushed(struct copy_store *store, struct copies *copies,
				  struct copy_order order)
{
	if (!order.size || order.start + order.size < order.start)
		return NULL;
	if (order.size > LARGEST_FUNCTION)
		return take_pages(store, copies, order);

	AUTO_FREE uint8_t *bytes = malloc(order.size);
	size_t index = first_ending_after(copies, order.start);
	struct copy *old = index < copies->count ? &copies->items[index] : NULL;

	TRY_ALLOC(bytes);
	if (!read_memory(order, bytes))
		return NULL;
	if (old && old->bytes && old->start <= order.start &&
	    order.start + order.size <= old->start + old->size) {
		uint8_t *part = old->bytes + (order.start - old->start);
		size_t changed = count_changed_words(part, bytes, order.size);

		if (changed <= MAX(PATCH_WORDS, order.size / WORD_SIZE / PATCH_SHARE)) {
			memcpy(part, bytes, order.size);
			order.start = old->start;
			order.size = old->size;
			return changed ? store_copy(store, order,
						    TRAILER_JIT_FUNCTION | TRAILER_JIT_PATCH,
						    old->bytes)
				       : NULL;
		}
	}
	TRY(store_copy(store, order, TRAILER_JIT_FUNCTION, bytes));
	if (order.size > LARGEST_PATCHED)
		free(TAKE(bytes));
	TRY_ALLOC(remember(copies, (struct copy){ order.start, order.size, bytes }));
	bytes = NULL;
	return NULL;
}

struct error *copies_take_mapped(struct copy_store *store, struct copies *copies,
				 struct copy_order order)
{
	size_t index = first_ending_after(copies, order.start);

	if (index < copies->count && copies->items[index].start < order.start + order.size)
		return NULL;
	return take_pages(store, copies, order);
}

struct error *copies_end(struct copy_store *store, int pid)
{
	return write_entry(store, (struct copy_order){ .pid = pid }, 0, "");
}

void copies_free(struct copies *copies)
{
	array_for_each (copy, copies)
		free(copy->bytes);
	array_free(copies);
}
