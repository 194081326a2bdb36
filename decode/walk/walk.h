/*
 * The flow with call stacks, an event at a time: entries and exits of functions, ranges, the
 * flow's other items, and the kernel's events at the places where they happened.
 *
 * Only what passes the flow's filters and the selection is delivered. Each thread's events come
 * in its own order, and its entries and exits always balance.
 */
#pragma once

#include "decode/flow/feed.h"
#include "decode/stack/tree.h"
#include "decode/walk/event.h"

struct walk_options {
	unsigned wants;
	bool inlines; /* inlined functions have frames, where there is DWARF */
	/*
	 * Each thread is selected from where it meets `switch_on` (NULL: from its start) to where
	 * it meets `switch_off` (NULL: to its end). Each is a function, "FUNCTION%return", or an
	 * event. If both name one function, the stretch ends when it returns.
	 */
	const char *switch_on, *switch_off;
	struct call_id call;       /* only this one, with its callees; the walk ends with it */
	uint64_t min_duration;     /* deliver only the kernel's events that last as long; 0: all */
	struct flow_filter filter; /* the flow's own, for the kernel's events */
};

struct walk;

/* The feed's flow must have been opened with `whole_threads`. The feed is copied. */
MUST_CHECK struct error *walk_open(const struct feed *feed, const struct walk_options *options,
				   struct walk **walk);

/* Accepts NULL. */
void walk_close(struct walk *walk);

/* The next event, valid until the next call; NULL after the last. */
MUST_CHECK struct error *walk_next(struct walk *walk, const struct walk_event **event);

/* The walk as a stage that applies the selection, for plain views. It must want WANT_FEED. */
struct feed walk_as_feed(struct walk *walk);

const struct call_tree *walk_tree(const struct walk *walk);

/* By the thread's index, which is below walk_thread_count(). Zeroed for one that was not seen. */
struct thread_sums walk_thread_sums(const struct walk *walk, size_t index);
size_t walk_thread_count(const struct walk *walk);

/* No entry that is yet to come is earlier than this. */
uint64_t walk_horizon(const struct walk *walk);

/* At the end: whether the options' `call` was seen to return, with no gap; and when it ended. */
bool walk_call_is_whole(const struct walk *walk);
uint64_t walk_call_end(const struct walk *walk);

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

/* At the end: adds what the user should be told, such as a `switch_on` that was never met. */
MUST_CHECK struct error *walk_take_notes(struct walk *walk, struct notes *notes);
