/*
 * The checkpoints of a recording, from each of which a flow and its walk can go on with the right
 * threads, code and stacks. The first is at the start, and the last at the end.
 */
#pragma once

#include "decode/position/cache.h"
#include "decode/position/key.h"
#include "decode/walk/position.h"

struct checkpoint {
	uint64_t progress, steps; /* of the flow and the walk */
	/* Leaving out the stretch from the checkpoint before changes nothing at other times. */
	struct time_span reach;
	struct reader flow, walk; /* the last checkpoint's second may be empty */
};

/* A thread that has changed since the checkpoint before. */
struct thread_mark {
	size_t checkpoint;
	struct milestone milestone;
	const uint8_t *state;
};

struct thread_marks {
	ARRAY(struct thread_mark);
};

/* Zeroed, it is closed. It must not move. */
struct index {
	ARRAY(struct checkpoint) checkpoints;
	ARRAY(struct thread_marks) threads; /* by index */
	struct reader account;

	struct packer key;
	struct cache_file file;
	struct flow *flow;
	struct walk *walk;
};

/* Whether one would be kept for the next command, and could save that any time. */
bool index_is_worthwhile(const struct feed *feed, const struct index_options *options);

/*
 * Finds it in the cache, or else builds it, which takes as long as a whole report. It is for the
 * feed's flow and `walk`, which may be NULL; neither may have begun.
 */
MUST_CHECK struct error *index_open(struct index *index, const struct feed *feed, struct walk *walk,
				    const struct index_options *options);

static inline bool checkpoint_has_stacks(const struct checkpoint *checkpoint)
{
	return reader_left(&checkpoint->walk);
}

/* Takes the flow and the walk there, forward or back. */
MUST_CHECK struct error *index_seek(const struct index *index, size_t checkpoint);

/* How many of the thread's marks are at or before the checkpoint. */
size_t index_marks_by(const struct index *index, size_t thread, size_t checkpoint);

/* Gives `account` the counts of the whole recording. It must not outlive the index. */
MUST_CHECK struct error *index_fill_account(const struct index *index, struct account *account);

void index_close(struct index *index);
