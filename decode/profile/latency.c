/* Sorts whole calls into their functions' distributions, and counts the others apart. */
#include "decode/profile/latency.h"

#define MANY_CALLS 20

struct measurer {
	struct latency *latency; /* its functions go by index until the end */
	bool has_times;
};

static struct error *keep_if_slow(struct latency *latency, const struct call *call)
{
	size_t at = latency->slowest.count;

	while (at &&
	       call_weight(latency, &latency->slowest.items[at - 1]) < call_weight(latency, call))
		at--;
	if (at == MAX_SLOWEST)
		return NULL;
	TRY_ALLOC(array_extend(&latency->slowest, MIN(latency->slowest.count + 1, MAX_SLOWEST)));
	memmove(latency->slowest.items + at + 1, latency->slowest.items + at,
		(latency->slowest.count - at - 1) * sizeof *call);
	latency->slowest.items[at] = *call;
	return NULL;
}

/* A call from before the trace's first timestamp cannot be weighed against the others. */
static bool is_whole(const struct call *call, bool has_times)
{
	return !call->was_running && !call->is_cut &&
	       (!has_times || call->duration != UNKNOWN_TIME);
}

static struct error *add_call(void *context, const struct call *call)
{
	const struct measurer *measurer = context;
	struct latency *latency = measurer->latency;

	TRY_ALLOC(array_extend(&latency->functions, (size_t)call->function->index + 1));
	struct function_latency *row = &latency->functions.items[call->function->index];

	row->function = call->function;
	if (!is_whole(call, measurer->has_times)) {
		row->cut += !call->was_running;
		row->found_running += call->was_running && !call->is_cut;
		return NULL;
	}
	if (!row->instructions.count ||
	    call_weight(latency, call) > call_weight(latency, &row->slowest))
		row->slowest = *call;
	TRY(distribution_add(&row->instructions, call->instructions));
	if (measurer->has_times)
		TRY(distribution_add(&row->time, call->duration));
	return keep_if_slow(latency, call);
}

static int by_slowest(const void *one, const void *other, void *latency)
{
	const struct function_latency *a = one, *b = other;

	return COMPARE(latency_weights(latency, b)->max, latency_weights(latency, a)->max)
		       ?: COMPARE(b->instructions.count, a->instructions.count)
		       ?: strcmp(a->function->name, b->function->name)
		       ?: COMPARE(a->function->index, b->function->index);
}

/* The median of a few calls, such as the loader's, says little of what is usual. */
static void keep_outlier(struct latency *latency)
{
	uint64_t furthest = 0;
	bool is_of_many = false;

	latency->slowest.count = MIN(latency->slowest.count, 1);
	array_for_each (row, &latency->functions) {
		const struct distribution *weights = latency_weights(latency, row);
		bool has_many = weights->count >= MANY_CALLS;
		uint64_t excess =
			weights->count ? weights->max - distribution_percentile(weights, 50) : 0;

		if (excess && (COMPARE(has_many, is_of_many) ?: COMPARE(excess, furthest)) > 0) {
			furthest = excess;
			is_of_many = has_many;
			latency->slowest.items[0] = row->slowest;
		}
	}
}

struct error *measure_latency(struct walk *walk, const char *name, struct latency *latency)
{
	struct measurer measurer = { latency, walk_tells_time(walk) };
	size_t kept = 0;

	if (latency->by_time)
		TRY(walk_require_times(walk));
	TRY(visit_calls(walk,
			&(struct call_visitor){ name, .ended = add_call, .context = &measurer }));
	array_for_each (row, &latency->functions)
		if (row->function && (name || row->instructions.count || row->cut))
			latency->functions.items[kept++] = *row;
	latency->functions.count = kept;
	if (kept)
		qsort_r(latency->functions.items, kept, sizeof *latency->functions.items,
			by_slowest, latency);
	if (!name)
		keep_outlier(latency);
	return NULL;
}

void latency_free(struct latency *latency)
{
	array_for_each (row, &latency->functions) {
		array_free(&row->instructions.bins);
		array_free(&row->time.bins);
	}
	array_free(&latency->functions);
	array_free(&latency->slowest);
}

struct median_search {
	struct call_visitor visitor;
	const struct latency *latency;
	const struct function *function;
	uint64_t weight;
	bool has_times;
	struct call *found;
};

static struct error *check_call(void *context, const struct call *call)
{
	struct median_search *search = context;

	if (!search->visitor.is_done && call->function->index == search->function->index &&
	    is_whole(call, search->has_times) &&
	    call_weight(search->latency, call) == search->weight) {
		*search->found = *call;
		search->visitor.is_done = true;
	}
	return NULL;
}

struct error *find_median_call(struct walk *walk, const struct latency *latency,
			       const struct function_latency *row, struct call *median)
{
	struct median_search search = {
		.visitor = { row->function->name, .ended = check_call, .context = &search },
		.latency = latency,
		.function = row->function,
		.weight = distribution_percentile(latency_weights(latency, row), 50),
		.has_times = walk_tells_time(walk),
		.found = median,
	};

	TRY(visit_calls(walk, &search.visitor));
	return search.visitor.is_done ? NULL : error_new("the input changed while it was read");
}
