/*
 * Goroutines. One stops by calling mcall or morestack, which go on into the scheduler on the
 * thread's own stack. The scheduler ends in gogo, which jumps to where some goroutine stopped.
 *
 * The trace does not say which one that is, and most stop at the same place. So each process has a
 * list of the stacks with which its goroutines wait. A resumed goroutine starts on an unknown base,
 * and each of its returns rules out some of the list. It gets the rest of its frames when only one
 * stack is left. That is sound as long as the list holds every stack that a goroutine may be
 * waiting with: it may hold more, but once it may hold fewer it is of no use.
 */
#include "common/partition.h"
#include "decode/stack/runtime.h"

enum go_role {
	GO_NONE,
	GO_START,    /* the program begins, with no goroutine */
	GO_LEAVE,    /* goes from a goroutine's stack to the thread's own */
	GO_SCHEDULE, /* by now the goroutine that left has stopped, and may resume on any thread */
	GO_EXIT,     /* the goroutine that left is over */
	GO_GO_BACK,  /* it goes on at once: with a larger stack, or after a panic */
	GO_JUMP,     /* to a goroutine */
	GO_PREEMPT,  /* a signal handler makes it seem called from any instruction */
	GO_ROOT,     /* every goroutine's function returns into it */
};

static const struct {
	const char *name;
	enum go_role role;
} roles[] = {
	{ "runtime.rt0_go", GO_START },
	{ "runtime.mcall", GO_LEAVE },
	{ "runtime.morestack", GO_LEAVE },
	{ "runtime.park_m", GO_SCHEDULE },
	{ "runtime.goschedImpl", GO_SCHEDULE },
	{ "runtime.goyield_m", GO_SCHEDULE },
	{ "runtime.preemptPark", GO_SCHEDULE },
	{ "runtime.exitsyscall0", GO_SCHEDULE },
	{ "runtime.coroswitch_m", GO_SCHEDULE },
	{ "runtime.schedule", GO_SCHEDULE },
	{ "runtime.execute", GO_SCHEDULE },
	{ "runtime.goexit0", GO_EXIT },
	{ "runtime.newstack", GO_GO_BACK },
	{ "runtime.recovery", GO_GO_BACK },
	{ "runtime.gogo", GO_JUMP },
	{ "gogo", GO_JUMP },
	{ "runtime.asyncPreempt", GO_PREEMPT },
	{ "runtime.goexit", GO_ROOT },
};

/* Where goexit is returned into: after its first instruction, which stands for a call. */
#define ROOT_RETURN_OFFSET 4

/* A process that needs more for its list goes without one. */
#define MAX_WAITING_PLACES (1U << 20)

/* A goroutine that stops again while it may be any of more than this many could be any at all. */
#define MAX_CANDIDATES 64

/* Where the frames of a stack go on, innermost first. A last NOWHERE stands for any further ones.
 */
struct places {
	ARRAY(uint64_t);
};

struct waiting {
	struct places places;
	uint64_t count; /* at most this many goroutines wait so */
};

struct process {
	ARRAY(struct waiting) waiting; /* in order of their places */
	size_t place_count;
	bool is_listed; /* every stop since the program began was seen, in the threads that were */
	uint32_t threads_seen;
	uint64_t root_return; /* a place, once it was looked for */
};

struct go_thread {
	struct process *process;
	/* While its goroutine may be one of several: what it has shown, and in which function. */
	struct places shown;
	const struct function *outermost;
};

struct go_state {
	struct map processes, threads; /* by the index of the thread */
};

/* Waiting stacks, from `first` to before `end`. */
struct candidates {
	size_t first, end;
};

#define AUTO_PLACES CLEANUP(free_places)

static void free_places(struct places *places)
{
	array_free(places);
}

/* An ELF symbol table tells a function's two calling conventions apart by a suffix. */
static uint8_t role_of(const char *name)
{
	for (size_t i = 0; i < COUNT_OF(roles); i++) {
		size_t length = strlen(roles[i].name);

		if (strncmp(name, roles[i].name, length) == 0 &&
		    (!name[length] || strcmp(name + length, ".abi0") == 0))
			return roles[i].role;
	}
	return GO_NONE;
}

