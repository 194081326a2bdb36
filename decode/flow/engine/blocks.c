/* Finding and adding blocks. The tables are reserved whole, so readers need no lock. */
#include "decode/flow/engine/blocks.h"

#include "common/units.h"
#include "decode/isa/branches.h"

/* Code that runs lies close together, so small tables miss the cache less than a map alone. */
#define TABLE_ROWS 64

struct error *blocks_init(struct blocks *blocks)
{
	*blocks = (struct blocks){ .lock = PTHREAD_MUTEX_INITIALIZER, .count = RESERVED_BLOCKS };
	TRY(blocks_reserve(blocks->links, 2));
	TRY(blocks_reserve(blocks->blocks, 1));
	return blocks_reserve(blocks->flags, 1);
}

void blocks_free(struct blocks *blocks)
{
	blocks_release(blocks->links, 2);
	blocks_release(blocks->blocks, 1);
	blocks_release(blocks->flags, 1);
	map_free(&blocks->walked[false]);
	map_free(&blocks->walked[true]);
	array_free(&blocks->tables);
	map_free(&blocks->given);
}

size_t blocks_count(const struct blocks *blocks)
{
	return __atomic_load_n(&blocks->count, __ATOMIC_ACQUIRE);
}

static struct error *append(struct blocks *blocks, const struct block *block, uint8_t flags,
			    uint32_t *added)
{
	size_t index = blocks->count;

	if (index == MAX_BLOCKS)
		return error_new("the trace runs through more than %s distinct blocks of code, "
				 "which is the limit",
				 format_count(MAX_BLOCKS).text);
	blocks->blocks[index] = *block;
	blocks->flags[index] = flags;
	blocks->links[2 * index].insns = blocks->links[2 * index + 1].insns = block->insns;
	*added = index;
	__atomic_store_n(&blocks->count, index + 1, __ATOMIC_RELEASE);
	return NULL;
}

/* An unfinished block keeps its good instructions: an exception may well come among them. */
static struct error *walk(struct blocks *blocks, const struct region *region, uint32_t offset,
			  bool waits_have_atoms, uint32_t *added)
{
	struct block block = {
		.region = region->index, .offset = offset, .isa = ISA_A64, .last_size = A64_SIZE
	};

	while ((uint64_t)offset + block.size + A64_SIZE <= region->size) {
		struct a64_instruction last = a64_classify(region->bytes + offset + block.size);

		if (last.kind == A64_NO_CODE)
			break;
		block.size += A64_SIZE;
		block.insns++;
		if (last.kind == A64_PLAIN || (last.kind == A64_WAIT && !waits_have_atoms))
			continue;
		block.ending = last.ending;
		block.conditional = last.conditional;
		return append(blocks, &block, 0, added);
	}
	return append(blocks, &block, BLOCK_UNFINISHED, added);
}

/* The new table's place in `tables`, plus one; or 0 when memory is short. */
static uint32_t add_table(struct blocks *blocks)
{
	return array_extend(&blocks->tables, blocks->tables.count + TABLE_ROWS)
		       ? blocks->tables.count - TABLE_ROWS + 1
		       : 0;
}

static struct error *find_or_walk(struct blocks *blocks, const struct region *region,
				  uint32_t offset, bool waits_have_atoms, uint32_t *index)
{
	const uint32_t instruction = offset / A64_SIZE, span = instruction / TABLE_ROWS;
	struct map_entry *area = map_add(&blocks->walked[waits_have_atoms],
					 map_key(region->index, span / TABLE_ROWS));

	TRY_ALLOC(area && (area->value || (area->value = add_table(blocks))));
	const size_t row = area->value - 1 + span % TABLE_ROWS;
	const uint32_t table = blocks->tables.items[row] ?: add_table(blocks);

	TRY_ALLOC(blocks->tables.items[row] = table);
	uint32_t *start = &blocks->tables.items[table - 1 + instruction % TABLE_ROWS];

	if (!*start)
		TRY(walk(blocks, region, offset, waits_have_atoms, start));
	*index = *start;
	return NULL;
}

struct error *blocks_walk(struct blocks *blocks, const struct region *region, uint32_t offset,
			  bool waits_have_atoms, uint32_t *index)
{
	__builtin_prefetch(region->bytes + offset);
	pthread_mutex_lock(&blocks->lock);
	struct error *error = find_or_walk(blocks, region, offset, waits_have_atoms, index);

	pthread_mutex_unlock(&blocks->lock);
	return error;
}

static uint8_t inspect(const struct region *region, const struct block *block)
{
	uint64_t end = (uint64_t)block->offset + block->size;
	uint8_t flags = 0;

	for (uint64_t at = block->offset;
	     block->isa == ISA_A64 && at + A64_SIZE <= MIN(end, region->size); at += A64_SIZE) {
		struct a64_instruction instruction = a64_classify(region->bytes + at);

		if (instruction.kind == A64_NO_CODE)
			flags |= BLOCK_HAS_NO_CODE;
		else if (instruction.kind == A64_BRANCH && at + A64_SIZE < end)
			flags |= instruction.conditional ? BLOCK_PASSES_CONDITIONAL
							 : BLOCK_PASSES_JUMP;
	}
	return flags;
}

static struct error *intern(struct blocks *blocks, const struct region *region,
			    const struct block *block, uint32_t *index)
{
	/* The key is only a hash of the block: on a clash, the next key is tried. */
	uint64_t key = map_key(block->region, block->offset) ^ (uint64_t)block->size << 44;

	for (;; key++) {
		struct map_entry *entry = map_add(&blocks->given, key);

		TRY_ALLOC(entry);
		*index = entry->value;
		if (!*index)
			TRY(append(blocks, block, inspect(region, block), index));
		entry->value = *index;
		if (memcmp(&blocks->blocks[*index], block, sizeof *block) == 0)
			return NULL;
	}
}

struct error *blocks_intern(struct blocks *blocks, const struct region *region,
			    const struct block *block, uint32_t *index)
{
	pthread_mutex_lock(&blocks->lock);
	struct error *error = intern(blocks, region, block, index);

	pthread_mutex_unlock(&blocks->lock);
	return error;
}
