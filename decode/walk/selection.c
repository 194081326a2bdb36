/* Matches the switches' names. */
#include "decode/walk/selection.h"

#define RETURN_SUFFIX "%return"

static struct switch_point point_of(const char *text)
{
	struct switch_point point = { text, .length = text ? strlen(text) : 0 };

	point.at_return = point.length > strlen(RETURN_SUFFIX) &&
			  strcmp(text + point.length - strlen(RETURN_SUFFIX), RETURN_SUFFIX) == 0;
	if (point.at_return)
		point.length -= strlen(RETURN_SUFFIX);
	return point;
}

struct switches switches_of(const char *on, const char *off)
{
	struct switches switches = { point_of(on), .off = point_of(off) };

	switches.by_stack = on && off && !switches.on.at_return &&
			    switches.on.length == switches.off.length &&
			    memcmp(on, off, switches.on.length) == 0;
	return switches;
}

static bool names_function(const struct switch_point *point, const struct function *function)
{
	return point->text && function_is_named(function, point->text, point->length);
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

static bool names_event(const struct switch_point *point, const struct kernel_event *event,
			enum edge edge)
{
	if (!point->text)
		return false;
	if (event->kind == KERNEL_EVENT_SYSCALL)
		return names_syscall(point->text, event, edge);
	return edge == EDGE_START && strcmp(point->text, event->name) == 0;
}

static bool turn(struct switches *switches, bool is_on, bool meets_on, bool meets_off)
{
	switches->on.was_met |= meets_on;
	switches->off.was_met |= meets_off;
	return is_on ? !meets_off : meets_on;
}

bool switches_hold(struct switches *switches, const struct function *function)
{
	bool holds = switches->by_stack && names_function(&switches->on, function);

	return turn(switches, false, holds, holds);
}

bool switch_at_function(struct switches *switches, bool is_on, const struct function *function,
			enum edge edge)
{
	bool at_return = edge == EDGE_END;

	if (switches->by_stack)
		return is_on;
	return turn(switches, is_on,
		    switches->on.at_return == at_return && names_function(&switches->on, function),
		    switches->off.at_return == at_return &&
			    names_function(&switches->off, function));
}

bool switch_at_event(struct switches *switches, bool is_on, const struct kernel_event *event,
		     enum edge edge)
{
	return turn(switches, is_on, names_event(&switches->on, event, edge),
		    names_event(&switches->off, event, edge));
}

static struct error *note_if_unmet(const struct switch_point *point, const char *option,
				   struct notes *notes)
{
	if (!point->text || point->was_met)
		return NULL;
	return notes_add(notes, "%s: no thread met a function or a recorded event called '%s'",
			 option, point->text);
}

struct error *switches_take_notes(const struct switches *switches, struct notes *notes)
{
	TRY(note_if_unmet(&switches->on, "--switch-on", notes));
	return note_if_unmet(&switches->off, "--switch-off", notes);
}
