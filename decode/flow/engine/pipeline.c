/* One thread at a time cuts; then it decodes what it cut, while the next one cuts. */
#include "decode/flow/engine/pipeline.h"

#include <sched.h>
#include <signal.h>

#include "decode/flow/engine/cut.h"
#include "decode/flow/engine/fast.h"
#include "decode/flow/engine/opencsd.h"

/* More threads would only wait for the one that takes the pieces, and cost memory. */
#define MAX_JOBS 12
#define MAX_AHEAD 16 /* in pieces of the usual size */
#define USUAL_PIECE_SIZE (32 * KIB)
#define MOST_KEPT_OUTPUT MIB /* of a long piece, for the next to use */
#define MOST_YIELDS 256      /* then a thread sleeps */

struct queue {
	struct piece *first, *last; /* cut, and not yet handed out */
	struct piece *handed;
	struct cutter cutter;
	bool exhausted, is_held;
	uint64_t position, ticks; /* of what is to be cut next; the latter is 0 if unknown */
};

struct worker {
	struct pipeline *pipeline;
	pthread_t thread;
	struct fast *fast;
	struct opencsd **decoders; /* by source, made when first needed */
	void *scratch;             /* the digester's */
	unsigned yields;
};

struct pipeline {
	struct decoding *decoding;
	size_t source_count;
	struct streams *streams;
	struct worker workers[MAX_JOBS]; /* the first is the calling thread */
	int jobs, started;
	bool needs_threads;

	pthread_mutex_t lock; /* guards the rest */
	pthread_cond_t can_cut, progressed;
	struct queue *queues;
	struct piece *spares;
	size_t ahead, most_ahead;
	bool cutting, stopping;
	struct error *error; /* of a thread that had no piece to put it in */
};

static struct error *decode(struct worker *worker, struct piece *piece, struct opencsd *open)
{
	struct decoding *decoding = worker->pipeline->decoding;
	struct opencsd **decoder = &worker->decoders[piece->source];

	piece->by_fast_path = false;
	if (!worker->fast)
		TRY(fast_new(decoding, &worker->fast));
	if (!decoding->opencsd_only)
		TRY(fast_decode(worker->fast, piece));
	if (piece->by_fast_path)
		return NULL;
	if (open) {
		opencsd_free(*decoder);
		*decoder = open;
	} else if (!*decoder) {
		TRY(opencsd_new(decoding, piece->source, decoder));
	}
	TRY(opencsd_decode(*decoder, piece));
	if (piece->open_ended)
		piece->open_decoder = TAKE(*decoder);
	return NULL;
}

/* Whether the merge will leave the time that the batch took as it is. */
static bool has_settled_times(const struct item *item)
{
	return item->end_time == UNKNOWN_TIME || (item->thread && item->time != UNKNOWN_TIME);
}

static struct error *digest(struct worker *worker, struct piece *piece)
{
	const struct decoding *decoding = worker->pipeline->decoding;

	piece->digests.count = 0;
	array_for_each (entry, &piece->entries) {
		struct item item = entry->item;
		size_t start = piece->digests.count;

		if (!decoding_has_times(decoding))
			item.time = item.end_time = UNKNOWN_TIME;
		if (item.kind != ITEM_RANGES || item.has_unlearnt || !has_settled_times(&item))
			continue;
		piece_place_batch(piece, entry, &item);
		TRY(decoding->digester.digest(decoding->digester.context, &worker->scratch, &item,
					      &piece->digests));
		entry->digest = piece->digests.count > start ? start + 1 : 0;
	}
	return NULL;
}

/* In a tight loop a byte of trace gives 192 bytes of ranges, so long pieces are rationed. */
static size_t weight_of(const struct piece *piece)
{
	return 1 + piece->bytes.count / USUAL_PIECE_SIZE;
}

static void recycle(struct pipeline *pipeline, struct piece *piece)
{
	if (!piece)
		return;
	if (weight_of(piece) > 1 && piece_output_size(piece) > MOST_KEPT_OUTPUT)
		piece_shed_output(piece);
	opencsd_free(TAKE(piece->open_decoder));
	error_free(TAKE(piece->error));
	piece->next = pipeline->spares;
	pipeline->spares = piece;
}

