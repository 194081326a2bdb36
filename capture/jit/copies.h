/* Copies generated code from a process into the recording, each time that it has changed. */
#pragma once

#include "capture/writer/spool.h"
#include "common/array.h"

/* What all processes share. */
struct copy_store {
	struct spool *spool;
	uint64_t room; /* that is left. It also bounds the memory */
	bool is_full;
};

struct copy {
	uint64_t start, size;
	uint8_t *bytes; /* NULL unless it may be patched */
};

/* The latest of a process's, by address. A zeroed one has none. */
struct copies {
	ARRAY(struct copy);
};

struct copy_order {
	int pid, tid;
	uint64_t start, size;
};

/* The thread has written that range, and is stopped. */
MUST_CHECK struct error *copies_take_flushed(struct copy_store *store, struct copies *copies,
					     struct copy_order order);

/* The range is executable. If nothing there is known, this takes the pages that are not empty. */
MUST_CHECK struct error *copies_take_mapped(struct copy_store *store, struct copies *copies,
					    struct copy_order order);

/* Says in the recording that the process's copies are out of date from now on. */
MUST_CHECK struct error *copies_end(struct copy_store *store, int pid);

void copies_free(struct copies *copies);
