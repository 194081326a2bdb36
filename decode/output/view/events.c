/* The events view: everything in the flow but its ranges, and the kernel's events among them. */
#include "common/units.h"
#include "decode/output/kernel_events.h"
#include "decode/output/view/listing.h"

#define MOST_HELD 4

/*
 * The walk gives what a thread did in the kernel when it runs again, which is after its trace has
 * resumed. Those lines are held back, so that the thread's times keep rising.
 */
struct resumption {
	struct item items[MOST_HELD];
	int count;
};

static struct error *release(struct listing *listing, struct resumption *held)
{
	for (int i = 0; i < held->count; i++)
		TRY(listing_event(listing, &held->items[i]));
	held->count = 0;
	return NULL;
}

static struct error *list_item(struct listing *listing, struct resumption *held,
			       const struct item *item)
{
	bool resumes = item->kind == ITEM_TRACE_ON || item->kind == ITEM_CONTEXT;

	if (!resumes || held->count == MOST_HELD)
		TRY(release(listing, held));
	if (item->kind == ITEM_RANGES)
		return listing_note(listing, item);
	if (!resumes)
		return listing_event(listing, item);
	held->items[held->count++] = *item;
	return NULL;
}

static struct error *list_kernel_event(struct listing *listing, const struct walk_event *event)
{
	const struct kernel_event *kernel = event->event;
	const struct origin origin = {
		.time = listing->feed->recording->has_times ? kernel->time : UNKNOWN_TIME,
		.source = UNKNOWN_ID,
		.trace_id = UNKNOWN_ID,
		.cpu = kernel->cpu,
		.thread = event->thread,
	};
	struct json json;

	TRY(listing_begin_line(listing, kernel_event_type(kernel), &origin, &json));
	if (listing->json) {
		TRY(json_kernel_event(&json, listing->walk, event));
	} else {
		print_kernel_event(listing->out, kernel);
		if (kernel->duration != UNKNOWN_TIME)
			fprintf(listing->out, "  <%s>", format_duration(kernel->duration).text);
	}
	return listing_end_line(listing, &json);
}

/* With `only_slow`, gaps are the only items of the flow that are shown. */
static struct error *list_events(struct listing *listing, struct walk *walk, bool only_slow)
{
	struct resumption held = { 0 };

	for (;;) {
		const struct walk_event *event;

		TRY(walk_next(walk, &event));
		if (!event)
			return release(listing, &held);
		if (event->kind == WALK_KERNEL)
			TRY(list_kernel_event(listing, event));
		else if (!only_slow || event->item.kind == ITEM_GAP)
			TRY(list_item(listing, &held, &event->item));
	}
}

static struct error *write_events(struct job *job)
{
	struct listing listing;
	struct error *error = listing_open(&listing, job);

	return listing_close(&listing,
			     error ? error
				   : list_events(&listing, job->walk, job->options.min_duration));
}

const struct output events_view = {
	.name = "events",
	.help = "system calls, faults, exceptions, contexts and gaps; needs no code",
	.takes = TAKES_MIN_DURATION,
	.needs = { STAGE_WALK, .wants = WANT_RANGES | WANT_ITEMS | WANT_KERNEL, .inlines = true,
		   .no_code = true },
	.write = write_events,
};
