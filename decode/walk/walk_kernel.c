/* Follows a thread into the kernel and through gaps, and delivers the kernel's events in place. */
#include "decode/kernel/syscalls.h"
#include "decode/stack/chains.h"
#include "decode/stack/idioms.h"
#include "decode/walk/walk_state.h"

static bool passes_filters(const struct walk *walk, const struct kernel_event *event)
{
	const struct flow_filter *filter = &walk->options.filter;
	uint64_t least = walk->options.min_duration;

	if (least && (event->duration == UNKNOWN_TIME || event->duration < least))
		return false;
	if (cpu_list_count(&filter->cpus) && event->cpu != UNKNOWN_ID &&
	    !cpu_list_has(&filter->cpus, event->cpu))
		return false;
	return event->time >= filter->start_time &&
	       (!filter->end_time || event->time < filter->end_time) &&
	       flow_selects_thread(walk->input.flow, walk->runner->thread);
}

/* The stack of an event: the trace's, completed by the sample's call chain if it has one. */
static struct error *find_stack(struct walk *walk, const struct kernel_event *event,
				struct visit *visit, uint32_t *node)
{
	struct stack *stack = &walk->runner->stack;
	struct chain chain;

	*node = visit ? visit->stack : NO_STACK;
	if (visit && (*node != stack_node(stack) || !stack_has_unknown_base(stack) ||
		      visit->kind == VISIT_UNSEEN))
		return NULL;
	chain.count = 0;
	if (event->sample)
		TRY(chain_read(&walk->store.functions, event->sample, &chain));
	if (!visit)
		return chain_node(&chain, stack, node);
	TRY(chain_reveal(&chain, stack));
	*node = visit->stack = stack_node(stack);
	/* One leaf, whose caller the chain skips: for this event, the chain says more. */
	if (chain.count > 1 && stack_has_unknown_base(stack) &&
	    stack_host_frame(stack, stack_top(stack)) == OUTERMOST_FRAME + 1)
		return chain_node(&chain, stack, node);
	return show_frames(walk);
}

static struct error *pass_switches(struct walk *walk, const struct kernel_event *event,
				   enum edge edge)
{
	struct runner *runner = walk->runner;

	runner->is_switched_on =
		switch_at_event(&walk->switches, runner->is_switched_on, event, edge);
	return show_frames(walk);
}

static struct error *end_open_syscall(struct walk *walk)
{
	const struct kernel_event *event = TAKE(walk->runner->open_syscall);

	return event && event->syscall.returned ? pass_switches(walk, event, EDGE_END) : NULL;
}

static struct error *queue_event(struct walk *walk, const struct kernel_event *event,
				 const struct visit *visit, uint32_t node)
{
	struct walk_event *moment = queue_moment(walk, WALK_KERNEL);

	TRY_ALLOC(moment);
	if (event->cpu != UNKNOWN_ID && event->cpu != moment->cpu) {
		moment->source = UNKNOWN_ID;
		moment->cpu = event->cpu;
	}
	moment->time = walk->input.recording->has_times ? event->time : UNKNOWN_TIME;
	moment->stack = node;
	if (visit && visit->is_cut)
		moment->depth = MIN(moment->depth, visit->depth);
	moment->event = event;
	walk->events++;
	walk->unplaced_events += !visit;
	return NULL;
}

static struct error *deliver(void *context, struct kernel_event *event, struct visit *visit)
{
	struct walk *walk = context;
	struct runner *runner = walk->runner;
	uint32_t node;

	if (runner->open_syscall && event->time > runner->open_syscall->end_time)
		TRY(end_open_syscall(walk));
	if (event->kind == KERNEL_EVENT_SYSCALL) {
		runner->open_syscall = event;
		/* A 32-bit program's numbers mean other calls. */
		if (!runner->stack.is_a64)
			event->name = UNNAMED_SYSCALL;
	}
	/* The event that switches is shown, whichever way it does. */
	bool was_on = runner_is_on(runner);

	TRY(find_stack(walk, event, visit, &node));
	if (!was_on)
		TRY(pass_switches(walk, event, EDGE_START));
	if (walk->options.wants & WANT_KERNEL && runner_is_on(runner) &&
	    passes_filters(walk, event)) {
		TRY(queue_event(walk, event, visit, node));
	}
	return was_on ? pass_switches(walk, event, EDGE_START) : NULL;
}

