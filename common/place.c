/* Each is done with pwrite, or sent as a frame for the other side to do. */
#include "common/place.h"

#include <errno.h>

#include "common/file.h"
#include "common/perf_format.h"

#define COPY_BLOCK_SIZE (256 * KIB)
#define AUXTRACE_REFERENCE_OFFSET (PERF_RECORD_HEADER_SIZE + 16)
#define INDEX_BLOCK_ENTRIES 1024

struct error *write_at(struct named_file file, uint64_t offset, const void *bytes, size_t size)
{
	const char *next = bytes;

	if (file.stream && size)
		return stream_send(file.stream, file.kind, offset, bytes, size);
	while (size) {
		ssize_t written = TEMP_FAILURE_RETRY(pwrite(file.fd, next, size, (off_t)offset));

		if (written == 0)
			errno = ENOSPC;
		if (written <= 0)
			return error_errno("cannot write %s", file.name);
		next += written;
		offset += written;
		size -= written;
	}
	return NULL;
}

struct error *copy_at(struct named_file to, uint64_t to_offset, struct named_file from,
		      uint64_t from_offset, uint64_t size)
{
	if (from.stream)
		return stream_send(from.stream, STREAM_TRAILER, to_offset, &size, sizeof size);

	AUTO_FREE void *block = malloc(COPY_BLOCK_SIZE);

	TRY_ALLOC(block);
	for (uint64_t done = 0; done < size; done += COPY_BLOCK_SIZE) {
		size_t part = MIN(size - done, COPY_BLOCK_SIZE);

		TRY(file_read_at(from.fd, from.name, from_offset + done, block, part));
		TRY(write_at(to, to_offset + done, block, part));
	}
	return NULL;
}

void cut_at(struct named_file file, uint64_t size)
{
	while (!file.stream && ftruncate(file.fd, (off_t)size) != 0 && errno == EINTR)
		continue;
}

/* Follows the chain from its end, and so fills the index from its end. */
struct error *index_chunks_at(struct named_file file, uint64_t offset, struct chunk_chain chain)
{
	struct index_entry {
		uint64_t offset, size;
	} block[INDEX_BLOCK_ENTRIES];

	if (file.stream)
		return stream_send(file.stream, STREAM_INDEX, offset, &chain, sizeof chain);
	while (chain.count) {
		size_t count = MIN(chain.count, COUNT_OF(block));

		for (size_t i = count; i--;) {
			block[i] = (struct index_entry){ chain.last, PERF_AUXTRACE_RECORD_SIZE };
			TRY(file_read_at(file.fd, file.name, chain.last + AUXTRACE_REFERENCE_OFFSET,
					 &chain.last, sizeof chain.last));
		}
		chain.count -= count;
		TRY(write_at(file, offset + chain.count * sizeof *block, block,
			     count * sizeof *block));
	}
	return NULL;
}
