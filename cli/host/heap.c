/* A short report would spend a tenth of its time on the faults of small pages. */
#include "cli/host/heap.h"

#include <malloc.h>
#include <sys/mman.h>

#include "common/base.h"

#define HUGE_HEAP_SIZE (16 * MIB)
#define LEAST_MAPPED (128 * KIB)

void prepare_heap(void)
{
	/* The heap grows to hold this block, and stays that large when it is free. */
	mallopt(M_MMAP_THRESHOLD, 2 * HUGE_HEAP_SIZE);
	mallopt(M_TRIM_THRESHOLD, 2 * HUGE_HEAP_SIZE);
	AUTO_FREE void *block = valloc(HUGE_HEAP_SIZE);

	madvise(block, HUGE_HEAP_SIZE, MADV_HUGEPAGE);
	/* Left to itself, malloc raises this, and then copies each large table that grows. */
	mallopt(M_MMAP_THRESHOLD, LEAST_MAPPED);
}
