/* Samples the trace's timestamps, groups them into bursts, and weeds out the wild ones. */
#include "decode/flow/clock/bursts.h"

#include "decode/flow/stream/survey.h"

#define MOST_BURSTS 4096
/* A source synchronises every 4 KiB, so a sample must be several times that to show any. */
#define SAMPLE_BYTES (16 * KIB)
#define FRAME_BYTES 16

/* What is known of one source while a sample is read. */
struct track {
	ARRAY(struct burst) done;
	struct burst open;
	uint64_t latest; /* the last timestamp, which `open` does not hold yet; 0 if none */
	bool is_open, in_kernel;
};

struct collector {
	const struct recording *recording;
	struct bursts *bursts;
	struct track *tracks; /* by source */
};

static struct error *add_burst(struct track *track, struct burst burst)
{
	struct burst *before = track->done.count ? array_last(&track->done) : NULL;

	if (!before || before->thread_id != burst.thread_id || before->chunk != burst.chunk) {
		burst.is_edge = true;
		if (before)
			before->is_edge = true;
	}
	TRY_ALLOC(array_push(&track->done, burst));
	return NULL;
}

/*
 * A trace unit also sends a timestamp when it is flushed or disabled, long after the thread has
 * gone. So the last one of a burst counts only if an exception asked for it.
 */
static struct error *close_burst(struct track *track)
{
	if (!track->is_open)
		return NULL;
	track->is_open = false;
	return add_burst(track, track->open);
}

static struct error *end_sample(struct track *track)
{
	struct burst bare = track->open;

	bare.first = bare.last = track->latest;
	bare.is_bare = bare.is_edge = true;
	TRY(close_burst(track));
	if (track->latest > track->open.last)
		TRY(add_burst(track, bare));
	track->latest = 0;
	track->in_kernel = false;
	return NULL;
}

static void count_stamp(struct bursts *bursts, uint64_t ticks)
{
	bursts->stamps++;
	if (ticks && (!bursts->lowest || ticks < bursts->lowest))
		bursts->lowest = ticks;
	bursts->highest = MAX(bursts->highest, ticks);
}

static struct error *visit_stamp(void *context, const struct stamp *stamp)
{
	struct collector *collector = context;
	struct track *track = &collector->tracks[stamp->source];

	count_stamp(collector->bursts, stamp->ticks);
	if (!stamp->ticks)
		return NULL;
	if (stamp->after_trace_on || stamp->thread_id != track->open.thread_id ||
	    stamp->ticks < track->latest) {
		TRY(close_burst(track));
		track->in_kernel = false;
	}
	if (track->is_open) {
		track->open.last = track->latest;
	} else if (!track->in_kernel) {
		/* In mid-stream, nothing tells whether the thread is still there. */
		bool is_sure = stamp->after_trace_on || stamp->exception != UNKNOWN_ID;

		track->open = (struct burst){
			.first = stamp->ticks,
			.last = stamp->ticks,
			.source = stamp->source,
			.chunk = stamp->chunk,
			.thread_id = stamp->thread_id,
			.is_bare = !is_sure,
		};
		track->is_open = true;
	}
	if (track->is_open && stamp->ticks > track->open.first)
		track->open.is_bare = false;
	track->latest = stamp->ticks;
	if (stamp->exception == UNKNOWN_ID || stamp->after_trace_on || !track->is_open)
		return NULL;
	track->open.last = stamp->ticks;
	track->in_kernel = !collector->recording->traces_kernel;
	return track->in_kernel ? close_burst(track) : NULL;
}

static struct error *read_sample(struct collector *collector, uint32_t chunk, uint64_t offset,
				 uint64_t size)
{
	TRY(survey_stamps(collector->recording, chunk, offset, size, visit_stamp, collector));
	for (size_t i = 0; i < collector->recording->sources.count; i++)
		TRY(end_sample(&collector->tracks[i]));
	return NULL;
}

/* The `index`th of `count` numbers that are spread from 0 to `last`, both included. */
static uint64_t spread(uint64_t index, uint64_t count, uint64_t last)
{
	return count > 1 ? (unsigned __int128)last * index / (count - 1) : 0;
}

