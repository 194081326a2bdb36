/* Ways to read a call tree once the walk has ended: merged by spelling, and depth first. */
#pragma once

#include "common/map.h"
#include "decode/stack/tree.h"

/* Gives the stacks of `source` that are spelt alike one node in `merged`. Zero the rest. */
struct stack_merger {
	const struct call_tree *source;
	bool by_function; /* functions of one name stay apart */
	/* Unless NULL, it may replace each function, such as with one that outlives `source`. */
	struct error *(*keep)(void *context, const struct function **function);
	void *context;

	struct call_tree merged;
	ARRAY(uint32_t) merged_nodes; /* by node of the source; NO_STACK until it is asked for */
	ARRAY(uint32_t) pending;
	struct map spellings; /* the first function with each name, by hash */
};

MUST_CHECK struct error *stack_merge(struct stack_merger *merger, uint32_t stack, uint32_t *merged);

/* Adds the sums of `sums` to the node for `stack`. */
MUST_CHECK struct error *stack_merge_sums(struct stack_merger *merger, uint32_t stack,
					  const struct node *sums);

/* Goes on with the stacks of another tree. */
void stack_merger_restart(struct stack_merger *merger, const struct call_tree *source);

void stack_merger_free(struct stack_merger *merger);

enum sibling_order {
	ORDER_ANY,
	ORDER_BY_NAME,
	ORDER_BY_INSTRUCTIONS, /* the most first, then by name */
};

struct tree_visitor {
	/* Before and after the node's children; `leave` may be NULL. A root has the depth 0. */
	struct error *(*enter)(void *context, uint32_t node, uint32_t depth);
	struct error *(*leave)(void *context, uint32_t node, uint32_t depth);
	void *context;
	enum sibling_order order;
};

MUST_CHECK struct error *call_tree_visit(const struct call_tree *tree,
					 const struct tree_visitor *visitor);
