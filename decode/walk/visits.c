/* A visit is matched with its events when it ends, as only then are both its times known. */
#include "decode/walk/visits.h"

#include "decode/kernel/syscalls.h"
#include "decode/stack/chains.h"
#include "decode/stack/follow.h"
#include "decode/stack/idioms.h"

static bool passes_filters(const struct visits *visits, const struct kernel_event *event)
{
	const struct flow_filter *filter = &visits->filter;
	uint64_t least = visits->min_duration;

	if (least && (event->duration == UNKNOWN_TIME || event->duration < least))
		return false;
	if (cpu_list_count(&filter->cpus) && event->cpu != UNKNOWN_ID &&
	    !cpu_list_has(&filter->cpus, event->cpu))
		return false;
	return event->time >= filter->start_time &&
	       (!filter->end_time || event->time < filter->end_time) &&
	       flow_selects_thread(visits->input->flow, visits->task->thread);
}

/* The stack of an event: the trace's, completed by the sample's call chain if it has one. */
static struct error *find_stack(struct task *task, const struct kernel_event *event,
				struct visit *visit, uint32_t *node)
{
	struct stack *stack = &task->stack;
	struct chain chain;

	*node = visit ? visit->stack : NO_STACK;
	if (visit && (*node != stack_node(stack) || !stack_has_unknown_base(stack) ||
		      visit->kind == VISIT_UNSEEN))
		return NULL;
	chain.count = 0;
	if (event->sample)
		TRY(chain_read(&task->context->store.functions, event->sample, &chain));
	if (!visit)
		return chain_node(&chain, stack, node);
	TRY(chain_reveal(&chain, stack));
	*node = visit->stack = stack_node(stack);
	/* One leaf, whose caller the chain skips: for this event, the chain says more. */
	if (chain.count > 1 && stack_has_unknown_base(stack) &&
	    stack_host_top(stack) == OUTERMOST_FRAME + 1)
		return chain_node(&chain, stack, node);
	return task_show_frames(task);
}

static struct error *pass_bounds(struct task *task, const struct kernel_event *event,
				 enum edge edge)
{
	task->is_started =
		selection_at_event(&task->context->selection, task->is_started, event, edge);
	return task_show_frames(task);
}

static struct error *end_open_syscall(struct task *task)
{
	const struct kernel_event *event = TAKE(task->open_syscall);

	return event && event->syscall.returned ? pass_bounds(task, event, EDGE_END) : NULL;
}

static struct error *queue_event(struct visits *visits, const struct kernel_event *event,
				 const struct visit *visit, uint32_t node)
{
	struct walk_event *queued;

	TRY(task_queue(visits->task, WALK_KERNEL, &queued));
	if (event->cpu != UNKNOWN_ID && event->cpu != queued->cpu) {
		queued->source = UNKNOWN_ID;
		queued->cpu = event->cpu;
	}
	queued->time = visits->input->recording->has_times ? event->time : UNKNOWN_TIME;
	queued->stack = node;
	if (visit && visit->is_cut)
		queued->depth = MIN(queued->depth, visit->depth);
	queued->event = event;
	visits->events++;
	visits->unplaced_events += !visit;
	return NULL;
}

static struct error *deliver(void *context, struct kernel_event *event, struct visit *visit)
{
	struct visits *visits = context;
	struct task *task = visits->task;
	uint32_t node;

	span_join(&task->reach, (struct time_span){ event->time, event->time });
	if (task->open_syscall && event->time > task->open_syscall->end_time)
		TRY(end_open_syscall(task));
	if (event->kind == KERNEL_EVENT_SYSCALL) {
		task->open_syscall = event;
		/* A 32-bit program's numbers mean other calls. */
		if (!task->stack.is_a64)
			event->name = UNNAMED_SYSCALL;
	}
	if (event->kind == KERNEL_EVENT_SLEEP && !event->sleep.syscall && visit &&
	    visit->kind == VISIT_SYSCALL && task->stack.is_a64)
		event->sleep.syscall = syscall_name(visit->syscall);
	/* The event that starts or stops the selection is shown. */
	bool was_on = task_is_on(task);

	TRY(find_stack(task, event, visit, &node));
	if (!was_on)
		TRY(pass_bounds(task, event, EDGE_START));
	if (task->context->wants & WANT_KERNEL && task_is_on(task) && passes_filters(visits, event))
		TRY(queue_event(visits, event, visit, node));
	return was_on ? pass_bounds(task, event, EDGE_START) : NULL;
}

struct error *visits_init(struct visits *visits, bool needs_events, struct notes *notes)
{
	const struct recording *recording = visits->input->recording;
	const struct trace_clock *clock = flow_clock(visits->input->flow);

	if (needs_events)
		TRY(event_log_build(&visits->log, recording, notes));
	visits->rules = (struct match_rules){
		.timed = recording->has_times && clock_tells_time(clock),
		.error = clock_tells_time(clock) ? clock->error : 0,
		.lossy = sideband_counts(recording->sideband).lost_records,
		.has_syscalls = visits->log.has[KERNEL_EVENT_SYSCALL],
		.has_faults = visits->log.has[KERNEL_EVENT_FAULT],
		.deliver = deliver,
		.context = visits,
	};
	return NULL;
}

