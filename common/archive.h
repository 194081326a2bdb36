/*
 * Saves and restores state with one function for both ways. Values are kept as they lie in memory,
 * so only the same build can read them.
 */
#pragma once

#include "common/array.h"
#include "common/packer.h"
#include "common/reader.h"

/* One of the two is NULL. */
struct archive {
	struct packer *out;
	struct reader *in;
};

static inline void archive_bytes(struct archive archive, void *bytes, size_t size)
{
	const void *kept = archive.in ? read_bytes(archive.in, size) : NULL;

	if (!archive.in)
		pack_bytes(archive.out, bytes, size);
	else if (kept && size)
		memcpy(bytes, kept, size);
}

/* Gives `number` when it saves, and the one that was saved when it restores. */
static inline uint64_t archive_number(struct archive archive, uint64_t number)
{
	archive_bytes(archive, &number, sizeof number);
	return number;
}

/* The same for a text, which may be NULL. A restored one lies in the archive. */
static inline const char *archive_text(struct archive archive, const char *text)
{
	if (!archive_number(archive, text != NULL))
		return NULL;
	if (archive.in)
		return read_string(archive.in);
	pack_string(archive.out, text ?: "");
	return text;
}

/* These two are for what holds no pointers. The second is false when memory is short. */
#define ARCHIVE(archive, value) archive_bytes(archive, &(value), sizeof(value))

#define ARCHIVE_ARRAY(archive, array)                                                              \
	({                                                                                         \
		size_t count_ = archive_number(archive, (array)->count);                           \
		bool fits_ = array_reserve(array, count_);                                         \
		if (fits_) {                                                                       \
			(array)->count = count_;                                                   \
			archive_bytes(archive, (array)->items, count_ * sizeof *(array)->items);   \
		}                                                                                  \
		fits_;                                                                             \
	})
