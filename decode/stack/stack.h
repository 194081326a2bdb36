/* One thread's open frames, and the plain operations on them. follow.h decides which to apply. */
#pragma once

#include "decode/stack/block_table.h"
#include "decode/stack/tree.h"

/* Set in the return place of a handler's frame, so that no ordinary return matches it. */
#define INTERRUPTED (1ULL << 63)

#define ROOT_FRAME 0 /* the thread's name */
#define NO_FRAME ROOT_FRAME
#define OUTERMOST_FRAME 1
#define MAX_FRAMES (1U << 16)

struct frame {
	uint64_t return_place; /* NOWHERE if it is unknown, and for an inlined function */
	uint32_t node;
	uint32_t area;               /* of the spots that lie in it */
	uint64_t time, instructions; /* of its WALK_ENTER */
};

/* A call of setjmp, whose caller may still be running. */
struct jump_target {
	uint64_t place;
	uint32_t frame, area;
};

struct stack;

/* Each is told of the innermost frame, just after it is pushed or just before it is popped. */
struct stack_observer {
	struct error *(*pushed)(struct stack *stack, enum passage passage);
	struct error *(*popping)(struct stack *stack, enum passage passage);
	/* The frames from `first` on are about to move, or to be lost sight of. */
	struct error *(*moving)(struct stack *stack, size_t first);
};

/* What all stacks of a walk share. */
struct stack_store {
	struct functions functions;
	struct call_tree tree;
	struct stack_observer observer;
	ARRAY(void *) runtime_states; /* see runtimes.h */
	bool is_filtered;             /* the trace comes on where chosen functions begin */
	bool too_deep, too_many;      /* a limit of tree.h was met */
};

struct stack {
	struct stack_store *store;
	const struct thread *thread;
	uint8_t runtime;            /* the last whose functions it ran, or 0 */
	ARRAY(struct frame) frames; /* from the root inward */
	ARRAY(struct jump_target) jump_targets;
	uint32_t revealed;     /* how often the unknown base has been renamed */
	uint32_t base_changes; /* grows whenever it may have come to stand for other frames */
	struct {
		uint32_t bases, reveals; /* how often a base was begun, and told more of */
	} history;
	enum leaving leaving;
	uint64_t next_place; /* after the last instruction, or where the exception returns to */
	bool is_at_place;    /* the instruction there is the one that it is at, not the next */
	bool is_a64;
	bool skipped;  /* since then it ran code that the trace leaves out */
	bool doubtful; /* since then trace was lost, which might have been this thread's */
};

static inline size_t stack_top(const struct stack *stack)
{
	return stack->frames.count - 1;
}

static inline uint32_t stack_node(const struct stack *stack)
{
	return array_last(&stack->frames)->node;
}

static inline const struct function *frame_function(const struct stack *stack, size_t frame)
{
	return stack->store->tree.nodes.items[stack->frames.items[frame].node].function;
}

static inline const struct function *stack_function(const struct stack *stack)
{
	return frame_function(stack, stack_top(stack));
}

/* `frame`, or the one that it is inlined into. */
size_t stack_host_frame(const struct stack *stack, size_t frame);

static inline size_t stack_host_top(const struct stack *stack)
{
	return stack_host_frame(stack, stack_top(stack));
}

static inline bool frame_holds(const struct stack *stack, size_t frame, const struct spot *spot)
{
	return stack->frames.items[frame].area == function_area(function_host(spot->function));
}

/* Whether the thread took an exception, and has not gone on from there yet. */
static inline bool stack_is_interrupted(const struct stack *stack)
{
	return stack->leaving == LEAVING_EXCEPTION || stack->leaving == LEAVING_EXCEPTION_RETURN;
}

bool stack_has_unknown_base(const struct stack *stack);

/* The node for `function` above `parent`, which is below the root of `stack`, within the limits. */
MUST_CHECK struct error *stack_child_node(struct stack *stack, uint32_t parent,
					  const struct function *function, uint32_t *node);

/* `holder` is the function of the spots in the frame; it differs only in code without bounds. */
MUST_CHECK struct error *stack_push(struct stack *stack, const struct function *function,
				    const struct function *holder, uint64_t return_place,
				    enum passage passage);

/* Pops until `count` frames are left. */
MUST_CHECK struct error *stack_pop_to(struct stack *stack, size_t count, enum passage passage);

/* Leaves only the root, which it labels `name`. */
MUST_CHECK struct error *stack_restart(struct stack *stack, const char *name, enum passage passage);

/* Leaves only the root and an unknown base. */
MUST_CHECK struct error *stack_forget(struct stack *stack);

/*
 * For a stack with an unknown base: the outermost known frame, if there is one, returns to `place`.
 * Puts the frames that made that call in between.
 */
MUST_CHECK struct error *stack_reveal_caller(struct stack *stack, uint64_t place);

/* For a stack with an unknown base, which has turned out to stand for nothing. */
MUST_CHECK struct error *stack_drop_base(struct stack *stack);

/* Replaces all but the root with `count` frames, whose nodes are those of the store's tree. */
MUST_CHECK struct error *stack_adopt(struct stack *stack, const struct frame *frames, size_t count);

/* Gives the frames nodes in the store's tree, in place of those that they had in `old`. */
MUST_CHECK struct error *stack_replant(struct stack *stack, const struct call_tree *old);

void stack_free(struct stack *stack);
