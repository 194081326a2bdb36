/*
 * Keeps indexes in $XDG_CACHE_HOME/cstrace/positions. A file there is used only if it is whole and
 * has the same key. The folder is bounded in size, and safe to delete at any time.
 */
#pragma once

#include "common/packer.h"
#include "common/reader.h"

/* Zeroed, it is closed. */
struct cache_file {
	const struct packer *key; /* NULL: it is only a temporary file */
	FILE *stream;             /* while it is written */
	char *temporary_path;     /* if it is to be kept */
	uint64_t size;
	uint32_t checksum;
	void *mapped;
	struct reader content; /* once it is found, or finished */
};

/* Whether there is a file for `key`. */
bool cache_find(const struct packer *key, struct cache_file *file);

/* Begins one. Where the cache cannot be written, it is a temporary file. `key` may be NULL. */
MUST_CHECK struct error *cache_begin(const struct packer *key, struct cache_file *file);

/* Writes what `bytes` holds, and empties it. */
MUST_CHECK struct error *cache_write(struct cache_file *file, struct packer *bytes);
MUST_CHECK struct error *cache_finish(struct cache_file *file);

void cache_close(struct cache_file *file);
