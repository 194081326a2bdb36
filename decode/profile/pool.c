/* Finds each copy by a key, which is made of numbers and of the copies of its parts. */
#include "decode/profile/pool.h"

enum entry_kind {
	ENTRY_IMAGE,
	ENTRY_SYMBOL,
	ENTRY_FUNCTION,
	ENTRY_THREAD,
};

struct key {
	uint64_t kind, number, variant;
	const void *name, *owner, *outer;
};

struct entry {
	struct key key;
	union {
		struct image image;
		struct symbol symbol;
		struct function function;
		struct thread thread;
	};
};

static uint64_t hash_of(const struct key *key)
{
	const uint64_t parts[] = { key->kind,
				   key->number,
				   key->variant,
				   (uintptr_t)key->name,
				   (uintptr_t)key->owner,
				   (uintptr_t)key->outer };
	uint64_t hash = 0;

	for (size_t i = 0; i < COUNT_OF(parts); i++)
		hash = hash * 1000003 + parts[i];
	return hash;
}

/* `*kept` is the entry that has the key of `wanted`: if there was none, a copy of that. */
static struct error *keep(struct pool *pool, const struct entry *wanted, uint32_t *count,
			  const struct entry **kept)
{
	for (uint64_t hash = hash_of(&wanted->key);; hash++) {
		struct map_entry *slot = map_add(&pool->entries, hash);

		TRY_ALLOC(slot);
		if (!slot->pointer) {
			TRY_ALLOC(slot->pointer = malloc(sizeof *wanted));
			memcpy(slot->pointer, wanted, sizeof *wanted);
			++*count;
		}
		*kept = slot->pointer;
		if (memcmp(&(*kept)->key, &wanted->key, sizeof wanted->key) == 0)
			return NULL;
	}
}

struct error *pool_text(struct pool *pool, const char **text)
{
	if (!pool || !*text)
		return NULL;
	for (uint64_t hash = function_name_hash(*text);; hash++) {
		struct map_entry *slot = map_add(&pool->texts, hash);

		TRY_ALLOC(slot && (slot->pointer = slot->pointer ?: strdup(*text)));
		if (strcmp(slot->pointer, *text) == 0) {
			*text = slot->pointer;
			return NULL;
		}
	}
}

struct error *pool_image(struct pool *pool, const struct image **image)
{
	if (!pool || !*image)
		return NULL;
	const struct image *own = *image;
	const struct build_id_text id = build_id_format(&own->build_id);
	const char *identity = own->build_id.size ? id.text : own->name;
	struct entry wanted = { .image = { pool->images, own->name, own->build_id, own->is_kernel,
					   .found_at = own->found_at } };
	const struct entry *kept;

	TRY(pool_text(pool, &identity));
	TRY(pool_text(pool, &wanted.image.name));
	TRY(pool_text(pool, &wanted.image.found_at));
	wanted.key = (struct key){ ENTRY_IMAGE, own->build_id.size, .name = identity };
	TRY(keep(pool, &wanted, &pool->images, &kept));
	*image = &kept->image;
	struct map_entry *first = map_add(&pool->builds, (uintptr_t)wanted.image.name);

	TRY_ALLOC(first);
	first->pointer = first->pointer ?: (void *)*image;
	if (first->pointer != *image && !pool->rebuilt)
		pool->rebuilt = wanted.image.name;
	return NULL;
}

struct error *pool_symbol(struct pool *pool, const struct symbol **symbol)
{
	if (!pool || !*symbol)
		return NULL;
	const struct symbol *own = *symbol;
	struct entry wanted = { .symbol = { own->start, own->end, own->name, own->linkage_name,
					    .is_stub = own->is_stub } };
	const struct entry *kept;

	TRY(pool_text(pool, &wanted.symbol.name));
	TRY(pool_text(pool, &wanted.symbol.linkage_name));
	wanted.key = (struct key){ ENTRY_SYMBOL, own->start, own->end, wanted.symbol.name,
				   .owner = wanted.symbol.linkage_name };
	TRY(keep(pool, &wanted, &(uint32_t){ 0 }, &kept));
	*symbol = &kept->symbol;
	return NULL;
}

/* It recurses no deeper than functions are inlined: MAX_INLINE_DEPTH. */
struct error *pool_function(struct pool *pool, const struct function **function)
{
	if (!pool || !*function)
		return NULL;
	const struct function *own = *function;
	struct entry wanted = { .function = { .kind = own->kind,
					      .name = own->name,
					      .image = own->image,
					      .symbol = own->symbol,
					      .outer = own->outer,
					      .address = own->address } };
	struct function *copy = &wanted.function;
	const struct entry *kept;

	TRY(pool_text(pool, &copy->name));
	TRY(pool_image(pool, &copy->image));
	TRY(pool_symbol(pool, &copy->symbol));
	TRY(pool_function(pool, &copy->outer));
	copy->index = pool->functions;
	/* Without a symbol, its name holds that of its file, which may have been renamed. */
	wanted.key =
		(struct key){ ENTRY_FUNCTION, own->address,
			      own->kind,      own->kind == FUNCTION_UNNAMED ? NULL : copy->name,
			      copy->image,    copy->outer };
	TRY(keep(pool, &wanted, &pool->functions, &kept));
	*function = &kept->function;
	return NULL;
}

static struct error *keep_thread(struct pool *pool, const char *name, const struct thread *leader,
				 const struct thread **thread)
{
	const struct entry *kept;

	TRY(pool_text(pool, &name));
	if (leader && leader->name == name) {
		*thread = leader;
		return NULL;
	}
	TRY(keep(pool,
		 &(struct entry){ { ENTRY_THREAD, .name = name, .owner = leader },
				  .thread = { .index = pool->threads,
					      .pid = UNKNOWN_ID,
					      .tid = UNKNOWN_ID,
					      .name = name,
					      .leader = leader } },
		 &pool->threads, &kept));
	*thread = &kept->thread;
	return NULL;
}

struct error *pool_thread(struct pool *pool, const struct thread **thread)
{
	const struct thread *leader;

	if (!pool || !*thread)
		return NULL;
	TRY(keep_thread(pool, thread_process(*thread)->name, NULL, &leader));
	return keep_thread(pool, (*thread)->name, leader, thread);
}

void pool_free(struct pool *pool)
{
	map_for_each (slot, &pool->texts)
		free(slot->pointer);
	map_for_each (slot, &pool->entries)
		free(slot->pointer);
	map_free(&pool->texts);
	map_free(&pool->entries);
	map_free(&pool->builds);
}
