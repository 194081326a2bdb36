/*
 * The trace has no stack pointer, so frames are matched by return address, and failing that by
 * function. When nothing matches, the stack is forgotten rather than guessed.
 */
#include "decode/stack/follow.h"

#include "decode/stack/idioms.h"
#include "decode/stack/runtimes.h"
#include "decode/stack/signals.h"

static struct functions *functions_of(const struct stack *stack)
{
	return &stack->store->functions;
}

static bool may_follow_call(const struct stack *stack, const struct spot *spot)
{
	return stack->is_a64 ? follows_call(functions_of(stack), spot->place)
			     : !spot->starts_function && spot->place != NOWHERE;
}

/* The innermost frame that returns to `place`. */
static size_t frame_returning_to(const struct stack *stack, uint64_t place)
{
	size_t frame = (place & ~INTERRUPTED) == NOWHERE ? NO_FRAME : stack_top(stack);

	while (frame != NO_FRAME && stack->frames.items[frame].return_place != place)
		frame--;
	return frame;
}

/* GCC moves the rare paths of `f`, such as its landing pads, into a symbol `f.cold`. */
static bool same_family(const struct function *a, const struct function *b)
{
	if (a == b || !a->symbol || !b->symbol || a->image != b->image)
		return a == b;
	const char *one = a->symbol->linkage_name, *other = b->symbol->linkage_name;
	size_t same = 0;

	if (!one || !other)
		return false;
	while (one[same] && one[same] == other[same])
		same++;
	return (!one[same] && strncmp(other + same, ".cold", strlen(".cold")) == 0) ||
	       (!other[same] && strncmp(one + same, ".cold", strlen(".cold")) == 0);
}

/* The innermost frame of the function that holds `spot`. */
static size_t frame_holding(const struct stack *stack, const struct spot *spot)
{
	const struct function *holder = function_host(spot->function);
	size_t found = NO_FRAME;

	for (size_t frame = stack_top(stack); frame != NO_FRAME && holder->image; frame--) {
		const struct function *function = frame_function(stack, frame);

		if (holder->has_bounds && same_family(function, holder))
			return frame;
		/* Without bounds, that is the frame entered closest before the spot. */
		if (!holder->has_bounds && frame_holds(stack, frame, spot) &&
		    function->address <= place_address(functions_of(stack), spot->place) &&
		    (!found || function->address > frame_function(stack, found)->address))
			found = frame;
	}
	return found;
}

/* In a recursion, the innermost frame may be at a call that does not lead to the landing pad. */
static struct error *find_catcher(struct stack *stack, const struct spot *pad, size_t *catcher)
{
	for (size_t callee = stack_top(stack); callee > OUTERMOST_FRAME; callee--) {
		uint64_t return_place = stack->frames.items[callee].return_place;
		bool lands = false;

		if (return_place < NOWHERE)
			TRY(functions_lands_at(functions_of(stack), return_place, pad->place,
					       &lands));
		if (lands) {
			*catcher = stack_host_frame(stack, callee - 1);
			break;
		}
	}
	return NULL;
}

static size_t frame_that_set_jump(const struct stack *stack, uint64_t place)
{
	for (size_t i = stack->jump_targets.count; i-- > 0;) {
		const struct jump_target *target = &stack->jump_targets.items[i];

		if (target->place == place && target->frame < stack->frames.count &&
		    stack->frames.items[target->frame].area == target->area)
			return target->frame;
	}
	return NO_FRAME;
}

/* In a recursion, only this tells which of the frames a longjmp goes back to. */
static struct error *note_jump_target(struct stack *stack)
{
	size_t frame = stack_host_top(stack), kept = 0;
	const struct jump_target noted = { stack->next_place, frame,
					   stack->frames.items[frame].area };

	array_for_each (target, &stack->jump_targets)
		if (target->frame < frame ||
		    (target->frame == frame && target->place != noted.place))
			stack->jump_targets.items[kept++] = *target;
	stack->jump_targets.count = kept;
	TRY_ALLOC(array_push(&stack->jump_targets, noted));
	return NULL;
}

