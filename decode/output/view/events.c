/* The events view: everything in the flow but its ranges, and the kernel's events among them. */
#include "common/units.h"
#include "decode/output/kernel_events.h"
#include "decode/output/view/listing.h"
#include "decode/output/view/views.h"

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

static struct error *list_kernel_event(struct listing *listing, const struct walk *walk,
				       const struct walk_event *moment)
{
	const struct kernel_event *event = moment->event;
	const struct origin origin = {
		.time = listing->feed->recording->has_times ? event->time : UNKNOWN_TIME,
		.source = UNKNOWN_ID,
		.trace_id = UNKNOWN_ID,
		.cpu = event->cpu,
		.thread = moment->thread,
	};
	struct json json;

	TRY(listing_begin_line(listing, kernel_event_type(event), &origin, &json));
	if (listing->json) {
		TRY(json_kernel_event(&json, walk, moment));
	} else {
		print_kernel_event(listing->out, event);
		if (event->duration != UNKNOWN_TIME)
			fprintf(listing->out, "  <%s>", format_duration(event->duration).text);
	}
	return listing_end_line(listing, &json);
}

static struct error *list_moments(struct listing *listing, struct walk *walk, bool only_slow)
{
	struct resumption held = { 0 };

	for (;;) {
		const struct walk_event *moment;

		TRY(walk_next(walk, &moment));
		if (!moment)
			return release(listing, &held);
		if (moment->kind == WALK_KERNEL)
			TRY(list_kernel_event(listing, walk, moment));
		else if (!only_slow || moment->item.kind == ITEM_GAP)
			TRY(list_item(listing, &held, &moment->item));
	}
}

struct error *events_view(const struct feed *feed, struct walk *walk,
			  const struct view_options *options, FILE *out)
{
	struct listing listing;
	struct error *error = listing_open(&listing, feed, options->json, out);

	return listing_close(&listing,
			     error ? error : list_moments(&listing, walk, options->only_slow));
}
