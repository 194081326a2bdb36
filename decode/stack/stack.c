/* Keeps a thread's frames and their nodes in the call tree in step. */
#include "decode/stack/stack.h"

/*
 * Each unknown base gets nodes of its own, so that what ran above it moves along when it is
 * revealed. A long trace has any number of gaps, so once the tree is this large they share one.
 */
#define MAX_NODES_FOR_REVEALING (MAX_TREE_NODES / 2)

size_t stack_host_frame(const struct stack *stack, size_t frame)
{
	while (frame_function(stack, frame)->kind == FUNCTION_INLINED)
		frame--;
	return frame;
}

bool stack_has_unknown_base(const struct stack *stack)
{
	return stack->frames.count > OUTERMOST_FRAME &&
	       frame_function(stack, OUTERMOST_FRAME)->kind == FUNCTION_UNKNOWN;
}

struct error *stack_child_node(struct stack *stack, uint32_t parent,
			       const struct function *function, uint32_t *node)
{
	struct stack_store *store = stack->store;

	if (unlikely(store->tree.nodes.count >= MAX_TREE_NODES) &&
	    !call_tree_find(&store->tree, parent, function)) {
		store->too_many = true;
		TRY(call_tree_child(&store->tree, stack->frames.items[ROOT_FRAME].node,
				    store->functions.truncated, &parent));
	}
	return call_tree_child(&store->tree, parent, function, node);
}

static struct error *plant_frame(struct stack *stack, size_t index, const struct function *function)
{
	struct stack_store *store = stack->store;
	struct frame *frame = &stack->frames.items[index];

	if (index == ROOT_FRAME)
		return call_tree_child(&store->tree, NO_STACK, function, &frame->node);
	uint32_t parent = stack->frames.items[MIN(index - 1, MAX_TREE_DEPTH)].node;

	if (index == OUTERMOST_FRAME && function->kind == FUNCTION_UNKNOWN &&
	    store->tree.nodes.count < MAX_NODES_FOR_REVEALING)
		return call_tree_private_child(&store->tree, parent, function, &frame->node);
	if (unlikely(index > MAX_TREE_DEPTH)) {
		store->too_deep = true;
		TRY(stack_child_node(stack, parent, store->functions.truncated, &parent));
	}
	return stack_child_node(stack, parent, function, &frame->node);
}

static struct error *replant_from(struct stack *stack, size_t first, const struct call_tree *old)
{
	for (size_t i = first; i < stack->frames.count; i++)
		TRY(plant_frame(stack, i, old->nodes.items[stack->frames.items[i].node].function));
	return NULL;
}

struct error *stack_replant(struct stack *stack, const struct call_tree *old)
{
	return replant_from(stack, ROOT_FRAME, old);
}

static struct error *warn_of_moving(struct stack *stack, size_t first)
{
	stack->jump_targets.count = 0;
	stack->base_changes++;
	return stack->store->observer.moving(stack, first);
}

static void remove_frames(struct stack *stack, size_t first, size_t count)
{
	struct frame *frames = stack->frames.items;

	stack->frames.count -= count;
	memmove(&frames[first], &frames[first + count],
		(stack->frames.count - first) * sizeof *frames);
}

/* Frames can leak without end, as when code calls in place of jumping. The old ones go. */
static struct error *drop_outer_half(struct stack *stack)
{
	const struct function *unknown = stack->store->functions.unknown;
	size_t kept = stack_host_frame(stack, MAX_FRAMES / 2);
	struct frame *base = &stack->frames.items[OUTERMOST_FRAME];

	TRY(warn_of_moving(stack, OUTERMOST_FRAME));
	remove_frames(stack, OUTERMOST_FRAME + 1, kept - (OUTERMOST_FRAME + 1));
	*base = (struct frame){ NOWHERE, .area = function_area(unknown) };
	base[1].return_place = NOWHERE;
	TRY(stack_child_node(stack, base[-1].node, unknown, &base->node));
	return replant_from(stack, OUTERMOST_FRAME + 1, &stack->store->tree);
}

struct error *stack_push(struct stack *stack, const struct function *function,
			 const struct function *holder, uint64_t return_place, enum passage passage)
{
	const struct stack_observer *observer = &stack->store->observer;
	const struct frame frame = { return_place, .area = function_area(holder) };

	if (unlikely(stack->frames.count >= MAX_FRAMES) && function->kind != FUNCTION_INLINED)
		TRY(drop_outer_half(stack));
	TRY_ALLOC(array_push(&stack->frames, frame));
	TRY(plant_frame(stack, stack_top(stack), function));
	return observer->pushed(stack, passage);
}

struct error *stack_pop_to(struct stack *stack, size_t count, enum passage passage)
{
	const struct stack_observer *observer = &stack->store->observer;