static struct error *enter(struct stack *stack, const struct spot *spot, uint64_t return_place,
			   enum passage passage)
{
	const struct function *function;

	TRY(functions_entered_at(functions_of(stack), spot, &function));
	return stack_push(stack, function, function_host(spot->function), return_place, passage);
}

/* Pushes a function that was entered out of sight. */
static struct error *find_running(struct stack *stack, const struct spot *spot)
{
	const struct function *holder = function_host(spot->function);

	if (holder->kind == FUNCTION_UNKNOWN)
		return NULL;
	return stack_push(stack, holder, holder, NOWHERE, PASSAGE_UNSEEN);
}

static struct error *start_over(struct stack *stack, const struct spot *spot)
{
	if (spot->starts_program || function_host(spot->function)->role == ROLE_OUTERMOST) {
		TRY(stack_pop_to(stack, OUTERMOST_FRAME, PASSAGE_UNSEEN));
		return spot->starts_program ? enter(stack, spot, NOWHERE, PASSAGE_CALL)
					    : find_running(stack, spot);
	}
	bool is_called = stack->store->is_filtered && spot->starts_function &&
			 stack->leaving == LEAVING_UNSEEN;

	TRY(stack_forget(stack));
	return is_called ? enter(stack, spot, NOWHERE, PASSAGE_CALL) : find_running(stack, spot);
}

static struct error *replace_top(struct stack *stack, const struct spot *spot)
{
	size_t frame = stack_host_top(stack);
	uint64_t return_place = stack->frames.items[frame].return_place;

	if (frame == ROOT_FRAME && spot->place != NOWHERE)
		return find_running(stack, spot);
	if (frame == ROOT_FRAME || frame_function(stack, frame)->kind == FUNCTION_UNKNOWN)
		return enter(stack, spot, NOWHERE, PASSAGE_JUMP);
	TRY(stack_pop_to(stack, frame, PASSAGE_JUMP));
	return enter(stack, spot, return_place, PASSAGE_JUMP);
}

/* Pops `frame`, and those that were left without returning. */
static struct error *return_from(struct stack *stack, size_t frame, enum passage passage)
{
	if (frame != stack_host_top(stack))
		TRY(stack_pop_to(stack, frame + 1,
				 stack->skipped ? PASSAGE_UNSEEN : PASSAGE_UNWIND));
	return stack_pop_to(stack, frame, passage);
}

static struct error *unwind_to(struct stack *stack, size_t frame)
{
	while (frame < stack_top(stack) && frame_function(stack, frame + 1)->outer)
		frame++;
	return stack_pop_to(stack, frame + 1, PASSAGE_UNWIND);
}

static struct error *return_to_unknown_caller(struct stack *stack, const struct spot *spot)
{
	TRY(stack_pop_to(stack, stack_host_top(stack), PASSAGE_CALL));
	if (stack_top(stack) == OUTERMOST_FRAME)
		return stack_reveal_caller(stack, spot->place);
	return find_running(stack, spot);
}

static bool caller_is_unknown(const struct stack *stack, size_t frame)
{
	return frame > OUTERMOST_FRAME && stack->frames.items[frame].return_place == NOWHERE &&
	       frame_function(stack, frame - 1)->kind == FUNCTION_UNKNOWN;
}

static bool is_generated(const struct function *function)
{
	return function->image && function->image->is_generated;
}

static struct error *follow_return(struct stack *stack, const struct spot *spot)
{
	size_t top = stack_host_top(stack), frame;

