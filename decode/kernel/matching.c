/* Matches anchors by order, and the other events by time. */
#include "decode/kernel/matching.h"

#include "decode/kernel/syscalls.h"

/* An event further than this from a visit, beyond the clock's error, is not that visit's. */
#define TIME_REACH NS_PER_MS
#define ERRORS_IN_REACH 4

static bool is_anchor(const struct kernel_event *event)
{
	return event->kind == KERNEL_EVENT_SYSCALL ||
	       (event->kind == KERNEL_EVENT_FAULT && !event->sample->in_kernel);
}

static bool fits(const struct kernel_event *event, const struct visit *visit)
{
	if (event->kind == KERNEL_EVENT_FAULT)
		return visit->kind == VISIT_FAULT && event->sample->ip == visit->address;
	return visit->kind == VISIT_SYSCALL &&
	       (visit->syscall == UNKNOWN_SYSCALL || visit->syscall == event->syscall.number ||
		event->syscall.number == SYSCALL_RESTART || event->syscall.resumed);
}

static bool has_times(const struct match_rules *rules, const struct visit *visit)
{
	return rules->timed && visit->kind != VISIT_NONE && visit->start != UNKNOWN_TIME &&
	       visit->end != UNKNOWN_TIME;
}

static uint64_t reach(const struct match_rules *rules)
{
	return TIME_REACH + ERRORS_IN_REACH * rules->error;
}

static uint64_t apart(uint64_t a, uint64_t b)
{
	return a > b ? a - b : b - a;
}

static uint64_t distance(uint64_t time, const struct visit *visit)
{
	return time < visit->start ? visit->start - time
	       : time > visit->end ? time - visit->end
				   : 0;
}

/* The middle of a sleep lies in its visit even if the clock is off by nearly half its length. */
static uint64_t time_of(const struct kernel_event *event)
{
	return event->time + (event->end_time - event->time) / 2;
}

static uint64_t time_in(const struct kernel_event *event, const struct visit *visit)
{
	return visit->is_cut ? event->time : time_of(event);
}

static struct kernel_event *anchor_by_order(const struct event_cursor *cursor,
					    const struct match_rules *rules,
					    const struct visit *visit)
{
	struct kernel_event *event = cursor->next;

	/* A system call passes the faults that found no packet. */
	while (event < cursor->end &&
	       !(visit->kind == VISIT_SYSCALL ? event->kind == KERNEL_EVENT_SYSCALL
					      : is_anchor(event)))
		event++;
	if (event == cursor->end || !fits(event, visit))
		return NULL;
	/* Order is not enough if samples were dropped, and not every fault has one. */
	if (has_times(rules, visit) && (rules->lossy || visit->kind == VISIT_FAULT) &&
	    distance(event->time, visit) > reach(rules))
		return NULL;
	return event;
}

static struct kernel_event *anchor_by_time(const struct event_cursor *cursor,
					   const struct match_rules *rules,
					   const struct visit *visit)
{
	struct kernel_event *best = NULL;
	uint64_t best_miss = UINT64_MAX;

	for (struct kernel_event *event = cursor->next; event < cursor->end; event++) {
		if (event->time > visit->end &&
		    event->time - visit->end > MIN(reach(rules), best_miss))
			break;
		if (cursor->in_step && visit->kind == VISIT_FAULT &&
		    event->kind == KERNEL_EVENT_SYSCALL)
			break;
		if (!is_anchor(event) || !fits(event, visit) ||
		    distance(event->time, visit) > reach(rules))
			continue;
		uint64_t miss = apart(event->time, visit->start);

		if (!visit->is_cut && event->kind == KERNEL_EVENT_SYSCALL &&
		    event->syscall.returned)
			miss = miss / 2 + apart(event->end_time, visit->end) / 2;
		else if (event->kind == KERNEL_EVENT_FAULT)
			miss = distance(event->time, visit);
		if (miss < best_miss) {
			best = event;
			best_miss = miss;
		}
	}
	return best;
}

static struct kernel_event *find_anchor(const struct event_cursor *cursor,
					const struct match_rules *rules, const struct visit *visit)
{
	struct kernel_event *anchor = NULL;

	if (visit->kind == VISIT_SYSCALL ? !rules->has_syscalls
					 : visit->kind != VISIT_FAULT || !rules->has_faults)
		return NULL;
	if (cursor->in_step)
		anchor = anchor_by_order(cursor, rules, visit);
	return anchor || !has_times(rules, visit) ? anchor : anchor_by_time(cursor, rules, visit);
}

/* For an event that is outside every anchor: the nearer of this visit and the one before. */
static struct visit *nearer_visit(struct event_cursor *cursor, const struct match_rules *rules,
				  const struct kernel_event *event, struct visit *visit)
{
	if (!has_times(rules, visit))
		return NULL;
	uint64_t time = time_in(event, visit);

	if (has_times(rules, &cursor->previous) &&
	    distance(time, &cursor->previous) < distance(time, visit))
		visit = &cursor->previous;
	return distance(time, visit) <= reach(rules) ? visit : NULL;
}

static struct error *deliver_next(struct event_cursor *cursor, const struct match_rules *rules,
				  struct visit *visit)
{
	return rules->deliver(rules->context, cursor->next++, visit);
}

static struct error *deliver_anchor(struct event_cursor *cursor, const struct match_rules *rules,
				    const struct kernel_event *anchor, struct visit *visit)
{
	while (cursor->next < anchor)
		TRY(deliver_next(cursor, rules,
				 is_anchor(cursor->next)
					 ? NULL
					 : nearer_visit(cursor, rules, cursor->next, visit)));
	do
		TRY(deliver_next(cursor, rules, visit));
	while (cursor->next < cursor->end && cursor->next->time <= anchor->end_time &&
	       !is_anchor(cursor->next));
	return NULL;
}

static struct error *deliver_by_time(struct event_cursor *cursor, const struct match_rules *rules,
				     struct visit *visit)
{
	uint64_t end = visit->end + (visit->is_cut ? rules->error : 0);

	while (cursor->next < cursor->end && time_in(cursor->next, visit) <= end) {
		const struct kernel_event *event = cursor->next;
		struct visit *owner = nearer_visit(cursor, rules, event, visit);

		if (is_anchor(event) && visit->kind != VISIT_UNSEEN) {
			/* Its packet may still come. */
			if (owner || visit->is_cut ||
			    (cursor->in_step && event->kind == KERNEL_EVENT_SYSCALL))
				break;
		}
		TRY(deliver_next(cursor, rules, owner));
	}
	return NULL;
}

struct error *match_visit(struct event_cursor *cursor, const struct match_rules *rules,
			  struct visit *visit)
{
	const struct kernel_event *anchor = find_anchor(cursor, rules, visit);

	if (visit->kind == VISIT_UNSEEN)
		cursor->in_step = false;
	else if (rules->has_syscalls ? visit->kind == VISIT_SYSCALL : anchor != NULL)
		cursor->in_step = anchor;
	if (anchor)
		TRY(deliver_anchor(cursor, rules, anchor, visit));
	if (has_times(rules, visit))
		TRY(deliver_by_time(cursor, rules, visit));
	cursor->previous = *visit;
	return NULL;
}

struct error *deliver_unmatched(struct event_cursor *cursor, const struct match_rules *rules,
				uint64_t time)
{
	while (cursor->next < cursor->end && cursor->next->time < time)
		TRY(deliver_next(cursor, rules, NULL));
	return NULL;
}

bool event_is_due(const struct event_cursor *cursor, uint64_t time)
{
	return cursor->next < cursor->end && time != UNKNOWN_TIME && time_of(cursor->next) <= time;
}
