/* --last: how each thread ended. It keeps the last few of something, and the final backtrace. */
#pragma once

#include "decode/output/view/call_lines.h"

struct thread_ending {
	ARRAY(struct call_line) ring;
	uint64_t lines;     /* that were ever added */
	uint64_t last_seen; /* among the moments of all threads */
	struct backtrace backtrace;
};

/* Set `limit`, and zero the rest. */
struct endings {
	uint64_t limit;
	uint64_t moments;
	ARRAY(struct thread_ending) threads; /* by index, until endings_sort() */
};

/* Takes every moment of a walk that wants calls. */
MUST_CHECK struct error *endings_note(struct endings *endings, const struct walk_event *moment);

/* After the moment of its thread was noted. */
MUST_CHECK struct error *endings_add(struct endings *endings, const struct call_line *line);

/* Leaves the threads that have lines, with the one that ran last at the end. */
void endings_sort(struct endings *endings);

/* The oldest is 0. */
static inline struct call_line *ending_line(const struct thread_ending *ending, size_t index)
{
	return &ending->ring.items[(ending->lines + index) % ending->ring.count];
}

void endings_free(struct endings *endings);
