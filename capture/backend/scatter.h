/*
 * An ETR in scatter-gather mode writes to pages all over memory, and its write pointer is a
 * physical address. The table that lists those pages, read through /proc/kcore, turns it into an
 * offset in the buffer.
 */
#pragma once

#include "capture/code/kcore.h"

/* A zeroed one can find nothing. */
struct scatter_table {
	struct kcore memory;
	uint64_t first; /* the physical address of the table */
	uint64_t entry; /* and of the entry that was last found */
	uint64_t pages_before;
};

/* Does nothing if the kernel's memory cannot be read. */
void scatter_table_open(struct scatter_table *table);
void scatter_table_close(struct scatter_table *table);

/* For each start of the sink, which may have a new buffer. */
void scatter_table_rewind(struct scatter_table *table, uint64_t first);

/* Quick for a pointer that has moved forwards. False if it is not among the `size` bytes. */
bool scatter_table_find(struct scatter_table *table, uint64_t pointer, uint64_t size,
			uint64_t *offset);
