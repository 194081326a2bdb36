/*
 * The running kernel's text and symbols, modules included. The kernel patches itself, so vmlinux
 * is not enough; and opening a perf event patches it, so store it while the events are open.
 */
#pragma once

#include "capture/code/trampoline.h"
#include "capture/writer/writer.h"
#include "common/map.h"
#include "common/notes.h"

/* What one recording has got so far. A zeroed one has nothing. */
struct kernel_code {
	bool has_kernel;
	struct trampoline trampoline;
	struct map modules; /* their addresses */
};

/*
 * Stores what the recording does not have yet, so a second call adds the modules that were loaded
 * since. What the kernel does not show gives a warning.
 */
MUST_CHECK struct error *kernel_code_store(struct kernel_code *stored, struct writer *writer,
					   struct notes *warnings);

void kernel_code_free(struct kernel_code *stored);