static enum go_role frame_role(const struct stack *stack, size_t frame)
{
	return frame_function(stack, frame)->runtime_role;
}

/* The list of waiting stacks. */

static void drop_list(struct process *process)
{
	array_for_each (waiting, &process->waiting)
		array_free(&waiting->places);
	array_free(&process->waiting);
	process->place_count = 0;
	process->is_listed = false;
}

/* Compares with the first `count` places of `b`. Zero if `a` starts with them. */
static int compare_start(const struct places *a, const struct places *b, size_t count)
{
	for (size_t i = 0; i < count; i++)
		if (i == a->count || a->items[i] != b->items[i])
			return i == a->count ? -1 : COMPARE(a->items[i], b->items[i]);
	return 0;
}

static size_t first_from(const struct process *process, const struct places *places)
{
	return PARTITION_POINT(
		i, process->waiting.count,
		compare_start(&process->waiting.items[i].places, places, places->count) < 0);
}

/* Takes the content of `places`. */
static struct error *add_waiting(struct process *process, struct places *places)
{
	size_t at = first_from(process, places);

	if (process->place_count + places->count > MAX_WAITING_PLACES)
		drop_list(process);
	if (!process->is_listed)
		return NULL;
	TRY_ALLOC(array_reserve(&process->waiting, process->waiting.count + 1));
	struct waiting *slot = &process->waiting.items[at];

	if (at < process->waiting.count && slot->places.count == places->count &&
	    compare_start(&slot->places, places, places->count) == 0) {
		slot->count++;
		return NULL;
	}
	memmove(slot + 1, slot, (process->waiting.count++ - at) * sizeof *slot);
	*slot = (struct waiting){ *places, 1 };
	process->place_count += places->count;
	*places = (struct places){ 0 };
	return NULL;
}

static void remove_waiting(struct process *process, size_t at)
{
	struct waiting *slot = &process->waiting.items[at];

	if (--slot->count)
		return;
	process->place_count -= slot->places.count;
	array_free(&slot->places);
	memmove(slot, slot + 1, (--process->waiting.count - at) * sizeof *slot);
}

static struct candidates starting_with(const struct process *process, const struct places *places)
{
	return (struct candidates){ first_from(process, places),
				    PARTITION_POINT(i, process->waiting.count,
						    compare_start(&process->waiting.items[i].places,
								  places, places->count) <= 0) };
}

/*
 * Go starts a second thread at once. If none is seen, then the others are not traced or not
 * selected, and goroutines stop there unseen.
 */
static bool is_settled(const struct process *process, struct candidates candidates)
{
	return process->is_listed && process->threads_seen > 1 &&
	       candidates.end - candidates.first == 1;
}

/* Between frames and places. */

/* A preempted goroutine may go on a few instructions earlier, so only its function counts. */
static uint64_t interrupted_in(const struct functions *functions, const struct function *function,
			       uint64_t place)
{
	uint64_t offset = place_address(functions, place) - function->address;

	/* Like a return address, it is just after a byte of its function. */
	return ((function->has_bounds && offset <= (uint32_t)place ? place - offset : place) + 1) |
	       INTERRUPTED;
}

/* Adds where `frame` and those below it return to, for as long as that is known. */
static struct error *read_places(const struct stack *stack, size_t frame, struct places *places)
{
	for (; frame > OUTERMOST_FRAME; frame = stack_host_frame(stack, frame - 1)) {
		uint64_t place = stack->frames.items[frame].return_place;

		if ((place & ~INTERRUPTED) == NOWHERE)
			break;
		if (place & INTERRUPTED)
			place = interrupted_in(
				&stack->store->functions,
				frame_function(stack, stack_host_frame(stack, frame - 1)),
				place & ~INTERRUPTED);
		TRY_ALLOC(array_push(places, place));
	}
	if (frame > OUTERMOST_FRAME || stack_has_unknown_base(stack))
		TRY_ALLOC(array_push(places, NOWHERE));
	return NULL;
}

struct frames {
	ARRAY(struct frame); /* without the root */
};

static void free_frames(struct frames *frames)
{
	array_free(frames);
}