	if ((frame = frame_returning_to(stack, spot->place)))
		return return_from(stack, frame, PASSAGE_CALL);
	if ((frame = frame_that_set_jump(stack, spot->place)))
		return unwind_to(stack, frame);
	/* KPTI's trampoline calls only to mislead the return predictor, and then jumps with RET. */
	if (is_dead_end(functions_of(stack), stack->frames.items[top].return_place) &&
	    same_family(frame_function(stack, top), frame_function(stack, top - 1))) {
		TRY(stack_pop_to(stack, top, PASSAGE_CALL));
		return replace_top(stack, spot);
	}
	/* A signal handler returns to a trampoline, and a broken stack to anywhere. */
	if (frame_is_handler(stack, top) || spot->place == NOWHERE)
		return replace_top(stack, spot);
	if (caller_is_unknown(stack, top) && may_follow_call(stack, spot))
		return return_to_unknown_caller(stack, spot);
	frame = frame_holding(stack, spot);
	TRY(find_catcher(stack, spot, &frame));
	if (!frame && (spot->starts_function || is_generated(spot->function)) &&
	    function_host(spot->function)->role != ROLE_OUTERMOST)
		return replace_top(stack, spot);
	return frame ? unwind_to(stack, frame) : start_over(stack, spot);
}

static struct error *follow_indirect_jump(struct stack *stack, const struct spot *spot)
{
	size_t top = stack_host_top(stack), frame;

	if (frame_holds(stack, top, spot))
		return NULL;
	if (may_start_function(spot))
		return replace_top(stack, spot);
	/* Into the middle of another function: a return or a longjmp by other means. */
	if (may_follow_call(stack, spot))
		return follow_return(stack, spot);
	frame = frame_holding(stack, spot);
	TRY(find_catcher(stack, spot, &frame));
	return frame ? unwind_to(stack, frame) : replace_top(stack, spot);
}

static struct error *follow_call(struct stack *stack, const struct spot *spot)
{
	/* Generated code leaves for its stubs and its interpreter so, and often does not return. */
	if (is_generated(stack_function(stack)) && !may_start_function(spot))
		return frame_holds(stack, stack_top(stack), spot) ? NULL : replace_top(stack, spot);
	if (function_host(spot->function)->role == ROLE_SETJMP)
		TRY(note_jump_target(stack));
	return enter(stack, spot, stack->next_place, PASSAGE_CALL);
}

/* Makes the innermost frame an unknown one, for the code that the last instruction led to. */
static struct error *enter_unseen_code(struct stack *stack)
{
	struct spot nowhere = { NOWHERE, .function = functions_of(stack)->unknown };
	size_t top = stack_host_top(stack);

	switch (stack->leaving) {
	case LEAVING_CALL:
		return enter(stack, &nowhere, stack->next_place, PASSAGE_CALL);
	case LEAVING_RETURN:
		if (caller_is_unknown(stack, top))
			return stack_pop_to(stack, top, PASSAGE_CALL);
		return replace_top(stack, &nowhere);
	default:
		/* An interpreter and the code that it generated may jump to each other for ever. */
		if (caller_is_unknown(stack, top) && top > OUTERMOST_FRAME + 1)
			return stack_pop_to(stack, top, PASSAGE_JUMP);
		return frame_function(stack, top)->kind == FUNCTION_UNKNOWN
			       ? NULL
			       : replace_top(stack, &nowhere);
	}
}

struct error *follow_skip(struct stack *stack)
{
	if (stack->skipped || stack->leaving == LEAVING_UNSEEN || stack_is_interrupted(stack))
		return NULL;
	stack->skipped = true;
	/* Only a call or a return is sure to have left the function. */
	if (stack->leaving == LEAVING_CALL || stack->leaving == LEAVING_RETURN)
		return enter_unseen_code(stack);
	return NULL;
}

/* The thread comes back from code that is filtered out or missing. */
static struct error *follow_skipped(struct stack *stack, const struct spot *spot)
{
	size_t frame;

	if ((frame = frame_returning_to(stack, spot->place)))
		return return_from(stack, frame, PASSAGE_CALL);
	if ((frame = frame_returning_to(stack, spot->place | INTERRUPTED)))
		return return_from(stack, frame, PASSAGE_INTERRUPT);
	if (!spot->starts_function && frame_holds(stack, stack_host_top(stack), spot))
		return NULL;
	if (stack->leaving != LEAVING_CALL && stack->leaving != LEAVING_RETURN)
		TRY(enter_unseen_code(stack));
	if (spot->starts_function || (may_start_function(spot) && !may_follow_call(stack, spot)))
		return enter(stack, spot, NOWHERE, PASSAGE_CALL);
	if ((frame = frame_that_set_jump(stack, spot->place)) ||
	    (!may_follow_call(stack, spot) && (frame = frame_holding(stack, spot))))
		return unwind_to(stack, frame);
	return find_running(stack, spot);
}

