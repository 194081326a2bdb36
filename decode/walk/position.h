/*
 * The walk's part of a position: see the flow's position.h. Only a walk that wants WANT_POSITIONS
 * can be saved. Any can be restored that has the same threads, inlining and WANT_WHOLE_CALLS, and
 * no selection.
 *
 * A step is a range, an exception or a gap. The steps of a walk are numbered from 0.
 */
#pragma once

#include "decode/flow/position.h"
#include "decode/walk/walk.h"

bool walk_can_save(const struct walk *walk);

/* How many steps it has begun. */
uint64_t walk_steps(const struct walk *walk);

/* All but the threads. */
MUST_CHECK struct error *walk_archive_position(struct walk *walk, struct archive archive);

/* What positions refer to. Save it at the end of a walk, and restore it before the first event. */
MUST_CHECK struct error *walk_archive_tables(struct walk *walk, struct archive archive);

/* How far a thread has come. Zeroed, it has not been seen. */
struct milestone {
	struct thread_counts counts;
	uint64_t instructions, time; /* the second may be UNKNOWN_TIME */
	uint32_t bases, reveals;     /* as in its stack's history */
};

struct milestone walk_milestone(const struct walk *walk, size_t thread);

/* The times of the thread's items and events since the last call. */
struct time_span walk_take_reach(struct walk *walk, size_t thread);

/*
 * Restoring queues exits for the frames that the thread had. Unless there is a filter on time, it
 * queues entries for those that it gets, whose durations will count from their true entries.
 */
MUST_CHECK struct error *walk_archive_thread(struct walk *walk, struct archive archive,
					     size_t thread);

/* Restores a thread to before it was seen. */
MUST_CHECK struct error *walk_forget_thread(struct walk *walk, size_t thread);

/* How many events walk_next() has ready. Take them before restoring from outside a watch. */
size_t walk_queued(const struct walk *walk);

/* Before restoring: gives up whatever it is in the middle of. */
void walk_abandon_batch(struct walk *walk);
