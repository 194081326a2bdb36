/* What a walk delivers. */
#pragma once

#include "decode/flow/item.h"
#include "decode/kernel/kernel_event.h"
#include "decode/stack/function.h"

/* The less is wanted, the faster it runs. */
enum walk_wants {
	WANT_FRAMES = 1 << 0,     /* WALK_ENTER and WALK_EXIT */
	WANT_RANGES = 1 << 1,     /* WALK_RANGES */
	WANT_ITEMS = 1 << 2,      /* WALK_ITEM */
	WANT_KERNEL = 1 << 3,     /* WALK_KERNEL */
	WANT_UNSELECTED = 1 << 4, /* also the ranges and items that are not selected */
	WANT_POSITIONS = 1 << 5,  /* it is to be saved: see position.h */
	/* Callers that a stack copy tells are added only where that cuts no open call. */
	WANT_WHOLE_CALLS = 1 << 6,
	WANT_CALLS = WANT_FRAMES | WANT_WHOLE_CALLS,
	WANT_FEED = WANT_RANGES | WANT_ITEMS | WANT_UNSELECTED,
};

enum walk_event_kind {
	WALK_ENTER,
	WALK_EXIT,
	WALK_RANGES,
	WALK_ITEM, /* any but ranges: a gap, an exception... */
	WALK_KERNEL,
};

/* One call, in terms that hold in any walk of the same recording. */
struct call_id {
	const char *function; /* NULL for no call */
	uint32_t thread;      /* its index */
	uint64_t position;    /* how many instructions the thread ran before it */
};

/* What was selected of a thread: as much as it added to the tree. */
struct thread_sums {
	const struct thread *thread;
	uint64_t instructions, time;
};

/* What a thread has done so far, selected or not. */
struct thread_counts {
	uint64_t changes; /* it grows with each item that can change the thread's state */
	uint64_t ranges, calls;
	uint64_t first_step, end_step; /* see position.h; the end is 0 while it has none */
};

struct walk_event {
	enum walk_event_kind kind;
	const struct thread *thread; /* never NULL */
	int source, cpu;             /* each may be UNKNOWN_ID */
	/* Between timestamps, it is interpolated by instructions. May be UNKNOWN_TIME. */
	uint64_t time;
	uint64_t instructions; /* that the thread ran before this event */
	uint32_t stack;        /* in walk_tree(); it includes a frame that is entered or left */
	uint32_t depth;        /* how many frames the thread has open, likewise */
	int syscall; /* at an SVC exception, its number if the code shows it; else negative */
	union {
		struct {
			const struct function *function;
			enum passage passage;
			/* WALK_EXIT: since its WALK_ENTER, less the recorder's pauses. */
			uint64_t duration, instructions; /* `duration` may be UNKNOWN_TIME */
			/* WALK_EXIT by PASSAGE_UNSEEN: where it was, in the function's image. */
			uint64_t address;      /* or UNKNOWN_ADDRESS */
			uint64_t return_place; /* as in the stack's frame */
		} frame;
		/*
		 * WALK_ITEM, and WALK_RANGES: a part of the flow's batch. A range that runs on
		 * into another function comes whole, with the stack at its start.
		 */
		struct item item;
		/* It comes when the thread is next seen, so `time` may be before the last one. */
		const struct kernel_event *event; /* lives until walk_close() */
	};
};
