/* A recording's steps by their numbers (see the walk's position.h), in bounded memory. */
#pragma once

#include "decode/output/job.h"

#define NO_STEP UINT64_MAX

/* An open call. */
struct open_call {
	const struct function *function;
	uint64_t return_place;         /* as in a stack's frame */
	const struct open_call *outer; /* or NULL */
};

struct step {
	enum item_kind kind; /* ITEM_RANGES, ITEM_EXCEPTION or ITEM_GAP */
	int source;
	const struct thread *thread;
	uint64_t time, instructions;  /* of the thread, before it */
	uint64_t address;             /* of a range, or where an exception returns to */
	const struct open_call *call; /* the innermost, or NULL */
	union {
		struct {
			const struct mapping *mapping;
			uint32_t length; /* in instructions */
			bool is_a64;
		};
		enum exception_type exception;
		struct {
			enum gap_reason reason;
			const char *cause;
		};
	};
};

struct steps;

/* Starts the job, which must select no time and no call. Close it also after an error. */
MUST_CHECK struct error *steps_open(struct job *job, struct steps **steps);

/* Accepts NULL. */
void steps_close(struct steps *steps);

const struct index *steps_index(const struct steps *steps);
uint64_t steps_count(const struct steps *steps);

/* Steps are decoded a page at a time: those whose numbers differ only below this. */
#define PAGE_STEPS (1U << 16)

/* The step and its calls live until the next call. */
MUST_CHECK struct error *steps_get(struct steps *steps, uint64_t number, const struct step **step);

/*
 * From `number` on, forward or back, the first step that may be the thread's; or NO_STEP. It
 * decodes nothing.
 */
uint64_t steps_skip(const struct steps *steps, size_t thread, uint64_t number, bool goes_back);

/* What the thread has done by the end. Zeroed if it was never seen. */
struct thread_counts steps_of_thread(const struct steps *steps, size_t thread);
