/* --switch-on and --switch-off: which functions and events start and stop a thread's selection. */
#pragma once

#include "common/notes.h"
#include "decode/kernel/kernel_event.h"
#include "decode/stack/function.h"

/* A function or an event. */
struct selection_bound {
	const char *text; /* as given, or NULL */
	size_t length;    /* of the name in it */
	bool at_return;
	bool was_met;
};

struct selection {
	struct selection_bound start, stop;
	bool by_stack; /* both name one function: a thread is on while that is on its stack */
};

/* The start or the end of a call or an event. */
enum edge {
	EDGE_START,
	EDGE_END,
};

struct selection selection_of(const char *start, const char *stop);

static inline bool selection_is_given(const struct selection *selection)
{
	return selection->start.text || selection->stop.text;
}

/* Whether `function` is the one of `by_stack`. */
bool selection_holds(struct selection *selection, const struct function *function);

/* Each returns what `is_on` becomes. */
bool selection_at_function(struct selection *selection, bool is_on, const struct function *function,
			   enum edge edge);
bool selection_at_event(struct selection *selection, bool is_on, const struct kernel_event *event,
			enum edge edge);

MUST_CHECK struct error *selection_take_notes(const struct selection *selection,
					      struct notes *notes);
