/*
 * A place in the flow of one process, and the ways to move it. Each thread is at the last of its
 * instructions that is not after that place, which it is about to run.
 */
#pragma once

#include "decode/debug/program.h"
#include "decode/stack/crash.h"

/* An instruction: the nth of a range, or the one that crashed. */
struct point {
	uint64_t step; /* or NO_STEP */
	uint32_t nth;
};

enum stop_reason {
	STOP_ARRIVED, /* after a step, or at a breakpoint */
	STOP_CRASH,
	STOP_GAP,
	STOP_END,       /* of the thread, the program or the recording */
	STOP_LIBRARIES, /* they have changed; the same move can then go on */
	STOP_INTERRUPTED,
};

#define STOP_LINE_SIZE 512

struct stop {
	enum stop_reason reason;
	bool went_back;
	const struct thread *thread;
	char line[STOP_LINE_SIZE]; /* for people; may be empty */
};

struct move {
	bool goes_back, is_step;
	const struct thread *thread; /* the only one that moves; for a run it may be NULL */
	bool (*is_interrupted)(void *context);
	void *context;
};

/* It must not move. */
struct replay {
	struct job *job;
	struct steps *steps;
	struct program program;
	ARRAY(const struct thread *) threads;         /* of the process, that ran */
	ARRAY(const struct thread *) unknown_threads; /* whose gaps may be anyone's */
	struct crash crash;                           /* its signal is NULL if there is none */
	uint64_t crash_step;                          /* or NO_STEP */

	struct point now;
	uint64_t time;          /* of that, or UNKNOWN_TIME */
	bool has_stepped;       /* the last move was a step */
	struct stop stop;       /* the last */
	struct point swept;     /* where the last stop was, if a single step has been taken since */
	struct map breakpoints; /* by address */
};

/* Threads whose process is not known count as one. */
static inline bool is_of_same_process(const struct thread *one, const struct thread *other)
{
	/* NOLINTNEXTLINE(*.NullDereference): no caller passes NULL. */
	return one->pid == other->pid &&
	       (!one->leader || !other->leader || one->leader == other->leader);
}

/* The nearest instruction from `from` on, of `thread` or with NULL of any; else NO_STEP. */
MUST_CHECK struct error *replay_find(const struct replay *replay, const struct thread *thread,
				     uint64_t from, bool goes_back, struct point *found);

/* Where the thread is now; NO_STEP if it has yet to begin. */
MUST_CHECK struct error *replay_point_of(const struct replay *replay, const struct thread *thread,
					 struct point *point);

/* Whether it has begun, and has not exited. */
bool replay_has_thread(const struct replay *replay, const struct thread *thread);

/* Makes `point` the place, and the stop one of its thread for `reason`. */
MUST_CHECK struct error *replay_stop_at(struct replay *replay, struct point point,
					enum stop_reason reason);

MUST_CHECK struct error *replay_move(struct replay *replay, const struct move *move);

void replay_close(struct replay *replay);
