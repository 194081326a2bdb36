/* A node is kept as its function's index. */
#include "decode/stack/position.h"

struct kept_node {
	uint32_t function;
	bool is_private;
};

/* Restores a child of `parent`: `*node` itself, if `may_stay` and it is that child. */
static struct error *archive_child(struct stack_store *store, struct archive archive,
				   uint32_t parent, bool may_stay, uint32_t *node)
{
	struct call_tree *tree = &store->tree;
	struct kept_node kept = { 0 };

	if (archive.out)
		kept = (struct kept_node){ tree->nodes.items[*node].function->index,
					   call_tree_is_private(tree, *node) };
	ARCHIVE(archive, kept.function);
	ARCHIVE(archive, kept.is_private);
	const struct function *function = store->functions.all.items[kept.function];

	if (archive.out || (may_stay && tree->nodes.items[*node].function == function &&
			    tree->nodes.items[*node].parent == parent))
		return NULL;
	return kept.is_private ? call_tree_private_child(tree, parent, function, node)
			       : call_tree_child(tree, parent, function, node);
}

static void archive_frame(struct archive archive, struct frame *frame)
{
	uint32_t node = frame->node;

	ARCHIVE(archive, *frame);
	frame->node = node;
}

struct error *stack_archive_loose_frame(struct stack_store *store, struct archive archive,
					struct frame *frame)
{
	archive_frame(archive, frame);
	return archive_child(store, archive, NO_STACK, false, &frame->node);
}

/* An unknown base that is still the same keeps its node, so what ran above it is still revealed. */
static struct error *archive_frames(struct stack *stack, struct archive archive)
{
	uint32_t bases = stack->history.bases;
	size_t old_count = stack->frames.count, count = archive_number(archive, old_count);

	ARCHIVE(archive, stack->history);
	TRY_ALLOC(array_extend(&stack->frames, count));
	stack->frames.count = count;
	for (size_t i = 0; i < count; i++) {
		struct frame *frames = stack->frames.items;
		uint32_t parent = i ? frames[MIN(i - 1, MAX_TREE_DEPTH)].node : NO_STACK;

		if (i > MAX_TREE_DEPTH && archive.in)
			TRY(stack_child_node(stack, parent, stack->store->functions.truncated,
					     &parent));
		archive_frame(archive, &frames[i]);
		TRY(archive_child(stack->store, archive, parent,
				  i < old_count && bases == stack->history.bases, &frames[i].node));
	}
	return NULL;
}

struct error *stack_archive(struct stack *stack, struct archive archive)
{
	TRY(archive_frames(stack, archive));
	TRY_ALLOC(ARCHIVE_ARRAY(archive, &stack->jump_targets));
	ARCHIVE(archive, stack->runtime);
	ARCHIVE(archive, stack->revealed);
	ARCHIVE(archive, stack->base_changes);
	ARCHIVE(archive, stack->leaving);
	ARCHIVE(archive, stack->next_place);
	ARCHIVE(archive, stack->is_at_place);
	ARCHIVE(archive, stack->is_a64);
	ARCHIVE(archive, stack->skipped);
	ARCHIVE(archive, stack->doubtful);
	return NULL;
}

/* The frame that has `node`, plus one; or 0. */
static size_t frames_up_to(const struct stack *stack, uint32_t node)
{
	size_t count = stack->frames.count;

	while (count && stack->frames.items[count - 1].node != node)
		count--;
	return count;
}

/* It is kept as the innermost frame that it lies above, and the path from there. */
struct error *stack_archive_node(struct stack *stack, struct archive archive, uint32_t *node)
{
	AUTO_ARRAY ARRAY(uint32_t) path = { 0 };
	size_t shared = 0;

	for (uint32_t at = *node; archive.out && at && !(shared = frames_up_to(stack, at));
	     at = stack->store->tree.nodes.items[at].parent)
		TRY_ALLOC(array_push(&path, at));
	shared = archive_number(archive, shared);
	TRY_ALLOC(array_extend(&path, archive_number(archive, path.count)));
	*node = shared ? stack->frames.items[shared - 1].node : NO_STACK;
	for (size_t i = path.count; i-- > 0; *node = path.items[i])
		TRY(archive_child(stack->store, archive, *node, false, &path.items[i]));
	return NULL;
}
