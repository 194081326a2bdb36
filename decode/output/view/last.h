/* How each thread ended: the last few of something, and the final backtrace. */
#pragma once

#include "decode/output/view/call_lines.h"

struct thread_ending {
	ARRAY(struct call_line) ring;
	uint64_t lines;     /* that were ever added */
	uint64_t last_seen; /* among the events of all threads */
	struct backtrace backtrace;
};

/* Set `limit`, and zero the rest. */
struct endings {
	uint64_t limit;
	uint64_t events;
	ARRAY(struct thread_ending) threads; /* by index, until endings_sort() */
};

/* Takes every event of a walk that wants calls. */
MUST_CHECK struct error *endings_note(struct endings *endings, const struct walk_event *event);

/* After the event of its thread was noted. */
MUST_CHECK struct error *endings_add(struct endings *endings, const struct call_line *line);

/* Leaves the threads that have lines, with the one that crashed, or else ran last, at the end. */
void endings_sort(struct endings *endings, const struct recording *recording);

/* What ends the view: the signals of the selected threads. */
MUST_CHECK struct error *write_signals(struct listing *listing);

/* The oldest is 0. */
static inline struct call_line *ending_line(const struct thread_ending *ending, size_t index)
{
	return &ending->ring.items[(ending->lines + index) % ending->ring.count];
}

void endings_free(struct endings *endings);

/*
 * Starts the job and walks to the end. Then has `write`, a view of the flow, show each thread's
 * last ranges, exceptions and gaps, and adds its final backtrace.
 */
MUST_CHECK struct error *write_last_ranges(struct job *job, struct error *(*write)(struct job *));