/* A chunk's head and tail say the most: they lie next to the ends of its span. */
static struct error *read_chunk(struct collector *collector, uint32_t chunk, uint64_t budget)
{
	uint64_t size = collector->recording->chunks.items[chunk].size;
	uint64_t samples = MIN(MAX(budget / (4 * SAMPLE_BYTES), 2), 16);
	uint64_t each = budget / samples;

	if (size <= budget)
		return read_sample(collector, chunk, 0, size);
	for (uint64_t i = 0; i < samples; i++) {
		uint64_t offset = spread(i, samples, size - each);

		TRY(read_sample(collector, chunk, offset - offset % FRAME_BYTES,
				each + offset % FRAME_BYTES));
	}
	return NULL;
}

static struct error *read_chunks(struct collector *collector, uint64_t budget)
{
	const struct recording *recording = collector->recording;
	uint64_t count = recording->chunks.count, total = 0;

	array_for_each (chunk, &recording->chunks)
		total += chunk->size;
	if (!count)
		return NULL;
	uint64_t usual = MAX(MIN(total / count, 2 * SAMPLE_BYTES), KIB);
	uint64_t chosen = MIN(count, MAX(budget / usual, 2));
	uint64_t left = budget;

	for (uint64_t i = 0; i < chosen; i++) {
		uint32_t chunk = spread(i, chosen, count - 1);
		uint64_t share = total <= budget ? total : MAX(left / (chosen - i), usual);

		TRY(read_chunk(collector, chunk, share));
		left -= MIN(left, MIN(share, recording->chunks.items[chunk].size));
	}
	return NULL;
}

/*
 * A source's time never goes back, but damage makes it leap. Keeps the longest series of bursts
 * that is in order.
 */
static struct error *keep_ordered(const struct track *track, struct bursts *bursts)
{
	const struct burst *all = track->done.items;
	size_t count = track->done.count, longest = 0;

	if (!count)
		return NULL;
	AUTO_FREE size_t *ends =
		calloc(count, sizeof *ends); /* of the best series of each length */
	AUTO_FREE size_t *before = calloc(count, sizeof *before);

	TRY_ALLOC(ends && before);
	for (size_t i = 0; i < count; i++) {
		size_t low = 0, high = longest;

		while (low < high) {
			size_t middle = (low + high) / 2;

			if (all[ends[middle]].last <= all[i].first)
				low = middle + 1;
			else
				high = middle;
		}
		if (low < longest && all[ends[low]].last <= all[i].last)
			continue;
		before[i] = low ? ends[low - 1] : 0;
		ends[low] = i;
		longest = MAX(longest, low + 1);
	}
	for (size_t i = ends[longest - 1]; longest--; i = before[i])
		TRY_ALLOC(array_push(&bursts->list, all[i]));
	return NULL;
}

static int by_first(const void *left, const void *right)
{
	const struct burst *a = left, *b = right;

	return COMPARE(a->first, b->first)   ?:
	       COMPARE(a->source, b->source) ?:
	       COMPARE(a->last, b->last)     ?:
					       COMPARE(a->chunk, b->chunk);
}

/* Keeps an even choice of the edges, and one of the rest. */
static void thin_out(struct bursts *bursts)
{
	size_t totals[2] = { 0 }, seen[2] = { 0 }, kept = 0;

	array_for_each (burst, &bursts->list)
		totals[burst->is_edge]++;
	array_for_each (burst, &bursts->list) {
		size_t total = totals[burst->is_edge], index = seen[burst->is_edge]++;

		if (index % (total / (MOST_BURSTS / 2) + 1) == 0 || index == total - 1)
			bursts->list.items[kept++] = *burst;
	}
	bursts->list.count = kept;
}

struct error *bursts_survey(const struct recording *recording, uint64_t budget,
			    struct bursts *bursts)
{
	AUTO_FREE struct track *tracks = calloc(recording->sources.count + 1, sizeof *tracks);
	struct collector collector = { recording, bursts, tracks };

	*bursts = (struct bursts){ 0 };
	TRY_ALLOC(tracks);
	struct error *error = read_chunks(&collector, budget);

	for (size_t i = 0; i < recording->sources.count; i++) {
		error = error ?: keep_ordered(&tracks[i], bursts);
		array_free(&tracks[i].done);
	}
	array_sort(&bursts->list, by_first);
	thin_out(bursts);
	return error;
}