static struct error *follow_exception(struct stack *stack, const struct spot *spot)
{
	enum resumption resumption;

	TRY(signals_resume(stack, spot, &resumption));
	switch (resumption) {
	case RESUMES_IN_PLACE:
		return NULL;
	case RESUMES_IN_HANDLER:
		return enter(stack, spot, stack->next_place | INTERRUPTED, PASSAGE_INTERRUPT);
	case RESUMES_BY_JUMP:
		return replace_top(stack, spot);
	case RESUMES_FROM_UNSEEN_CODE:
		return follow_skipped(stack, spot);
	default:
		return start_over(stack, spot);
	}
}

static struct error *follow_transfer(struct stack *stack, const struct spot *spot)
{
	size_t top = stack_host_top(stack);

	if (stack->leaving == LEAVING_UNSEEN || follow_starts_program(stack, spot))
		return start_over(stack, spot);
	if (stack->skipped)
		return follow_skipped(stack, spot);
	switch (stack->leaving) {
	case LEAVING_CALL:
		return follow_call(stack, spot);
	case LEAVING_EXCEPTION:
	case LEAVING_EXCEPTION_RETURN:
		return follow_exception(stack, spot);
	case LEAVING_RETURN:
	case LEAVING_INDIRECT_JUMP:
		/* Two coroutines can wait at the same place, so a match would prove nothing. */
		if (frame_function(stack, top)->role == ROLE_SWAPS_STACK)
			return start_over(stack, spot);
		return stack->leaving == LEAVING_RETURN ? follow_return(stack, spot)
							: follow_indirect_jump(stack, spot);
	default:
		return frame_holds(stack, top, spot) ? NULL : replace_top(stack, spot);
	}
}

/* Changes the inlined frames at the top so that `function` is innermost. */
static struct error *settle_inlined(struct stack *stack, const struct function *function)
{
	const struct function *chain[MAX_INLINE_DEPTH];
	size_t depth = 0, frame = stack_host_top(stack);

	for (; function->outer; function = function->outer)
		chain[depth++] = function;
	while (depth && frame < stack_top(stack) &&
	       frame_function(stack, frame + 1) == chain[depth - 1]) {
		depth--;
		frame++;
	}
	TRY(stack_pop_to(stack, frame + 1, PASSAGE_CALL));
	while (depth--)
		TRY(stack_push(stack, chain[depth], chain[depth], NOWHERE, PASSAGE_CALL));
	return NULL;
}

struct error *follow_arrive(struct stack *stack, const struct spot *spot)
{
	if (unlikely(stack->runtime || function_host(spot->function)->runtime))
		TRY(runtimes_follow(stack, spot));
	TRY(follow_transfer(stack, spot));
	/* Whatever happened, instructions count for the function that holds them. */
	if (!frame_holds(stack, stack_host_top(stack), spot))
		TRY(replace_top(stack, spot));
	stack->leaving = LEAVING_ONWARD;
	stack->next_place = spot->place;
	stack->is_at_place = true;
	stack->skipped = stack->doubtful = false;
	if (array_last(&stack->frames)->area == function_area(spot->function))
		return NULL;
	return settle_inlined(stack, spot->function);
}

bool follow_starts_program(const struct stack *stack, const struct spot *spot)
{
	return spot->starts_program &&
	       (stack->leaving == LEAVING_UNSEEN ||
		(stack_is_interrupted(stack) && spot->place != stack->next_place));
}

struct error *follow_leave(struct stack *stack, const struct block *block, enum leaving leaving)
{
	stack->leaving = leaving;
	stack->next_place = block_end(block);
	stack->is_at_place = false;
	stack->is_a64 = block->isa == ISA_A64;
	return likely(leaving != LEAVING_EXCEPTION_RETURN) ? NULL : signals_return(stack);
}
