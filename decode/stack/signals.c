/* The trace does not show a signal: only that a thread went on somewhere else after an exception.
 */
#include "decode/stack/signals.h"

#include "decode/stack/idioms.h"

#define NR_RT_SIGRETURN 139
#define SIGRETURN_REACH 2

static size_t innermost_handler(const struct stack *stack)
{
	size_t frame = stack_top(stack);

	while (frame != NO_FRAME && !frame_is_handler(stack, frame))
		frame--;
	return frame;
}

/* A system call may be restarted, and the kernel may have emulated an instruction. */
static bool resumes(const struct stack *stack, const struct spot *spot)
{
	uint64_t place = stack->next_place;

	if (spot->place == place)
		return true;
	return place != NOWHERE && !spot->starts_function &&
	       (spot->place == place - A64_SIZE || spot->place == place + A64_SIZE);
}

/* Pops a handler, and goes back to just after the exception that led to it. */
static struct error *leave_handler(struct stack *stack, size_t handler)
{
	stack->next_place = stack->frames.items[handler].return_place & ~INTERRUPTED;
	return stack_pop_to(stack, handler, PASSAGE_INTERRUPT);
}

static enum resumption resumption_elsewhere(const struct stack *stack, const struct spot *spot)
{
	/* The kernel's fix-up code, or a handler that changed where to go on. */
	if (!may_start_function(spot) && frame_holds(stack, stack_host_top(stack), spot) &&
	    !stack->doubtful)
		return RESUMES_IN_PLACE;
	if (function_is_kernel(spot->function))
		return function_is_kernel(stack_function(stack)) ? RESUMES_BY_JUMP
								 : RESUMES_IN_HANDLER;
	if (spot->starts_function || (may_start_function(spot) && !stack->doubtful))
		return RESUMES_IN_HANDLER;
	return RESUMES_ANYWHERE;
}

struct error *signals_resume(struct stack *stack, const struct spot *spot,
			     enum resumption *resumption)
{
	const struct functions *functions = &stack->store->functions;

	if (resumes(stack, spot)) {
		*resumption = RESUMES_IN_PLACE;
	} else if (function_is_kernel(spot->function) && stack->leaving == LEAVING_EXCEPTION) {
		*resumption = RESUMES_IN_HANDLER;
	} else if (stack->next_place == NOWHERE &&
		   stack_function(stack)->kind == FUNCTION_UNKNOWN) {
		*resumption = RESUMES_FROM_UNSEEN_CODE;
	} else if (syscall_before(functions, stack->next_place, SIGRETURN_REACH) !=
		   NR_RT_SIGRETURN) {
		*resumption = resumption_elsewhere(stack, spot);
	} else if (!innermost_handler(stack)) {
		*resumption = RESUMES_ANYWHERE;
	} else {
		TRY(leave_handler(stack, innermost_handler(stack)));
		*resumption =
			resumes(stack, spot) ? RESUMES_IN_PLACE : resumption_elsewhere(stack, spot);
	}
	return NULL;
}

struct error *signals_return(struct stack *stack)
{
	size_t handler = innermost_handler(stack);

	if (handler)
		return leave_handler(stack, handler);
	stack->leaving = LEAVING_UNSEEN;
	return stack_pop_to(stack, OUTERMOST_FRAME, PASSAGE_INTERRUPT);
}