static void enqueue(struct pipeline *pipeline, struct queue *queue, struct piece *piece)
{
	piece->next = NULL;
	piece->decoded = piece->error;
	*(queue->first ? &queue->last->next : &queue->first) = piece;
	queue->last = piece;
	pipeline->ahead += weight_of(piece);
}

/* Cuts the source's next piece with the lock released. NULL if there is none. */
static struct piece *cut(struct pipeline *pipeline, uint32_t source)
{
	struct queue *queue = &pipeline->queues[source];
	struct piece *piece = pipeline->spares ?: calloc(1, sizeof *piece);
	bool found = false;

	if (!piece) {
		pipeline->error = error_no_memory();
		pipeline->stopping = true;
		pthread_cond_signal(&pipeline->progressed);
		return NULL;
	}
	pipeline->spares = piece->next;
	pipeline->cutting = true;
	pthread_mutex_unlock(&pipeline->lock);
	piece->error = cut_piece(pipeline->decoding, pipeline->streams, source, &queue->cutter,
				 piece, &found);
	pthread_mutex_lock(&pipeline->lock);
	pipeline->cutting = false;
	for (uint32_t i = 0; i < pipeline->source_count; i++)
		if (i == source || pipeline->queues[i].is_held)
			pipeline->queues[i].position = streams_position(pipeline->streams, i);
	queue->ticks = piece->closing.ticks;
	queue->exhausted = !found || piece->error;
	if (found || piece->error)
		enqueue(pipeline, queue, piece);
	else
		recycle(pipeline, TAKE(piece));
	if (pipeline->ahead < pipeline->most_ahead)
		pthread_cond_signal(&pipeline->can_cut);
	pthread_cond_signal(&pipeline->progressed);
	return piece;
}

static void decode_unlocked(struct worker *worker, struct piece *piece, struct opencsd *open)
{
	struct pipeline *pipeline = worker->pipeline;
	/* Digesting adds to the work, so it pays only while the calling thread falls behind. */
	const bool digests =
		worker != pipeline->workers && pipeline->ahead > pipeline->most_ahead / 2;

	pthread_mutex_unlock(&pipeline->lock);
	piece->error = decode(worker, piece, open);
	if (!piece->error && piece->stretches.count && digests)
		piece->error = digest(worker, piece);
	pthread_mutex_lock(&pipeline->lock);
	piece->decoded = true;
	pthread_cond_signal(&pipeline->progressed);
}

/* A piece that continues another is left for pipeline_next(), which takes them in order. */
static void produce(struct worker *worker, uint32_t source)
{
	struct piece *piece = cut(worker->pipeline, source);

	if (piece && !piece->decoded && !piece->continues)
		decode_unlocked(worker, piece, NULL);
}

/* The merge goes by time, and a CPU's trace may be stored long after another's of the same time. */
static bool is_needed_sooner(const struct queue *a, const struct queue *b)
{
	return a->ticks && b->ticks ? a->ticks < b->ticks : a->position < b->position;
}

/* Works ahead on the source that is furthest back. False if there is nothing to do. */
static bool work_ahead(struct worker *worker)
{
	struct pipeline *pipeline = worker->pipeline;
	const struct queue *best = NULL;

	if (pipeline->cutting || pipeline->ahead >= pipeline->most_ahead)
		return false;
	for (const struct queue *queue = pipeline->queues;
	     queue < pipeline->queues + pipeline->source_count; queue++)
		if (!queue->exhausted && !queue->is_held &&
		    (!best || is_needed_sooner(queue, best)))
			best = queue;
	if (best)
		produce(worker, best - pipeline->queues);
	return best;
}

/* It may return early. A cut is mostly over sooner than a thread could sleep and be woken. */
static void await(struct worker *worker, pthread_cond_t *condition)
{
	struct pipeline *pipeline = worker->pipeline;

	if (!pipeline->cutting || ++worker->yields % MOST_YIELDS == 0) {
		pthread_cond_wait(condition, &pipeline->lock);
		return;
	}
	pthread_mutex_unlock(&pipeline->lock);
	sched_yield();
	pthread_mutex_lock(&pipeline->lock);
}

