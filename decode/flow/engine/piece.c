/* A piece's memory. Its output has room for the most that its bytes can give, but uses little. */
#include "decode/flow/engine/piece.h"

#include <sys/mman.h>
#include <unistd.h>

#define STRETCHES_STEP (4 * MIB)

struct error *piece_reserve_ranges(struct piece *piece, size_t most)
{
	if (most <= piece->ranges.capacity)
		return NULL;
	/* Growing it would copy, and so touch, all of them. */
	array_free(&piece->ranges);
	TRY_ALLOC(array_reserve(&piece->ranges, most + most / 2));
	return NULL;
}

static void free_stretches(struct piece *piece)
{
	pages_free(TAKE(piece->stretches.items),
		   piece->stretches.capacity * sizeof(struct stretch));
	piece->stretches.capacity = 0;
}

/* In the heap, what is never used would take up its huge pages. */
struct error *piece_reserve_stretches(struct piece *piece, size_t most)
{
	if (most <= piece->stretches.capacity)
		return NULL;
	const size_t size = roundup(most * sizeof(struct stretch), STRETCHES_STEP);

	free_stretches(piece);
	TRY(pages_reserve(size, size, &piece->stretches.items));
	piece->stretches.capacity = size / sizeof(struct stretch);
	return NULL;
}

/* free() would leave the pages with the heap of whichever thread had decoded the piece. */
void piece_shed_output(struct piece *piece)
{
	const size_t page = sysconf(_SC_PAGESIZE),
		     size = piece->ranges.capacity * sizeof(struct range);
	const size_t head = -(uintptr_t)piece->ranges.items % page;

	if (size > head)
		madvise((char *)piece->ranges.items + head, (size - head) / page * page,
			MADV_DONTNEED);
	free_stretches(piece);
}

void piece_free(struct piece *piece)
{
	array_free(&piece->bytes);
	array_free(&piece->marks);
	array_free(&piece->ranges);
	free_stretches(piece);
	array_free(&piece->entries);
	array_free(&piece->digests);
	free(piece);
}
