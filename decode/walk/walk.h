/*
 * The flow with call stacks, a moment at a time: entries and exits of functions, ranges, the
 * flow's other items, and the kernel's events at the places where they happened.
 *
 * Only what passes the flow's filters and the switches is delivered. Each thread's moments come
 * in its own order, and its entries and exits always balance.
 */
#pragma once

#include "decode/flow/feed.h"
#include "decode/kernel/kernel_event.h"
#include "decode/stack/tree.h"

/* What walk_next() delivers. The less is wanted, the faster it runs. */
enum walk_wants {
	WANT_CALLS = 1 << 0,      /* WALK_ENTER and WALK_EXIT */
	WANT_RANGES = 1 << 1,     /* WALK_RANGES */
	WANT_ITEMS = 1 << 2,      /* WALK_ITEM */
	WANT_KERNEL = 1 << 3,     /* WALK_KERNEL */
	WANT_UNSELECTED = 1 << 4, /* also the ranges and items that are not selected */
	WANT_FEED = WANT_RANGES | WANT_ITEMS | WANT_UNSELECTED,
};

struct walk_options {
	unsigned wants;
	bool inlines; /* inlined functions have frames, where there is DWARF */
	/*
	 * Each thread is selected from where it meets `switch_on` (NULL: from its start) to where
	 * it meets `switch_off` (NULL: to its end). Each is a function, "FUNCTION%return", or an
	 * event. If both name one function, the stretch ends when it returns.
	 */
	const char *switch_on, *switch_off;
	uint64_t min_duration;     /* deliver only the kernel's events that last as long; 0: all */
	struct flow_filter filter; /* the flow's own, for the kernel's events */
};

enum walk_event_kind {
	WALK_ENTER,
	WALK_EXIT,
	WALK_RANGES,
	WALK_ITEM, /* any but ranges: a gap, an exception... */
	WALK_KERNEL,
};

/* How a frame was entered or left. */
enum passage {
	PASSAGE_CALL,      /* a call, or its return */
	PASSAGE_JUMP,      /* a tail call: one frame is left, and the next takes its place */
	PASSAGE_INTERRUPT, /* the handler of a signal or an exception */
	PASSAGE_UNWIND,    /* left by longjmp, a C++ exception or exec */
	PASSAGE_UNSEEN,    /* found open, or still open at a gap, a switch or the end */
};

struct walk_event {
	enum walk_event_kind kind;
	const struct thread *thread; /* never NULL */
	int source, cpu;             /* each may be UNKNOWN_ID */
	/* Between timestamps, it is interpolated by instructions. May be UNKNOWN_TIME. */
	uint64_t time;
	uint64_t instructions; /* that the thread ran before this moment */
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
			uint64_t address; /* or UNKNOWN_ADDRESS */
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

struct walk;

/* The feed's flow must have been opened with `whole_threads`. The feed is copied. */
MUST_CHECK struct error *walk_open(const struct feed *feed, const struct walk_options *options,
				   struct walk **walk);

/* Accepts NULL. */
void walk_close(struct walk *walk);

/* The next moment, valid until the next call; NULL after the last. */
MUST_CHECK struct error *walk_next(struct walk *walk, const struct walk_event **moment);

/* The walk as a stage that applies the switches, for plain views. It must want WANT_FEED. */
struct feed walk_as_feed(struct walk *walk);

const struct call_tree *walk_tree(const struct walk *walk);

/* The feed that it reads. */
const struct feed *walk_input(const struct walk *walk);

/* Whether the trace has times. */
bool walk_tells_time(const struct walk *walk);

/* If it has none, an error that says why. */
MUST_CHECK struct error *walk_require_times(const struct walk *walk);

/* Whether such events were recorded, even if none happened. */
bool walk_has(const struct walk *walk, enum kernel_event_kind kind);

/*
 * Walks to the end, for the sums in the tree alone. `harvest` is called at the end, and whenever
 * the tree is large, after which it starts afresh: so no stack is truncated for want of room.
 */
MUST_CHECK struct error *
walk_harvest(struct walk *walk, struct error *(*harvest)(void *context, const struct call_tree *),
	     void *context);

/* If the recording has no events of this kind, an error that names the `record` option to add. */
MUST_CHECK struct error *walk_require(const struct walk *walk, enum kernel_event_kind kind);

/* At the end: adds what the user should be told, such as a switch that was never met. */
MUST_CHECK struct error *walk_take_notes(struct walk *walk, struct notes *notes);