struct match_rules walk_match_rules(struct walk *walk)
{
	const struct recording *recording = walk->input.recording;
	const struct trace_clock *clock = flow_clock(walk->input.flow);

	return (struct match_rules){
		.timed = recording->has_times && walk_tells_time(walk),
		.error = clock->method == CLOCK_METHOD_FITTED ? clock->error : 0,
		.lossy = sideband_counts(recording->sideband).lost_records,
		.has_syscalls = walk->log.has[KERNEL_EVENT_SYSCALL],
		.has_faults = walk->log.has[KERNEL_EVENT_FAULT],
		.deliver = deliver,
		.context = walk,
	};
}

/* What an untraced kernel did for a thread takes no instructions, but it does take time. */
static struct error *count_kernel_time(struct walk *walk, const struct visit *visit)
{
	struct runner *runner = walk->runner;
	uint32_t node;

	if (visit->ran_traced_code || visit->kind == VISIT_UNSEEN || !walk->match_rules.timed ||
	    visit->start == UNKNOWN_TIME || visit->end == UNKNOWN_TIME ||
	    !runner_is_selected(runner))
		return NULL;
	uint64_t time = time_on_cpu(walk->input.recording->sideband, runner->thread, visit->start,
				    visit->end);

	if (!time)
		return NULL;
	TRY(stack_child_node(&runner->stack, visit->stack, walk->store.functions.kernel, &node));
	walk->store.tree.nodes.items[node].time += time;
	return NULL;
}

static struct error *end_visit(struct walk *walk, uint64_t time, bool is_cut)
{
	struct runner *runner = walk->runner;
	struct visit *visit = &runner->visit;

	if (visit->kind == VISIT_NONE)
		return NULL;
	visit->end = time == UNKNOWN_TIME || visit->start == UNKNOWN_TIME ? visit->start
									  : MAX(time, visit->start);
	visit->is_cut = is_cut;
	if (runner->events.next != runner->events.end)
		TRY(match_visit(&runner->events, &walk->match_rules, visit));
	if (!is_cut)
		TRY(count_kernel_time(walk, visit));
	visit->kind = VISIT_NONE;
	return end_open_syscall(walk);
}

static void start_visit(struct runner *runner, enum visit_kind kind, uint64_t time)
{
	runner->visit = (struct visit){ kind, UNKNOWN_SYSCALL, .start = time,
					.stack = stack_node(&runner->stack),
					.depth = stack_top(&runner->stack) };
}

/* At either end of a gap: the events until now have no place in the trace. */
static struct error *deliver_unplaced(struct walk *walk)
{
	const struct match_rules *rules = &walk->match_rules;
	struct runner *runner = walk->runner;

	if (!rules->timed || runner->time == UNKNOWN_TIME)
		return NULL;
	TRY(deliver_unmatched(&runner->events, rules,
			      runner->time - MIN(runner->time, rules->error)));
	return end_open_syscall(walk);
}

struct error *catch_up(struct walk *walk, bool in_kernel)
{
	struct runner *runner = walk->runner;

	if (runner->visit.kind != VISIT_NONE) {
		runner->visit.ran_traced_code |= in_kernel;
		if (in_kernel && runner->visit.kind != VISIT_UNSEEN)
			return NULL;
		return end_visit(walk, runner->time, false);
	}
	if (runner->stack.leaving == LEAVING_UNSEEN)
		return deliver_unplaced(walk);
	/* Kernel code that no user code was seen to enter, as a kernel thread's. */
	if (walk->match_rules.timed && in_kernel && event_is_due(&runner->events, runner->time)) {
		start_visit(runner, VISIT_UNSEEN, MIN(runner->time, runner->events.next->time));
		return end_visit(walk, runner->time, false);
	}
	return NULL;
}

struct error *take_skip(struct walk *walk, uint64_t since)
{
	struct runner *runner = walk->runner;

	TRY(follow_skip(&runner->stack));
	if (runner->stack.skipped && runner->visit.kind == VISIT_NONE)
		start_visit(runner, VISIT_UNSEEN, since);
	return NULL;
}

static struct error *find_place(struct walk *walk, const struct item *item, uint64_t *place)
{
	const struct runner *runner = walk->runner;
	uint64_t address = item->exception.address;

