/* Two buffers: one is filled while the other is written. */
#include "capture/writer/queue.h"

#include <errno.h>

#include "capture/lock.h"
#include "capture/writer/entries.h"

#define BATCH_SIZE MIB
#define ROOMY_SIZE (8 * MIB)
#define FULL_SIZE (16 * MIB)
#define PIECE_SIZE (32 * KIB)

/* The bytes of a record or a chunk follow it. */
struct item {
	enum {
		ITEM_RECORD,
		ITEM_CHUNK,
		ITEM_LOSS
	} kind;
	size_t size;
	union {
		struct trace_chunk chunk;
		struct trace_loss loss;
	};
};

struct write_queue {
	struct writer *writer;
	pthread_t thread;
	pthread_mutex_t lock;
	pthread_cond_t has_work, has_room;
	struct packer filling;
	bool wants_flush, finishing, failed;
	struct error *error;    /* until it has been told */
	struct written written; /* the thread's own until it has ended */
};

/* A chunk may be as large as the disk. Its beginning is trace too, and is kept if that fits. */
static void write_beginning(struct write_queue *queue, struct trace_chunk chunk)
{
	while ((chunk.size = chunk.size / 2 / PIECE_SIZE * PIECE_SIZE)) {
		struct error *error =
			writer_add_chunk(queue->writer, &chunk) ?: writer_flush(queue->writer);

		error_free(error);
		if (!error)
			break;
	}
	queue->written.trace_bytes += chunk.size;
}

static struct error *write_chunk(struct write_queue *queue, const struct trace_chunk *chunk)
{
	struct error *error = writer_add_chunk(queue->writer, chunk);

	if (error) {
		write_beginning(queue, *chunk);
		return error;
	}
	queue->written.trace_bytes += chunk->size;
	queue->written.until = chunk->end;
	return NULL;
}

static struct error *write_item(struct write_queue *queue, struct item *item)
{
	switch (item->kind) {
	case ITEM_RECORD:
		return writer_add_record(queue->writer,
					 &(struct record){ .header = (const void *)(item + 1) });
	case ITEM_LOSS:
		return entry_add_loss(writer_spool(queue->writer), &item->loss);
	default:
		item->chunk.bytes = item + 1;
		return write_chunk(queue, &item->chunk);
	}
}

static struct error *write_batch(struct write_queue *queue, const struct packer *batch)
{
	for (size_t at = 0; at < batch->size;) {
		struct item *item = (struct item *)(batch->bytes + at);

		TRY(write_item(queue, item));
		at += sizeof *item + roundup(item->size, sizeof(uint64_t));
	}
	return writer_end_round(queue->writer);
}

static void *work(void *context)
{
	struct write_queue *queue = context;
	AUTO_PACKER struct packer batch = { 0 };

	pthread_mutex_lock(&queue->lock);
	for (bool is_last = false; !is_last && !queue->failed;) {
		while (!queue->wants_flush && !queue->finishing)
			pthread_cond_wait(&queue->has_work, &queue->lock);

		struct packer emptied = { batch.bytes, 0, batch.capacity, false };

		batch = queue->filling;
		queue->filling = emptied;
		queue->wants_flush = false;
		is_last = queue->finishing;
		pthread_cond_signal(&queue->has_room);
		pthread_mutex_unlock(&queue->lock);

		struct error *error = write_batch(queue, &batch);

		pthread_mutex_lock(&queue->lock);
		queue->error = error;
		queue->failed = error;
	}
	pthread_cond_signal(&queue->has_room);
	pthread_mutex_unlock(&queue->lock);
	return NULL;
}

struct error *write_queue_start(struct writer *writer, struct write_queue **result)
{
	AUTO_FREE struct write_queue *queue = malloc(sizeof *queue);

	TRY_ALLOC(queue);
	*queue = (struct write_queue){ .writer = writer,
				       .has_work = PTHREAD_COND_INITIALIZER,
				       .has_room = PTHREAD_COND_INITIALIZER };
	lock_init(&queue->lock);
	errno = pthread_create(&queue->thread, NULL, work, queue);
	if (errno)
		return error_errno("cannot start a thread");
	*result = TAKE(queue);
	return NULL;
}

/* Called with the lock held. The thread borrows our priority, since every CPU may be held. */
static void wait_until_below(struct write_queue *queue, size_t size)
{
	if (queue->filling.size < size || queue->failed)
		return;
	lend_priority(queue->thread, true);
	while (queue->filling.size >= size && !queue->failed)
		pthread_cond_wait(&queue->has_room, &queue->lock);
	lend_priority(queue->thread, false);
}

/* Lets go of the lock, and gives the thread's failure if there is a new one. */
static struct error *leave(struct write_queue *queue, bool flush)
{
	struct error *error = TAKE(queue->error);

	if (flush && !queue->wants_flush)
		pthread_cond_signal(&queue->has_work);
	queue->wants_flush |= flush;
	pthread_mutex_unlock(&queue->lock);
	return error;
}

static struct error *add(struct write_queue *queue, struct item item, const void *bytes)
{
	pthread_mutex_lock(&queue->lock);
	wait_until_below(queue, FULL_SIZE);

	struct item *room =
		pack_room(&queue->filling, sizeof item + roundup(item.size, sizeof(uint64_t)));

	if (room)
		*room = item;
	if (room && bytes)
		memcpy(room + 1, bytes, item.size);
	TRY(leave(queue, queue->filling.size >= BATCH_SIZE));
	TRY_ALLOC(room);
	return NULL;
}

static struct error *add_record(void *queue, const struct record *record)
{
	return add(queue, (struct item){ ITEM_RECORD, .size = record->header->size },
		   record->header);
}

static struct error *add_chunk(void *queue, const struct trace_chunk *chunk)
{
	return add(queue, (struct item){ ITEM_CHUNK, chunk->size, .chunk = *chunk }, chunk->bytes);
}

static struct error *add_loss(void *queue, const struct trace_loss *loss)
{
	return add(queue, (struct item){ ITEM_LOSS, .loss = *loss }, NULL);
}

struct capture_output write_queue_input(struct write_queue *queue)
{
	return (struct capture_output){ add_record, add_chunk, add_loss, queue };
}

struct error *write_queue_flush(struct write_queue *queue)
{
	pthread_mutex_lock(&queue->lock);
	return leave(queue, true);
}

struct error *write_queue_wait(struct write_queue *queue)
{
	pthread_mutex_lock(&queue->lock);
	wait_until_below(queue, ROOMY_SIZE);
	return leave(queue, false);
}

void write_queue_lend_priority(struct write_queue *queue, bool is_lent)
{
	lend_priority(queue->thread, is_lent);
}

struct error *write_queue_finish(struct write_queue *queue, struct written *written)
{
	if (!queue)
		return NULL;
	pthread_mutex_lock(&queue->lock);
	queue->finishing = true;
	pthread_cond_signal(&queue->has_work);
	pthread_mutex_unlock(&queue->lock);
	pthread_join(queue->thread, NULL);

	struct error *error = queue->error;

	*written = queue->written;
	written->failed = queue->failed;
	packer_free(&queue->filling);
	free(queue);
	return error;
}
