/* Sums a weight by stack, and flattens the result. */
#include "decode/profile/weights.h"

struct flattener {
	const struct call_tree *tree;
	struct weighted_stacks *stacks;
	const uint64_t *own; /* each node's weight without its children */
};

static struct error *add_frame(void *context, uint32_t index, uint32_t depth)
{
	const struct flattener *flattener = context;
	const struct node *node = &flattener->tree->nodes.items[index];
	const struct weighted_frame frame = { node->function,        depth,
					      flattener->own[index], node->instructions,
					      node->calls,           node->time };

	TRY_ALLOC(array_push(&flattener->stacks->frames, frame));
	return NULL;
}

struct error *flatten_tree(struct call_tree *tree, enum sibling_order order,
			   struct weighted_stacks *stacks)
{
	struct node *nodes = tree->nodes.items;

	if (!tree->nodes.count)
		return NULL;
	AUTO_FREE uint64_t *own = calloc(tree->nodes.count, sizeof *own);
	struct flattener flattener = { tree, stacks, own };

	TRY_ALLOC(own && array_reserve(&stacks->frames, tree->nodes.count));
	for (size_t i = 0; i < tree->nodes.count; i++)
		own[i] = nodes[i].instructions;
	for (size_t i = tree->nodes.count - 1; i != NO_STACK; i--) {
		nodes[nodes[i].parent].instructions += nodes[i].instructions;
		nodes[nodes[i].parent].time += nodes[i].time;
	}
	stacks->total = nodes[NO_STACK].instructions;
	return call_tree_visit(tree, &(struct tree_visitor){ add_frame, NULL, &flattener, order });
}

unsigned weight_wants(enum weight weight)
{
	return weight == WEIGHT_INSTRUCTIONS || weight == WEIGHT_TIME ? 0 : WANT_KERNEL;
}

static struct error *require_weight(const struct walk *walk, enum weight weight)
{
	switch (weight) {
	case WEIGHT_TIME:
		return walk_require_times(walk);
	case WEIGHT_SLEEP:
		return walk_require(walk, KERNEL_EVENT_SLEEP);
	case WEIGHT_SYSCALLS:
		return walk_require(walk, KERNEL_EVENT_SYSCALL);
	case WEIGHT_FAULTS:
		return walk_require(walk, KERNEL_EVENT_FAULT);
	default:
		return NULL;
	}
}

static uint64_t weight_of_event(const struct kernel_event *event, enum weight weight)
{
	if (weight == WEIGHT_SLEEP && event->kind == KERNEL_EVENT_SLEEP)
		return event->duration;
	if (weight == WEIGHT_SYSCALLS && event->kind == KERNEL_EVENT_SYSCALL)
		return !event->syscall.interrupted;
	return weight == WEIGHT_FAULTS && event->kind == KERNEL_EVENT_FAULT;
}

static struct error *add_weights(struct walk *walk, enum weight weight, struct stack_merger *merger)
{
	const struct call_tree *tree = walk_tree(walk);
	AUTO_ARRAY ARRAY(uint64_t) by_node = { 0 }; /* the weights of events */
	const struct walk_event *event;

	TRY(require_weight(walk, weight));
	stack_merger_restart(merger, tree);
	TRY_ALLOC(array_extend(&by_node, NO_STACK + 1));
	do {
		TRY(walk_next(walk, &event));
		TRY_ALLOC(array_extend(&by_node, tree->nodes.count));
		if (event && event->kind == WALK_KERNEL)
			by_node.items[event->stack] += weight_of_event(event->event, weight);
	} while (event);
	for (uint32_t node = 0; node < tree->nodes.count; node++) {
		struct node sums = { .instructions = by_node.items[node] };

		if (weight == WEIGHT_INSTRUCTIONS)
			sums.instructions = tree->nodes.items[node].instructions;
		else if (weight == WEIGHT_TIME)
			sums.instructions = tree->nodes.items[node].time;
		if (sums.instructions)
			TRY(stack_merge_sums(merger, node, &sums));
	}
	return NULL;
}

struct error *weigh_stacks(struct series *series, enum weight weight,
			   struct weighted_stacks *stacks)
{
	CLEANUP(stack_merger_free) struct stack_merger merger = series_merger(series);

	*stacks = (struct weighted_stacks){ 0 };
	do {
		TRY(add_weights(series->walk, weight, &merger));
		TRY(series->next(series));
	} while (!series->is_over);
	return flatten_tree(&merger.merged, ORDER_BY_NAME, stacks);
}

struct error *merge_walk(struct walk *walk, struct stack_merger *merger)
{
	const struct call_tree *tree = walk_tree(walk);
	const struct walk_event *event;

	do
		TRY(walk_next(walk, &event));
	while (event);
	stack_merger_restart(merger, tree);
	for (uint32_t index = 0; index < tree->nodes.count; index++) {
		const struct node *node = &tree->nodes.items[index];

		if (node->instructions || node->time)
			TRY(stack_merge_sums(merger, index, node));
	}
	return NULL;
}
