/*
 * KPTI's entry trampoline. The kernel enters and leaves through a second mapping of that code, at
 * an address that neither /proc/kallsyms nor /proc/kcore shows.
 */
#pragma once

#include "capture/code/kcore.h"

struct trampoline {
	uint64_t address; /* where it runs; 0 if the kernel has none */
	uint64_t size;
	uint64_t exit;   /* where its vector tables end, and the way back to user space begins */
	uint64_t source; /* where the kernel's image has the same bytes */
};

/* It is found also if KPTI is built in but off. */
struct trampoline trampoline_find(const struct kcore *kcore);