	/* They are told of while each still shows where the one below it is. */
	if (passage == PASSAGE_UNSEEN && stack->frames.count > count)
		TRY(observer->moving(stack, count));
	for (; stack->frames.count > count; stack->frames.count--)
		TRY(observer->popping(stack, passage));
	return NULL;
}

struct error *stack_restart(struct stack *stack, const char *name, enum passage passage)
{
	const struct function *label;

	TRY(stack_pop_to(stack, OUTERMOST_FRAME, passage));
	stack->jump_targets.count = 0;
	stack->base_changes++;
	stack->history.bases++;
	TRY(functions_label(&stack->store->functions, name, &label));
	TRY_ALLOC(array_extend(&stack->frames, OUTERMOST_FRAME));
	stack->frames.items[ROOT_FRAME] = (struct frame){ NOWHERE, .area = function_area(label) };
	return plant_frame(stack, ROOT_FRAME, label);
}

struct error *stack_forget(struct stack *stack)
{
	const struct function *unknown = stack->store->functions.unknown;

	TRY(stack_pop_to(stack, OUTERMOST_FRAME, PASSAGE_UNSEEN));
	stack->jump_targets.count = 0;
	stack->base_changes++;
	stack->history.bases++;
	stack->revealed = 0;
	return stack_push(stack, unknown, unknown, NOWHERE, PASSAGE_UNSEEN);
}

/* Turns the unknown base into `function`, and puts a new one below it. */
static struct error *rename_base(struct stack *stack, const struct function *function)
{
	struct call_tree *tree = &stack->store->tree;

	stack->history.reveals++;
	TRY_ALLOC(array_reserve(&stack->frames, stack->frames.count + 1));
	struct frame *base = &stack->frames.items[OUTERMOST_FRAME];

	memmove(base + 1, base, (stack->frames.count++ - OUTERMOST_FRAME) * sizeof *base);
	base[1].area = function_area(function);
	/* Without a limit, leaving a deep recursion would make what ran before ever deeper. */
	if (call_tree_is_private(tree, base->node) && tree->nodes.count < MAX_TREE_NODES &&
	    stack->revealed++ < MAX_TREE_DEPTH) {
		TRY(call_tree_private_child(tree, base[-1].node, stack->store->functions.unknown,
					    &base->node));
		tree->nodes.items[base[1].node].function = function;
		tree->nodes.items[base[1].node].parent = base->node;
		return NULL;
	}
	TRY(stack_child_node(stack, base[-1].node, stack->store->functions.unknown, &base->node));
	TRY(plant_frame(stack, OUTERMOST_FRAME + 1, function));
	return replant_from(stack, OUTERMOST_FRAME + 2, &stack->store->tree);
}

struct error *stack_drop_base(struct stack *stack)
{
	struct call_tree *tree = &stack->store->tree;

	TRY(warn_of_moving(stack, OUTERMOST_FRAME));
	stack->history.reveals++;
	remove_frames(stack, OUTERMOST_FRAME, 1);
	const struct frame *outermost = &stack->frames.items[OUTERMOST_FRAME];

	if (!call_tree_is_private(tree, outermost->node))
		return replant_from(stack, OUTERMOST_FRAME, tree);
	tree->nodes.items[outermost->node].parent = outermost[-1].node;
	return NULL;
}

struct error *stack_reveal_caller(struct stack *stack, uint64_t place)
{
	struct spot call;

	/* The byte before a return address lies in the call, whatever the instruction set. */
	TRY(functions_spot(&stack->store->functions,
			   place & INTERRUPTED ? place & ~INTERRUPTED
					       : place - ((uint32_t)place > 0),
			   &call, NULL));
	TRY(warn_of_moving(stack, OUTERMOST_FRAME + 1));
	if (stack->frames.count > OUTERMOST_FRAME + 1)
		stack->frames.items[OUTERMOST_FRAME + 1].return_place = place;
	const struct function *function = call.function;

	for (; function->outer; function = function->outer)
		TRY(rename_base(stack, function));
	TRY(rename_base(stack, function));
	return function->role == ROLE_OUTERMOST ? stack_drop_base(stack) : NULL;
}

struct error *stack_adopt(struct stack *stack, const struct frame *frames, size_t count)
{
	TRY(stack_pop_to(stack, OUTERMOST_FRAME, PASSAGE_UNSEEN));
	TRY(warn_of_moving(stack, OUTERMOST_FRAME));
	for (size_t i = 0; i < count; i++)
		TRY_ALLOC(array_push(&stack->frames, frames[i]));
	return replant_from(stack, OUTERMOST_FRAME, &stack->store->tree);
}

void stack_free(struct stack *stack)
{
	array_free(&stack->frames);
	array_free(&stack->jump_targets);
}