/* Adds `function`, after those that it is inlined into. */
static struct error *add_frames(struct stack *stack, struct frames *frames,
				const struct function *function, uint64_t return_place)
{
	if (function->outer)
		TRY(add_frames(stack, frames, function->outer, return_place));
	struct frame frame = { function->outer ? NOWHERE : return_place,
			       .area = function_area(function) };
	bool has_parent = frames->count && frames->count < MAX_TREE_DEPTH;

	TRY(stack_child_node(stack,
			     has_parent ? array_last(frames)->node : stack->frames.items->node,
			     function, &frame.node));
	TRY_ALLOC(array_push(frames, frame));
	return NULL;
}

/* The frames that go on at `places`, from the outermost to that of the place at `first`. */
static struct error *make_frames(struct stack *stack, const struct places *places, size_t first,
				 struct frames *frames)
{
	uint64_t return_place = NOWHERE;

	for (size_t i = places->count; i-- > first; return_place = places->items[i]) {
		uint64_t place = places->items[i] & ~INTERRUPTED;
		struct spot call;

		TRY(functions_spot(&stack->store->functions, place - (place != NOWHERE), &call,
				   NULL));
		TRY(add_frames(stack, frames, call.function, return_place));
	}
	return NULL;
}

/* What ran on the unknown base since the goroutine resumed did so on the last of `frames`. */
static void graft(struct stack *stack, const struct frames *frames)
{
	struct call_tree *tree = &stack->store->tree;
	uint32_t base = stack->frames.items[OUTERMOST_FRAME].node;

	if (!frames->count || frames->count >= MAX_TREE_DEPTH || !call_tree_is_private(tree, base))
		return;
	const struct node *caller = &tree->nodes.items[array_last(frames)->node];

	tree->nodes.items[base].function = caller->function;
	tree->nodes.items[base].parent = caller->parent;
}

/* Resuming. */

static bool is_resuming(const struct go_thread *thread, const struct stack *stack)
{
	return thread->shown.count && stack_has_unknown_base(stack) &&
	       stack_top(stack) > OUTERMOST_FRAME &&
	       frame_function(stack, OUTERMOST_FRAME + 1) == thread->outermost;
}

/*
 * CPUs are merged by their timestamps, so a goroutine can seem to resume just before it stops on
 * another CPU. All goroutines share the runtime's frames, so a match there proves too little.
 */
static bool is_telling(const struct go_thread *thread, const struct places *places)
{
	return thread->shown.count + 1 >= places->count ||
	       strncmp(thread->outermost->name, "runtime.", strlen("runtime.")) != 0;
}

/* The goroutine, of which no frame is known just now, goes on at `spot`, listed as `place`. */
static struct error *show_place(struct go_thread *thread, struct stack *stack,
				const struct spot *spot, uint64_t place)
{
	struct process *process = thread->process;

	/* If it fits a stack of which no more is known, its returns are all that can tell. */
	TRY_ALLOC(array_push(&thread->shown, NOWHERE));
	struct candidates open = starting_with(process, &thread->shown);
	bool is_hopeless = !process->is_listed || open.first < open.end;

	*array_last(&thread->shown) = place;
	thread->outermost = function_host(spot->function);
	stack->leaving = LEAVING_ONWARD;
	struct candidates candidates = starting_with(process, &thread->shown);

	if (is_hopeless || !is_settled(process, candidates) ||
	    !is_telling(thread, &process->waiting.items[candidates.first].places)) {
		if (is_hopeless)
			thread->shown.count = 0;
		return stack_reveal_caller(stack, spot->place + !!(place & INTERRUPTED));
	}
	CLEANUP(free_frames) struct frames frames = { 0 };

	TRY(make_frames(stack, &process->waiting.items[candidates.first].places,
			thread->shown.count - 1, &frames));
	remove_waiting(process, candidates.first);
	thread->shown.count = 0;
	graft(stack, &frames);
	return stack_adopt(stack, frames.items, frames.count);
}

static struct error *find_root_return(struct process *process, struct functions *functions,
				      uint64_t near)
{
	const struct region *region = place_region(functions, near);
	const struct symbol *symbols;
	size_t count;

	process->root_return = NOWHERE;
	TRY(image_symbols(functions->code, region->image, &symbols, &count));
	for (size_t i = 0; i < count; i++) {
		uint64_t offset = symbols[i].start + ROOT_RETURN_OFFSET - region->file_address;

		if (offset < region->size && role_of(symbols[i].name) == GO_ROOT) {
			process->root_return = place_in(region->index, offset);
			break;
		}
	}
	return NULL;
}