static void *work(void *argument)
{
	struct worker *worker = argument;
	struct pipeline *pipeline = worker->pipeline;

	pthread_mutex_lock(&pipeline->lock);
	while (!pipeline->stopping)
		if (!work_ahead(worker))
			await(worker, &pipeline->can_cut);
	pthread_mutex_unlock(&pipeline->lock);
	return NULL;
}

static struct error *await_piece(struct pipeline *pipeline, uint32_t source, struct opencsd **open)
{
	struct queue *queue = &pipeline->queues[source];
	struct worker *self = pipeline->workers;

	while (queue->first ? !queue->first->decoded : !queue->exhausted) {
		if (pipeline->stopping)
			return TAKE(pipeline->error) ?: error_new("decoding has already failed");
		if (queue->first && queue->first->continues)
			decode_unlocked(self, queue->first, TAKE(*open));
		else if (!queue->first && !pipeline->cutting)
			produce(self, source);
		else if (!work_ahead(self))
			await(self, &pipeline->progressed);
	}
	return NULL;
}

/* Waking a thread can cost as much as decoding a piece, so it waits until there is room for many.
 */
static bool is_worth_waking(const struct pipeline *pipeline)
{
	return pipeline->ahead <= MAX(pipeline->most_ahead / 2, (size_t)pipeline->started);
}

/* If a thread cannot be started, the others do its share. Signals stay the caller's. */
static void start_threads(struct pipeline *pipeline)
{
	sigset_t all, old;

	pipeline->needs_threads = false;
	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &old);
	for (struct worker *worker = pipeline->workers + 1;
	     worker < pipeline->workers + pipeline->jobs; worker++) {
		if (pthread_create(&worker->thread, NULL, work, worker) != 0)
			break;
		pipeline->started++;
	}
	pthread_sigmask(SIG_SETMASK, &old, NULL);
}

struct error *pipeline_next(struct pipeline *pipeline, uint32_t source, struct piece **piece)
{
	struct queue *queue = &pipeline->queues[source];
	struct opencsd *open = queue->handed ? TAKE(queue->handed->open_decoder) : NULL;

	if (pipeline->needs_threads)
		start_threads(pipeline);
	pthread_mutex_lock(&pipeline->lock);
	queue->is_held = false;
	recycle(pipeline, TAKE(queue->handed));
	struct error *error = await_piece(pipeline, source, &open);

	if (!error && queue->first) {
		queue->handed = queue->first;
		queue->first = queue->first->next;
		pipeline->ahead -= weight_of(queue->handed);
		/* Pieces are slow until their blocks are learnt, so few go ahead at first. */
		pipeline->most_ahead += pipeline->jobs > 1 && pipeline->most_ahead < MAX_AHEAD;
		error = TAKE(queue->handed->error);
		if (is_worth_waking(pipeline))
			pthread_cond_signal(&pipeline->can_cut);
	}
	pipeline->stopping |= error != NULL;
	pthread_mutex_unlock(&pipeline->lock);
	opencsd_free(open);
	*piece = error ? NULL : queue->handed;
	return error;
}

void pipeline_hold(struct pipeline *pipeline)
{
	for (size_t source = 0; source < pipeline->source_count; source++)
		pipeline->queues[source].is_held = true;
}

/* What is read for the others mostly takes a held source along, and then this reads nothing. */
struct error *pipeline_probe(struct pipeline *pipeline, uint32_t source, uint64_t *position)
{
	struct queue *queue = &pipeline->queues[source];
	struct error *error = NULL;

	pthread_mutex_lock(&pipeline->lock);
	while (queue->position <= *position && pipeline->cutting)
		pthread_cond_wait(&pipeline->progressed, &pipeline->lock);
	while (queue->position <= *position && !error) {
		queue->position = streams_position(pipeline->streams, source);
		if (queue->position > *position || !streams_is_dry(pipeline->streams, source))
			break;
		error = streams_read_on(pipeline->streams, source);
	}
	*position = queue->position;
	pthread_mutex_unlock(&pipeline->lock);
	return error;
}

