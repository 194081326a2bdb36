/* --switch-on and --switch-off: which functions and events turn a thread's selection on and off. */
#pragma once

#include "common/notes.h"
#include "decode/kernel/kernel_event.h"
#include "decode/stack/function.h"

struct switch_point {
	const char *text; /* as given, or NULL */
	size_t length;    /* of the name in it */
	bool at_return;
	bool was_met;
};

struct switches {
	struct switch_point on, off;
	bool by_stack; /* both name one function: a thread is on while that is on its stack */
};

/* The start or the end of a call or an event. */
enum edge {
	EDGE_START,
	EDGE_END,
};

struct switches switches_of(const char *on, const char *off);

static inline bool switches_are_given(const struct switches *switches)
{
	return switches->on.text || switches->off.text;
}

/* Whether `function` is the one of `by_stack`. */
bool switches_hold(struct switches *switches, const struct function *function);

/* Each returns what `is_on` becomes. */
bool switch_at_function(struct switches *switches, bool is_on, const struct function *function,
			enum edge edge);
bool switch_at_event(struct switches *switches, bool is_on, const struct kernel_event *event,
		     enum edge edge);

MUST_CHECK struct error *switches_take_notes(const struct switches *switches, struct notes *notes);
