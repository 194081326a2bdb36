/*
 * Copies of threads' registers and stacks, from which a decoder learns the frames that were open
 * where trace resumes, and of the signals that end programs. The kernel makes a copy every
 * millisecond or so, since nobody knows beforehand where a wrapping sink's trace will begin. This
 * keeps the few that can be of use.
 */
#pragma once

#include "capture/plan/plan.h"
#include "capture/session/processes.h"
#include "capture/sideband/proc.h"

#define DEFAULT_STACK_COPY_SIZE (32 * KIB)
#define LARGEST_STACK_COPY_SIZE (60 * KIB) /* a perf record has less than 64 KiB */

struct stack_copies;

/* What the pointers lead to must outlive the copies. */
struct stack_copies_setup {
	const struct plan *plan;
	const struct processes *processes;
	const struct id_list *threads;
	const struct capture_output *output;
	struct notes *notes;
	bool target_is_new;
	uint64_t capacity; /* of the smallest sink */
	uint64_t window;   /* of --sample; or 0 */
	uint64_t room;     /* for the copies that are held back; 0 for the default */
};

/* A recording is of use without them, so a refusal is a note, and leaves `*copies` NULL. */
MUST_CHECK struct error *stack_copies_open(const struct stack_copies_setup *setup,
					   struct stack_copies **copies);

/* All that follow accept NULL. */

/* Just before the first trace: any sooner, and the rings would be full of copies of no use. */
MUST_CHECK struct error *stack_copies_start(struct stack_copies *copies);

/* For a hold, in which they would all be of the gates. */
void stack_copies_mute(const struct stack_copies *copies, bool is_muted);

/* How many bytes wait for stack_copies_read(). */
size_t stack_copies_unread(const struct stack_copies *copies);

/* A start that began at `starting` is over; or a stop is about to begin. These only take note. */
void stack_copies_resume(struct stack_copies *copies, uint64_t starting);
void stack_copies_stop(struct stack_copies *copies);

/* Takes the sideband's records, before the copies of the same time are read. */
MUST_CHECK struct error *stack_copies_see(struct stack_copies *copies, const struct record *record);

/* Sends what is wanted of the copies up to now. It makes no system call. */
MUST_CHECK struct error *stack_copies_read(struct stack_copies *copies);

/* Sends those that can serve a chunk whose beginning was overwritten. */
MUST_CHECK struct error *stack_copies_see_chunk(struct stack_copies *copies,
						const struct trace_chunk *chunk);

/* The process was ended by that signal, which the kernel may not have let us see. */
MUST_CHECK struct error *stack_copies_see_death(struct stack_copies *copies, int pid, int signal);

/* Follows a CPU that has been offline. */
void stack_copies_renew(struct stack_copies *copies);

void stack_copies_close(struct stack_copies *copies);
