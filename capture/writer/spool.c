/* Framing trailer entries, so that the file can be read whenever the recorder dies. */
#include "capture/writer/spool.h"

#include "capture/lock.h"

#define LARGEST_KEPT_BUFFER MIB

void spool_init(struct spool *spool, struct named_file file)
{
	*spool = (struct spool){ .file = file };
	lock_init(&spool->lock);
	pack_bytes(&spool->pending, TRAILER_MAGIC, TRAILER_MAGIC_SIZE);
	pack_u32(&spool->pending, TRAILER_VERSION);
	pack_u32(&spool->pending, 0);
}

void spool_free(struct spool *spool)
{
	packer_free(&spool->pending);
}

static void pack_entry(struct spool *spool, enum trailer_tag tag, const struct packer *fields,
		       uint64_t content_size)
{
	pack_u32(&spool->pending, tag);
	pack_u32(&spool->pending, 0);
	pack_u64(&spool->pending, fields->size + content_size);
	pack_bytes(&spool->pending, fields->bytes, fields->size);
}

static struct error *write_pending(struct spool *spool)
{
	TRY(packer_check(&spool->pending));
	TRY(write_at(spool->file, spool->end, spool->pending.bytes, spool->pending.size));
	spool->end += spool->pending.size;
	if (spool->pending.size > LARGEST_KEPT_BUFFER)
		packer_free(&spool->pending);
	spool->pending.size = 0;
	return NULL;
}

struct error *spool_add(struct spool *spool, enum trailer_tag tag, const struct packer *fields)
{
	TRY(packer_check(fields));
	pthread_mutex_lock(&spool->lock);
	pack_entry(spool, tag, fields, 0);
	pack_padding(&spool->pending, TRAILER_ALIGN);
	struct error *error = packer_check(&spool->pending);

	pthread_mutex_unlock(&spool->lock);
	return error;
}

/* Writes all of an entry but its content, and leaves room for that. Called with the lock held. */
static struct error *reserve(struct spool *spool, const struct packer *fields,
			     uint64_t content_size, uint64_t *entry)
{
	size_t before = spool->pending.size;

	*entry = spool->end + before;
	pack_entry(spool, TRAILER_UNFINISHED, fields, content_size);
	struct error *error = write_pending(spool);

	if (error)
		spool->pending.size = before;
	else
		spool->end = roundup(spool->end + content_size, TRAILER_ALIGN);
	return error;
}

struct error *spool_add_content(struct spool *spool, enum trailer_tag tag,
				const struct packer *fields, struct content content)
{
	static const uint8_t zeros[TRAILER_ALIGN];
	uint64_t entry;

	TRY(packer_check(fields));
	pthread_mutex_lock(&spool->lock);
	struct error *error = reserve(spool, fields, content.size, &entry);

	pthread_mutex_unlock(&spool->lock);
	TRY(error);

	uint64_t start = entry + TRAILER_ENTRY_HEADER_SIZE + fields->size;
	uint64_t end = start + content.size;
	uint32_t finished = tag;

	TRY(copy_at(spool->file, start, content.file, content.offset, content.size));
	TRY(write_at(spool->file, end, zeros, roundup(end, TRAILER_ALIGN) - end));
	return write_at(spool->file, entry, &finished, sizeof finished);
}

struct error *spool_flush(struct spool *spool)
{
	pthread_mutex_lock(&spool->lock);
	struct error *error = write_pending(spool);

	pthread_mutex_unlock(&spool->lock);
	return error;
}

struct error *spool_append_to(struct spool *spool, struct named_file recording, uint64_t offset)
{
	AUTO_PACKER struct packer footer = { 0 };

	TRY(spool_flush(spool));
	/* A last entry whose copy failed has left the file short. */
	cut_at(spool->file, spool->end);
	TRY(copy_at(recording, offset, spool->file, 0, spool->end));
	pack_u64(&footer, offset);
	pack_bytes(&footer, TRAILER_MAGIC, TRAILER_MAGIC_SIZE);
	TRY(packer_check(&footer));
	return write_at(recording, offset + spool->end, footer.bytes, footer.size);
}
