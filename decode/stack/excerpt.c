/* Runs the hot loop on a stack and a tree that know only blocks, and later names what it found. */
#include "decode/stack/excerpt.h"

#include "decode/stack/callees.h"

/* Grafting a shorter excerpt, or one with more nodes for its length, would save nothing. */
#define LEAST_STRETCHES 4
#define LEAST_STRETCHES_A_NODE 2

/* Too much of a shorter batch returns to callers from before it. */
#define SHORTEST_BATCH 128

#define MAX_DEPTH 256

/* The first frame is there so that the hot loop may look below the second, which is the base. */
#define BASE_FRAME 1

/* A node as it is kept in a digest. The first is the base, and parents come before children. */
struct excerpt_node {
	uint32_t parent, block; /* the block at which it was entered */
	uint64_t instructions, time, calls;
};

/* One thread's. Each excerpt has new nodes, so the known calls of earlier ones match nothing. */
struct workshop {
	const struct excerpt_maker *maker;
	struct batch batch;
	struct tally tally;
	struct frame frames[BASE_FRAME + 1 + MAX_DEPTH];
	ARRAY(struct node) nodes; /* `child` is the block */
};

/* With this many nodes used up, they and the known calls are dropped. */
#define STALE_NODES 16384

static struct error *add_node(struct workshop *shop, uint32_t parent, uint32_t block)
{
	TRY_ALLOC(array_push(&shop->nodes, (struct node){ .parent = parent, .child = block }));
	shop->tally.nodes = shop->nodes.items;
	return NULL;
}

/* Counts stretches for as long as they belong to the excerpt. */
static struct error *grow_excerpt(struct workshop *shop, struct excerpt *excerpt)
{
	struct batch *batch = &shop->batch;

	for (;;) {
		count_plain_stretches(batch, &shop->tally, shop->maker->table);
		excerpt->end = batch->next - batch->first;
		const struct frame *caller = plain_caller(batch, &shop->tally, shop->maker->table,
							  shop->frames + BASE_FRAME);

		if (!caller)
			return NULL;
		const uint32_t block = stretch_block(batch->next);

		know_call(shop->tally.known_calls, shop->maker->table, caller->node, block,
			  shop->nodes.count);
		TRY(add_node(shop, caller->node, block));
		excerpt->depth = MAX(excerpt->depth, caller + 1 - (shop->frames + BASE_FRAME));
	}
}

static const struct excerpt_node *nodes_of(const struct excerpt *excerpt)
{
	return (const struct excerpt_node *)(excerpt + 1);
}

static const struct frame *frames_of(const struct excerpt *excerpt)
{
	return (const struct frame *)(nodes_of(excerpt) + excerpt->node_count);
}

static struct error *put(struct digest *digest, const void *bytes, size_t size)
{
	TRY_ALLOC(array_reserve(digest, digest->count + size));
	memcpy(digest->items + digest->count, bytes, size);
	digest->count += size;
	return NULL;
}

static struct error *put_excerpt(const struct workshop *shop, const struct excerpt *excerpt,
				 struct digest *digest)
{
	const struct frame *base = &shop->frames[BASE_FRAME];

	TRY(put(digest, excerpt, sizeof *excerpt));
	for (size_t i = base->node; i < shop->nodes.count; i++) {
		const struct node *node = &shop->nodes.items[i];
		const struct excerpt_node kept = { node->parent - base->node, node->child,
						   node->instructions, node->time, node->calls };

		TRY(put(digest, &kept, sizeof kept));
	}
	for (const struct frame *frame = base + 1; frame <= shop->tally.top; frame++) {
		const struct frame kept = { frame->return_place, frame->node - base->node,
					    .area = frame->area };

		TRY(put(digest, &kept, sizeof kept));
	}
	return NULL;
}

/* The next stretch is left to follow.h, which knows how it was reached. */
static struct error *make_excerpt(struct workshop *shop, struct digest *digest)
{
	struct batch *batch = &shop->batch;
	const struct stretch *stretch = batch->next++;
	const uint32_t area = shop->maker->table->exits[stretch->first].key >> ACTION_BITS;
	const uint32_t base = shop->nodes.count;
	struct excerpt excerpt = { .first = batch->next - batch->first };

