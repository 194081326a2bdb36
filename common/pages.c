/* Anonymous mappings, placed so that their huge pages start where they are wanted. */
#include "common/pages.h"

#include <string.h>
#include <sys/mman.h>

#define HUGE_PAGE_SIZE (2 * MIB)

struct error *pages_reserve(size_t size, size_t small, void *table)
{
	const size_t whole = roundup(size, HUGE_PAGE_SIZE);
	uint8_t *room = mmap(NULL, whole + HUGE_PAGE_SIZE, PROT_READ | PROT_WRITE,
			     MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);

	if (room == MAP_FAILED)
		return error_hint(error_errno("cannot reserve address space for the code's blocks"),
				  "try: ulimit -v unlimited");
	const size_t before = -((uintptr_t)room + small) % HUGE_PAGE_SIZE;
	uint8_t *start = room + before;

	if (before)
		munmap(room, before);
	munmap(start + whole, HUGE_PAGE_SIZE - before);
	madvise(start + small, whole - small, MADV_HUGEPAGE);
	memcpy(table, &start, sizeof start);
	return NULL;
}

void pages_free(void *table, size_t size)
{
	if (table)
		munmap(table, roundup(size, HUGE_PAGE_SIZE));
}
