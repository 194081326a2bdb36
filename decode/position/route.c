/* Marks the stretches that are needed, and jumps at the end of each row of them. */
#include "decode/position/route.h"

/* A call may pass through two stubs, and the first after a jump only settles a view. */
#define FRAMES_PER_CALL 3
#define SETTLING_CALLS 4

struct route {
	struct index index;
	struct goal goal;
	bool *is_needed; /* of the stretch before each checkpoint */
	size_t at;       /* the checkpoint that the flow comes to next */
	bool has_jumped;
};

static bool is_in_time(const struct route *route, size_t checkpoint,
		       const struct flow_filter *filter)
{
	struct time_span reach = route->index.checkpoints.items[checkpoint].reach;

	return reach.start <= reach.end && reach.end >= filter->start_time &&
	       (!filter->end_time || reach.start <= filter->end_time);
}

static void need_time(struct route *route, const struct flow_filter *filter)
{
	for (size_t i = 0; i < route->index.checkpoints.count; i++)
		route->is_needed[i] = is_in_time(route, i, filter);
	/* Only a thread's next range tells where its last branch went. */
	array_for_each (marks, &route->index.threads)
		for (size_t i = 1; i < marks->count; i++)
			if (is_in_time(route, marks->items[i - 1].checkpoint, filter))
				route->is_needed[marks->items[i].checkpoint] = true;
}

static uint64_t count_at(const struct route *route, const struct thread_mark *mark)
{
	const struct thread_counts *counts = &mark->milestone.counts;

	return route->goal.kind == LAST_RANGES ? counts->ranges : counts->calls;
}

static void need_end(struct route *route, const struct thread_marks *marks)
{
	uint64_t wanted = route->goal.count;

	if (route->goal.kind == LAST_CALLS)
		wanted = FRAMES_PER_CALL * (wanted + SETTLING_CALLS);
	for (size_t i = marks->count; i-- > 0;) {
		if (count_at(route, array_last(marks)) - count_at(route, &marks->items[i]) > wanted)
			return;
		route->is_needed[marks->items[i].checkpoint] = true;
	}
}

static struct error *arrive(void *context)
{
	struct route *route = context;
	const struct index *index = &route->index;
	size_t last = index->checkpoints.count - 1, to = route->at;

	while (to < last && !route->is_needed[to + 1])
		to++;
	if (to != route->at) {
		TRY(index_seek(index, to));
		route->has_jumped = true;
	}
	while (to < last && route->is_needed[to + 1])
		to++;
	route->at = to;
	flow_set_watch(
		index->flow,
		(struct flow_watch){ to < last ? index->checkpoints.items[to].progress : FLOW_NEVER,
				     arrive, route });
	return NULL;
}

struct error *route_open(const struct feed *feed, struct walk *walk,
			 const struct index_options *options, struct goal goal,
			 struct route **result)
{
	if (goal.kind == WHOLE_TRACE || !index_is_worthwhile(feed, options))
		return NULL;
	struct route *route = *result = calloc(1, sizeof *route);

	TRY_ALLOC(route);
	route->goal = goal;
	TRY(index_open(&route->index, feed, walk, options));
	TRY_ALLOC(route->is_needed = calloc(route->index.checkpoints.count, sizeof(bool)));
	if (goal.kind == SOME_TIME)
		need_time(route, &options->flow.filter);
	else
		array_for_each (marks, &route->index.threads)
			need_end(route, marks);
	if (walk && !checkpoint_has_stacks(array_last(&route->index.checkpoints)))
		route->is_needed[route->index.checkpoints.count - 1] = true;
	return arrive(route);
}

struct error *route_mend_account(const struct route *route, struct account *account)
{
	if (!route || !route->has_jumped)
		return NULL;
	account->filtered = true;
	return route->goal.kind == SOME_TIME ? NULL : index_fill_account(&route->index, account);
}

void route_close(struct route *route)
{
	if (!route)
		return;
	index_close(&route->index);
	free(route->is_needed);
	free(route);
}