/* As in Go's own tracebacks, a goroutine's function seems called by goexit. */
static struct error *start_goroutine(struct process *process, struct stack *stack)
{
	struct functions *functions = &stack->store->functions;
	struct spot root;

	if (!process->root_return)
		TRY(find_root_return(process, functions, stack->next_place));
	TRY(functions_spot(functions, process->root_return, &root, NULL));
	TRY(stack_pop_to(stack, OUTERMOST_FRAME, PASSAGE_UNSEEN));
	stack->leaving = LEAVING_CALL;
	stack->next_place = process->root_return;
	return stack_push(stack, function_host(root.function), function_host(root.function),
			  NOWHERE, PASSAGE_UNSEEN);
}

static struct error *jump_to_goroutine(struct go_thread *thread, struct stack *stack,
				       const struct spot *spot)
{
	/* Its frames are still there, and the common rules go back to the right one. */
	for (size_t frame = stack_top(stack); frame != NO_FRAME; frame--) {
		if (frame_role(stack, frame) == GO_GO_BACK)
			return NULL;
		if (frame_role(stack, frame) == GO_SCHEDULE)
			break;
	}
	thread->shown.count = 0;
	if (spot->starts_function)
		return start_goroutine(thread->process, stack);
	TRY(stack_forget(stack));
	return show_place(thread, stack, spot, spot->place);
}

/* The innermost function is left for its caller, in whatever way. */
static struct error *return_to(struct go_thread *thread, struct stack *stack,
			       const struct spot *spot, enum passage passage)
{
	size_t top = stack_host_top(stack);
	bool is_preempted = passage == PASSAGE_INTERRUPT, was_resuming = is_resuming(thread, stack);
	bool leaves_all = top == OUTERMOST_FRAME + 1 && stack_has_unknown_base(stack);
	const struct function *caller = function_host(spot->function);

	if (!is_preempted && !(leaves_all && (was_resuming || caller->runtime_role == GO_ROOT)))
		return NULL;
	TRY(stack_pop_to(stack, top, passage));
	stack->leaving = LEAVING_ONWARD;
	if (!leaves_all)
		return NULL;
	if (!was_resuming)
		return stack_reveal_caller(stack, spot->place + is_preempted);
	return show_place(thread, stack, spot,
			  is_preempted
				  ? interrupted_in(&stack->store->functions, caller, spot->place)
				  : spot->place);
}

/* Stopping. */

/* `known`, and then `rest` from its place at `first`. */
static struct error *join(const struct places *known, const struct places *rest, size_t first,
			  struct places *joined)
{
	array_for_each (place, known)
		TRY_ALLOC(array_push(joined, *place));
	for (size_t i = first; i < rest->count; i++)
		TRY_ALLOC(array_push(joined, rest->items[i]));
	return NULL;
}

/* A goroutine stops before it has shown which it is: it now waits on each stack that it may have.
 */
static struct error *add_candidates(struct go_thread *thread, struct stack *stack,
				    struct places *known)
{
	struct process *process = thread->process;
	struct candidates candidates = starting_with(process, &thread->shown);
	size_t count = candidates.end - candidates.first;
	struct places joined[MAX_CANDIDATES] = { 0 };
	struct error *error = NULL;

	if (!count || count > MAX_CANDIDATES)
		return add_waiting(process, known);
	known->count--;
	for (size_t i = 0; i < count; i++)
		error = error
				?: join(known, &process->waiting.items[candidates.first + i].places,
					thread->shown.count, &joined[i]);
	if (!error && is_settled(process, candidates)) {
		CLEANUP(free_frames) struct frames frames = { 0 };

		error = make_frames(stack, joined, known->count, &frames);
		if (!error)
			graft(stack, &frames);
		remove_waiting(process, candidates.first);
	}
	for (size_t i = 0; i < count; i++) {
		error = error ?: add_waiting(process, &joined[i]);
		array_free(&joined[i]);
	}
	return error;
}

