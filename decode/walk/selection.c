/* Matches functions and events against the names that were given. */
#include "decode/walk/selection.h"

#include "common/advice.h"

#define RETURN_SUFFIX "%return"

static struct selection_bound bound_of(const char *text)
{
	struct selection_bound bound = { text, .length = text ? strlen(text) : 0 };

	bound.at_return = bound.length > strlen(RETURN_SUFFIX) &&
			  strcmp(text + bound.length - strlen(RETURN_SUFFIX), RETURN_SUFFIX) == 0;
	if (bound.at_return)
		bound.length -= strlen(RETURN_SUFFIX);
	return bound;
}

struct selection selection_of(const char *start, const char *stop)
{
	struct selection selection = { bound_of(start), .stop = bound_of(stop) };

	selection.by_stack = start && stop && !selection.start.at_return &&
			     selection.start.length == selection.stop.length &&
			     memcmp(start, stop, selection.start.length) == 0;
	return selection;
}

static bool names_function(const struct selection_bound *bound, const struct function *function)
{
	return bound->text && function_is_named(function, bound->text, bound->length);
}

/* System calls go by the names of the kernel's tracepoints for them. */
static bool names_syscall(const char *text, const struct kernel_event *event, enum edge edge)
{
	const char *any = edge == EDGE_START ? "raw_syscalls:sys_enter" : "raw_syscalls:sys_exit";
	const char *prefix = edge == EDGE_START ? "syscalls:sys_enter_" : "syscalls:sys_exit_";

	if (edge == EDGE_START ? event->syscall.resumed : event->syscall.interrupted)
		return false;
	return strcmp(text, any) == 0 || (strncmp(text, prefix, strlen(prefix)) == 0 &&
					  strcmp(text + strlen(prefix), event->name) == 0);
}

static bool names_event(const struct selection_bound *bound, const struct kernel_event *event,
			enum edge edge)
{
	if (!bound->text)
		return false;
	if (event->kind == KERNEL_EVENT_SYSCALL)
		return names_syscall(bound->text, event, edge);
	return edge == EDGE_START && strcmp(bound->text, event->name) == 0;
}

static bool pass(struct selection *selection, bool is_on, bool meets_start, bool meets_stop)
{
	selection->start.was_met |= meets_start;
	selection->stop.was_met |= meets_stop;
	return is_on ? !meets_stop : meets_start;
}

bool selection_holds(struct selection *selection, const struct function *function)
{
	bool holds = selection->by_stack && names_function(&selection->start, function);

	return pass(selection, false, holds, holds);
}

bool selection_at_function(struct selection *selection, bool is_on, const struct function *function,
			   enum edge edge)
{
	bool at_return = edge == EDGE_END;

	if (selection->by_stack)
		return is_on;
	return pass(selection, is_on,
		    selection->start.at_return == at_return &&
			    names_function(&selection->start, function),
		    selection->stop.at_return == at_return &&
			    names_function(&selection->stop, function));
}

bool selection_at_event(struct selection *selection, bool is_on, const struct kernel_event *event,
			enum edge edge)
{
	return pass(selection, is_on, names_event(&selection->start, event, edge),
		    names_event(&selection->stop, event, edge));
}

static struct error *note_if_unmet(const struct selection_bound *bound, const char *option,
				   struct notes *notes)
{
	if (!bound->text || bound->was_met)
		return NULL;
	return notes_add(notes, "%s: no thread met a function or a recorded event called '%s'",
			 option, bound->text);
}

struct error *selection_take_notes(const struct selection *selection, struct notes *notes)
{
	TRY(note_if_unmet(&selection->start, FLAG_SWITCH_ON, notes));
	return note_if_unmet(&selection->stop, FLAG_SWITCH_OFF, notes);
}
