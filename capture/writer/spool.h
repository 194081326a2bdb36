/* The trailer while it grows in a file of its own. Several threads may add to it. */
#pragma once

#include <pthread.h>

#include "common/packer.h"
#include "common/place.h"
#include "common/trailer.h"

struct spool {
	struct named_file file;
	pthread_mutex_t lock;
	uint64_t end;          /* of what is written or reserved */
	struct packer pending; /* entries that will go there */
};

/* The end of an entry that is too large for memory: a part of another file. */
struct content {
	struct named_file file;
	uint64_t offset, size;
};

void spool_init(struct spool *spool, struct named_file file);
void spool_free(struct spool *spool);

/* The entry reaches the file with the next flush. */
MUST_CHECK struct error *spool_add(struct spool *spool, enum trailer_tag tag,
				   const struct packer *fields);

/* Writes at once, and keeps no other thread waiting while it copies. */
MUST_CHECK struct error *spool_add_content(struct spool *spool, enum trailer_tag tag,
					   const struct packer *fields, struct content content);

MUST_CHECK struct error *spool_flush(struct spool *spool);

/* Copies the trailer to `offset` in a recording, and ends it with the footer. */
MUST_CHECK struct error *spool_append_to(struct spool *spool, struct named_file recording,
					 uint64_t offset);