/* Takes the goroutine's frames, if it still has them, from below those of the scheduler. */
static struct error *stop_goroutine(struct go_thread *thread, struct stack *stack, bool is_over)
{
	CLEANUP(free_frames) struct frames own = { 0 };
	AUTO_PLACES struct places places = { 0 };
	size_t leave = stack_top(stack);

	while (leave > OUTERMOST_FRAME && frame_role(stack, leave) != GO_LEAVE)
		leave--;
	if (leave <= OUTERMOST_FRAME)
		return NULL;
	if (!is_over && thread->process->is_listed) {
		TRY(read_places(stack, leave, &places));
		TRY(is_resuming(thread, stack) && *array_last(&places) == NOWHERE
			    ? add_candidates(thread, stack, &places)
			    : add_waiting(thread->process, &places));
	}
	thread->shown.count = 0;
	for (size_t frame = leave; frame < stack->frames.count; frame++) {
		TRY_ALLOC(array_push(&own, stack->frames.items[frame]));
		own.items->return_place = NOWHERE;
	}
	return stack_adopt(stack, own.items, own.count);
}

/* The interface. */

/* The zeroed `size` bytes that `map` holds for `thread`. NULL when memory is short. */
static void *state_of(struct map *map, const struct thread *thread, size_t size)
{
	struct map_entry *entry = map_add(map, thread->index);

	if (entry && !entry->pointer)
		entry->pointer = calloc(1, size);
	return entry ? entry->pointer : NULL;
}

static struct error *find_thread(void **shared, const struct stack *stack, struct go_thread **found)
{
	struct go_state *state = *shared = *shared ?: calloc(1, sizeof *state);

	TRY_ALLOC(state);
	struct go_thread *thread = *found =
		state_of(&state->threads, stack->thread, sizeof *thread);

	TRY_ALLOC(thread);
	if (!thread->process) {
		TRY_ALLOC(thread->process =
				  state_of(&state->processes, thread_process(stack->thread),
					   sizeof *thread->process));
		thread->process->threads_seen++;
	}
	return NULL;
}

static struct error *follow(void **state, struct stack *stack, const struct spot *spot)
{
	const struct function *to = function_host(spot->function);
	const struct function *from = frame_function(stack, stack_host_top(stack));
	bool leaves = to != from && to->has_bounds && !stack->skipped &&
		      (stack->leaving == LEAVING_RETURN || stack->leaving == LEAVING_INDIRECT_JUMP);
	struct go_thread *thread;

	TRY(find_thread(state, stack, &thread));
	if (to->runtime_role == GO_START && spot->starts_function && to != from) {
		drop_list(thread->process);
		*thread->process = (struct process){ .is_listed = true, .threads_seen = 1 };
	} else if (stack->leaving == LEAVING_UNSEEN) {
		drop_list(thread->process);
	}
	if (leaves && from->runtime_role == GO_JUMP)
		return jump_to_goroutine(thread, stack, spot);
	if (leaves && from->runtime_role == GO_PREEMPT)
		return return_to(thread, stack, spot, PASSAGE_INTERRUPT);
	if (stack->leaving == LEAVING_RETURN && to->has_bounds && !stack->skipped)
		return return_to(thread, stack, spot, PASSAGE_CALL);
	if (stack->leaving == LEAVING_CALL &&
	    (to->runtime_role == GO_SCHEDULE || to->runtime_role == GO_EXIT))
		return stop_goroutine(thread, stack, to->runtime_role == GO_EXIT);
	return NULL;
}

static void lose_track(void *shared, const struct thread *process)
{
	struct go_state *state = shared;

	map_for_each (entry, &state->processes)
		if (entry->pointer && (!process || entry->key == process->index))
			drop_list(entry->pointer);
}

static void free_state(void *shared)
{
	struct go_state *state = shared;

	lose_track(state, NULL);
	map_for_each (entry, &state->processes)
		free(entry->pointer);
	map_for_each (entry, &state->threads) {
		struct go_thread *thread = entry->pointer;

		if (thread)
			array_free(&thread->shown);
		free(thread);
	}
	map_free(&state->processes);
	map_free(&state->threads);
	free(state);
}

const struct runtime go_runtime = { role_of, follow, lose_track, free_state };