/* What an untraced kernel did for a thread takes no instructions, but it does take time. */
static struct error *count_kernel_time(struct visits *visits, struct task *task,
				       const struct visit *visit)
{
	uint32_t node;

	if (visit->ran_traced_code || visit->kind == VISIT_UNSEEN || !visits->rules.timed ||
	    visit->start == UNKNOWN_TIME || visit->end == UNKNOWN_TIME || !task_is_selected(task))
		return NULL;
	uint64_t time = time_on_cpu(visits->input->recording->sideband, task->thread, visit->start,
				    visit->end);

	if (!time)
		return NULL;
	TRY(stack_child_node(&task->stack, visit->stack, task->context->store.functions.kernel,
			     &node));
	task->context->store.tree.nodes.items[node].time += time;
	task->sums.time += time;
	return NULL;
}

static struct error *end_visit(struct visits *visits, struct task *task, uint64_t time, bool is_cut)
{
	struct visit *visit = &task->visit;

	if (visit->kind == VISIT_NONE)
		return NULL;
	visit->end = time == UNKNOWN_TIME || visit->start == UNKNOWN_TIME ? visit->start
									  : MAX(time, visit->start);
	visit->is_cut = is_cut;
	visits->task = task;
	if (task->events.next != task->events.end)
		TRY(match_visit(&task->events, &visits->rules, visit));
	if (!is_cut)
		TRY(count_kernel_time(visits, task, visit));
	visit->kind = VISIT_NONE;
	return end_open_syscall(task);
}

static void start_visit(struct task *task, enum visit_kind kind, uint64_t time)
{
	task->visit = (struct visit){ kind, UNKNOWN_SYSCALL, .start = time,
				      .stack = stack_node(&task->stack),
				      .depth = stack_top(&task->stack) };
}

void visits_enter(struct task *task, const struct exception *exception, int syscall)
{
	enum exception_type type = exception->type;
	bool is_fault = type == EXCEPTION_DATA_FAULT || type == EXCEPTION_INSTRUCTION_FAULT;

	start_visit(task,
		    type == EXCEPTION_CALL ? VISIT_SYSCALL
		    : is_fault             ? VISIT_FAULT
					   : VISIT_INTERRUPT,
		    task->time);
	task->visit.address = exception->address;
	task->visit.syscall = syscall;
}

struct error *visits_deliver_before(struct visits *visits, struct task *task, uint64_t time)
{
	visits->task = task;
	return deliver_unmatched(&task->events, &visits->rules, time);
}

/* At either end of a gap: the events until now have no place in the trace. */
static struct error *deliver_unplaced(struct visits *visits, struct task *task)
{
	const struct match_rules *rules = &visits->rules;

	if (!rules->timed || task->time == UNKNOWN_TIME)
		return NULL;
	TRY(visits_deliver_before(visits, task, task->time - MIN(task->time, rules->error)));
	return end_open_syscall(task);
}

struct error *visits_catch_up(struct visits *visits, struct task *task, bool in_kernel)
{
	if (task->visit.kind != VISIT_NONE) {
		task->visit.ran_traced_code |= in_kernel;
		if (in_kernel && task->visit.kind != VISIT_UNSEEN)
			return NULL;
		return end_visit(visits, task, task->time, false);
	}
	if (task->stack.leaving == LEAVING_UNSEEN)
		return deliver_unplaced(visits, task);
	/* Kernel code that no user code was seen to enter, as a kernel thread's. */
	if (visits->rules.timed && in_kernel && event_is_due(&task->events, task->time)) {
		start_visit(task, VISIT_UNSEEN, MIN(task->time, task->events.next->time));
		return end_visit(visits, task, task->time, false);
	}
	return NULL;
}

struct error *visits_skip(struct task *task, uint64_t since)
{
	TRY(follow_skip(&task->stack));
	if (task->stack.skipped && task->visit.kind == VISIT_NONE)
		start_visit(task, VISIT_UNSEEN, since);
	return NULL;
}

struct error *visits_cut(struct visits *visits, struct task *task, uint64_t time)
{
	TRY(end_visit(visits, task, time, true));
	TRY(deliver_unplaced(visits, task));
	task->events.in_step = false;
	task->events.previous.kind = VISIT_NONE;
	return NULL;
}

/* Until then, a thread that is in the kernel would have been seen to leave it. */
static uint64_t end_of_trace(const struct recording *recording)
{
	return recording->chunks.count ? MIN(array_last(&recording->chunks)->end, recording->end)
				       : recording->end;
}

struct error *visits_finish(struct visits *visits, struct task *task)
{
	TRY(end_visit(visits, task, end_of_trace(visits->input->recording), true));
	TRY(stack_pop_to(&task->stack, OUTERMOST_FRAME, PASSAGE_UNSEEN));
	return visits_deliver_before(visits, task, UNKNOWN_TIME);
}