	batch->done += stretch_instructions(stretch);
	batch->time_done = batch_time_at(batch, batch->done);
	if (!area)
		return NULL;
	TRY(add_node(shop, base, 0));
	shop->tally.top = &shop->frames[BASE_FRAME];
	*shop->tally.top = (struct frame){ NOWHERE, base, .area = area };
	TRY(grow_excerpt(shop, &excerpt));
	excerpt.node_count = shop->nodes.count - base;
	if (excerpt.end - excerpt.first <
	    LEAST_STRETCHES + LEAST_STRETCHES_A_NODE * excerpt.node_count)
		return NULL;
	excerpt.frame_count = shop->tally.top - &shop->frames[BASE_FRAME];
	excerpt.done = batch->done;
	excerpt.time_done = batch->time_done;
	return put_excerpt(shop, &excerpt, digest);
}

static struct error *make_excerpts(struct workshop *shop, struct digest *digest)
{
	while (shop->batch.next < shop->batch.end) {
		if (!shop->nodes.count || shop->nodes.count >= STALE_NODES) {
			memset(shop->tally.known_calls, 0, sizeof shop->tally.known_calls);
			shop->nodes.count = 0;
			TRY(add_node(shop, NO_STACK, 0));
		}
		TRY(make_excerpt(shop, digest));
	}
	return NULL;
}

static struct error *digest_batch(const void *context, void **scratch, const struct item *item,
				  struct digest *digest)
{
	const struct excerpt_maker *maker = context;
	const size_t start = digest->count;
	struct workshop *shop = *scratch;

	if (item->ranges.count < SHORTEST_BATCH)
		return NULL;
	if (!shop) {
		TRY_ALLOC(shop = *scratch = calloc(1, sizeof *shop));
		shop->maker = maker;
		shop->tally.last = shop->frames + COUNT_OF(shop->frames) - 1;
	}
	batch_begin(&shop->batch, item, maker->sideband, item->ranges.stretches,
		    item->ranges.count);
	TRY(make_excerpts(shop, digest));
	/* An excerpt that ends at 0 ends the row. */
	return digest->count > start ? put(digest, &(struct excerpt){ 0 }, sizeof(struct excerpt))
				     : NULL;
}

static void free_workshop(void *scratch)
{
	struct workshop *shop = scratch;

	array_free(&shop->nodes);
	free(shop);
}

struct digester excerpt_digester(const struct excerpt_maker *maker)
{
	return (struct digester){ maker->table->exits, digest_batch, free_workshop, maker };
}

const struct excerpt *first_excerpt(const struct item *item)
{
	return item->ranges.digest;
}

const struct excerpt *next_excerpt(const struct excerpt *excerpt)
{
	const struct excerpt *next = (const void *)(frames_of(excerpt) + excerpt->frame_count);

	return next->end ? next : NULL;
}

bool excerpt_fits(const struct excerpt *excerpt, const struct stack *stack)
{
	return stack_top(stack) + excerpt->depth <= MAX_TREE_DEPTH &&
	       stack->store->tree.nodes.count + excerpt->node_count < MAX_TREE_NODES;
}

struct error *excerpt_graft(const struct excerpt *excerpt, struct grafter *grafter,
			    struct stack *stack)
{
	const struct excerpt_node *nodes = nodes_of(excerpt);

	TRY_ALLOC(array_reserve(&grafter->nodes, excerpt->node_count));
	uint32_t *grafted = grafter->nodes.items;

	grafted[0] = stack_node(stack);
	for (uint32_t i = 0; i < excerpt->node_count; i++) {
		if (i)
			TRY(find_callee(stack->store, grafter->known_calls, grafter->table,
					grafted[nodes[i].parent], nodes[i].block, &grafted[i]));
		node_add(&stack->store->tree.nodes.items[grafted[i]],
			 &(struct node){ .instructions = nodes[i].instructions,
					 .time = nodes[i].time,
					 .calls = nodes[i].calls });
	}
	for (uint32_t i = 0; i < excerpt->frame_count; i++) {
		struct frame frame = frames_of(excerpt)[i];

		frame.node = grafted[frame.node];
		TRY_ALLOC(array_push(&stack->frames, frame));
	}
	return NULL;
}