	/* Near an exec, the mapping that the thread just ran in is surer than its space by time. */
	if (runner->instructions && runner->stack.leaving != LEAVING_UNSEEN &&
	    !follow_is_interrupted(&runner->stack)) {
		const struct mapping *mapping =
			code_tables(walk->input.code).mappings[runner->last_range.mapping];

		if (address - mapping->start < mapping->region->size) {
			*place = place_in(mapping->region->index, address - mapping->start);
			return NULL;
		}
	}
	return functions_place_of(&walk->store.functions, MAX(item->source, 0), item->thread,
				  item->time, address, place);
}

static void enter_kernel(struct walk *walk, const struct exception *exception, bool ends_block)
{
	struct runner *runner = walk->runner;
	enum exception_type type = exception->type;
	bool is_fault = type == EXCEPTION_DATA_FAULT || type == EXCEPTION_INSTRUCTION_FAULT;

	start_visit(runner,
		    type == EXCEPTION_CALL ? VISIT_SYSCALL
		    : is_fault             ? VISIT_FAULT
					   : VISIT_INTERRUPT,
		    runner->time);
	runner->visit.address = exception->address;
	if (ends_block && runner->stack.is_a64)
		runner->visit.syscall =
			syscall_before(&walk->store.functions, runner->stack.next_place,
				       walk->blocks.blocks[range_block(runner->last_range)].insns);
}

static bool may_fork(const struct walk *walk, const struct runner *runner)
{
	int syscall = runner->visit.syscall;

	if (runner->visit.kind == VISIT_SYSCALL && syscall == UNKNOWN_SYSCALL)
		syscall = syscall_before(&walk->store.functions, runner->stack.next_place,
					 CLONE_REACH);
	return syscall == SYSCALL_CLONE || syscall == SYSCALL_CLONE3;
}

struct error *take_exception(struct walk *walk, const struct item *item)
{
	struct runner *runner = walk->runner;
	struct stack *stack = &runner->stack;
	/* A system call returns to the next instruction, which may be another function's. */
	bool ends_block = item->exception.type == EXCEPTION_CALL &&
			  stack->leaving == LEAVING_ONWARD && !stack->skipped;

	if (!ends_block) {
		struct spot spot;
		uint64_t place;

		TRY(find_place(walk, item, &place));
		TRY(functions_spot(&walk->store.functions, place, &spot, NULL));
		TRY(arrive(walk, &spot));
	}
	if (runner->visit.kind == VISIT_NONE &&
	    !function_is_kernel(frame_function(stack, stack_top(stack)))) {
		enter_kernel(walk, &item->exception, ends_block);
		if (may_fork(walk, runner))
			TRY(note_fork_point(walk));
	}
	stack->leaving = LEAVING_EXCEPTION;
	runner->gaps_before = walk->gaps;
	return NULL;
}

struct error *take_gap(struct walk *walk, const struct item *item)
{
	struct runner *runner = walk->runner;

	/* The trace goes on through code that is missing, and shows where it comes back. */
	if (item->gap.reason == GAP_NO_IMAGE)
		return follow_skip(&runner->stack);
	TRY(end_visit(walk, item->time, true));
	TRY(deliver_unplaced(walk));
	walk->gaps++;
	runner->has_lost_trace = true;
	runner->events.in_step = false;
	runner->events.previous.kind = VISIT_NONE;
	forget_fork_points(runner);
	TRY(stack_pop_to(&runner->stack, OUTERMOST_FRAME, PASSAGE_UNSEEN));
	runner->stack.leaving = LEAVING_UNSEEN;
	return NULL;
}

struct error *deliver_inside_gap(struct walk *walk, const struct item *item)
{
	/* Such a gap comes from switch records, so it is on the events' own clock. */
	if (item->gap.reason != GAP_UNTRACEABLE_CPU || item->gap.duration == UNKNOWN_TIME)
		return NULL;
	return deliver_unmatched(&walk->runner->events, &walk->match_rules,
				 item->time + item->gap.duration + 1);
}

/* Until then, a thread that is in the kernel would have been seen to leave it. */
static uint64_t end_of_trace(const struct recording *recording)
{
	return recording->chunks.count ? MIN(array_last(&recording->chunks)->end, recording->end)
				       : recording->end;
}

struct error *finish_runner(struct walk *walk)
{
	struct runner *runner = walk->runner;

	TRY(end_visit(walk, end_of_trace(walk->input.recording), true));
	TRY(stack_pop_to(&runner->stack, OUTERMOST_FRAME, PASSAGE_UNSEEN));
	return deliver_unmatched(&runner->events, &walk->match_rules, UNKNOWN_TIME);
}