static struct error *equip(struct pipeline *pipeline, struct worker *worker)
{
	worker->pipeline = pipeline;
	TRY_ALLOC(worker->decoders = calloc(pipeline->source_count + 1, sizeof *worker->decoders));
	return NULL;
}

void pipeline_stop(struct pipeline *pipeline)
{
	pthread_mutex_lock(&pipeline->lock);
	pipeline->stopping = true;
	pthread_cond_broadcast(&pipeline->can_cut);
	pthread_mutex_unlock(&pipeline->lock);
	for (; pipeline->started; pipeline->started--)
		pthread_join(pipeline->workers[pipeline->started].thread, NULL);
	for (size_t source = 0; pipeline->queues && source < pipeline->source_count; source++) {
		struct queue *queue = &pipeline->queues[source];

		recycle(pipeline, queue->handed);
		for (struct piece *piece = queue->first, *next; piece; piece = next) {
			next = piece->next;
			recycle(pipeline, piece);
		}
		*queue = (struct queue){ 0 };
	}
	pipeline->ahead = 0;
	streams_close(TAKE(pipeline->streams));
}

struct error *pipeline_seek(struct pipeline *pipeline, const struct piece_origin *origins)
{
	const struct decoding *decoding = pipeline->decoding;

	pipeline_stop(pipeline);
	TRY(streams_open(decoding->recording, decoding->clock.method == CLOCK_METHOD_NONE,
			 &pipeline->streams));
	for (size_t source = 0; origins && source < pipeline->source_count; source++) {
		const struct piece_origin *origin = &origins[source];

		streams_aim(pipeline->streams, source, origin->exists ? &origin->position : NULL);
		pipeline->queues[source].cutter.in_segment = !origin->is_first;
	}
	pipeline->stopping = false;
	pipeline->needs_threads = true;
	return NULL;
}

static struct error *start(struct pipeline *pipeline, int jobs)
{
	pipeline->jobs = jobs;
	TRY_ALLOC(pipeline->queues = calloc(pipeline->source_count + 1, sizeof *pipeline->queues));
	for (int i = 0; i < jobs; i++)
		TRY(equip(pipeline, &pipeline->workers[i]));
	return pipeline_seek(pipeline, NULL);
}

struct error *pipeline_open(struct decoding *decoding, int jobs, struct pipeline **result)
{
	struct pipeline *pipeline = malloc(sizeof *pipeline);

	TRY_ALLOC(pipeline);
	*pipeline = (struct pipeline){
		.decoding = decoding,
		.source_count = decoding->recording->sources.count,
		.lock = PTHREAD_MUTEX_INITIALIZER,
		.can_cut = PTHREAD_COND_INITIALIZER,
		.progressed = PTHREAD_COND_INITIALIZER,
	};
	struct error *error = start(pipeline, MIN(MAX(jobs, 1), MAX_JOBS));

	if (error)
		pipeline_close(TAKE(pipeline));
	*result = pipeline;
	return error;
}

static void free_pieces(struct piece *piece)
{
	for (struct piece *next; piece; piece = next) {
		next = piece->next;
		piece_free(piece);
	}
}

void pipeline_close(struct pipeline *pipeline)
{
	if (!pipeline)
		return;
	pipeline_stop(pipeline);
	for (struct worker *worker = pipeline->workers; worker < pipeline->workers + MAX_JOBS;
	     worker++) {
		for (size_t source = 0; worker->decoders && source < pipeline->source_count;
		     source++)
			opencsd_free(worker->decoders[source]);
		free(worker->decoders);
		fast_free(worker->fast);
		if (worker->scratch)
			pipeline->decoding->digester.free_scratch(worker->scratch);
	}
	free_pieces(pipeline->spares);
	free(pipeline->queues);
	error_free(pipeline->error);
	free(pipeline);
}

const struct stray *pipeline_strays(struct pipeline *pipeline, size_t *count)
{
	return streams_strays(pipeline->streams, count);
}
