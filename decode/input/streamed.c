/* Reads what `record -o -` wrote, by making its two files again as temporary ones. */
#include "common/file.h"
#include "common/replay.h"
#include "decode/input/readers.h"

/* A login script's words may stand before a stream that came through ssh. */
#define LONGEST_PREAMBLE (4 * KIB)

bool stream_find(const struct input_file *file, uint64_t *start)
{
	char bytes[LONGEST_PREAMBLE];
	ssize_t size = pread(file->fd, bytes, sizeof bytes, 0);
	const char *magic = memmem(bytes, MAX(size, 0), STREAM_MAGIC, STREAM_MAGIC_SIZE);

	*start = magic ? magic - bytes : 0;
	return magic;
}

struct copies {
	struct recording_storage *storage;
	const char *name;
	struct input_file file, part;
};

static struct error *create(void *context, struct named_file *file, struct named_file *part)
{
	struct copies *copies = context;

	TRY(spool_open(copies->storage, copies->name, &copies->file));
	TRY(spool_open(copies->storage, copies->name, &copies->part));
	*file = (struct named_file){ .fd = copies->file.fd, .name = "a temporary file in TMPDIR" };
	*part = (struct named_file){ .fd = copies->part.fd, .name = file->name };
	return NULL;
}

static struct error *feed_all(struct replay *replay, const struct input_file *file, uint64_t start)
{
	AUTO_FREE void *bytes = malloc(STREAM_LARGEST_FRAME);

	TRY_ALLOC(bytes);
	for (uint64_t at = start; at < file->size; at += STREAM_LARGEST_FRAME) {
		size_t size = MIN(file->size - at, STREAM_LARGEST_FRAME);

		TRY(file_read_at(file->fd, file->name, at, bytes, size));
		TRY(replay_feed(replay, bytes, size));
	}
	return NULL;
}

struct error *stream_read(struct recording *recording, const struct input_file *file,
			  uint64_t start)
{
	struct copies copies = { .storage = recording->storage, .name = file->name };
	AUTO_REPLAY struct replay replay = { .name = file->name,
					     .create = create,
					     .context = &copies };
	struct error *damage = feed_all(&replay, file, start);

	if (damage && (damage->kind != ERROR_DAMAGED || !replay.file_size))
		return damage;

	struct error *error = damage ? notes_add(&recording->notes, "%s", damage->message) : NULL;

	error_free(damage);
	TRY(error);
	if (!replay.file_size)
		return error_damaged("%s: the stream is cut before the recording begins",
				     file->name);
	copies.file.size = replay.file_size;
	copies.part.size = replay.part_size;
	return perf_read_pair(recording, &copies.file, replay.is_whole ? NULL : &copies.part);
}
