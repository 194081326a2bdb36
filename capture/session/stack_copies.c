/*
 * One copy from anywhere in a stretch of trace completes all of its stacks, but a view that streams
 * can use it only from there on, and some cannot be unwound. So a thread's first few after a break
 * are sent at once. A few later ones, ever further apart into the past, are held back in case the
 * sink wraps.
 */
#include "capture/session/stack_copies.h"

#include "capture/failure.h"
#include "capture/sideband/fatal_signals.h"
#include "capture/sideband/feed.h"
#include "capture/sideband/records.h"
#include "common/advice.h"

/* X0 to X30, SP and PC: the first of AArch64's perf registers. */
#define REGISTER_COUNT 33
#define COPY_HEADER_SIZE ((2 + REGISTER_COUNT) * sizeof(uint64_t))

/* Trace takes about a nanosecond a byte at the least, so this gives a full sink its copy. */
#define SHORTEST_PERIOD NS_PER_MS
#define LONGEST_PERIOD (4 * NS_PER_MS)
#define COPIES_PER_WINDOW 4
#define SHORTEST_PERIOD_IN_WINDOWS (500 * NS_PER_US)

/* For threads that never run for long: at most about so many of their switches a second. */
#define SWITCH_FREQUENCY 500

/* A full ring drops the newest copies, which a sink that wraps meanwhile needs most. */
#define RING_TIME (512 * NS_PER_MS)
#define SMALLEST_RING MIB
#define ALL_RINGS (64 * MIB)
#define UNPRIVILEGED_RING_SIZE (256 * KIB)
#define DEFAULT_ROOM (4 * MIB)

/* Of a thread's copies after a break, those whose count is a power of 4 up to this, and the second.
 */
#define LAST_EARLY_COUNT 64
#define NEVER_BROKEN (1ULL << 32) /* the count of a thread whose every call is in the trace */

/* A thread has one held copy of each rank, which is replaced 4 times as seldom as the one before.
 */
#define RANKS 4
#define RANK_OF_SIGNAL RANKS

struct held {
	int tid, rank;
	uint64_t time, stretch;
	struct packer copy, signal; /* the fields of two trailer entries; either may be empty */
};

struct stack_copies {
	struct stack_copies_setup setup;
	struct event_list events;
	struct fatal_signal_event signal_event;
	uint64_t signal_id; /* its enum event_id; or 0 */
	struct feed *feed;
	int own_pid;

	struct trace_span off; /* when the trace was last off */
	uint64_t starting;     /* from when some CPUs may have been on again */
	bool has_stopped;      /* at `off.from`, which the reading has not passed yet */
	uint64_t stretch;      /* how often the reading has passed a stop */
	bool is_unbroken;      /* the trace has all that the target has done */
	bool has_seen_crash;

	struct map counts;       /* by thread: its copies since its last break */
	struct map strayed;      /* by thread: when it came to a CPU that is not traced */
	ARRAY(struct held) held; /* oldest first */
	size_t held_size;
};

static bool is_snapshot(const struct stack_copies *copies)
{
	return copies->setup.plan->request.snapshot;
}

/* Whether drains lose nothing, so that they are no breaks. */
static bool is_lossless(const struct stack_copies_setup *setup)
{
	return setup->plan->request.pauses && !setup->window;
}

static bool begins_whole(const struct stack_copies_setup *setup)
{
	return setup->target_is_new && setup->plan->request.scope != SCOPE_CPUS;
}

/* A copy is placed in the trace by its time, and filters leave out the exception that it is of. */
static bool needs_samples(const struct stack_copies_setup *setup)
{
	const struct trace_request *request = &setup->plan->request;

	return request->stack_size && !request->features.no_timestamps && !request->filter_count &&
	       !(is_lossless(setup) && begins_whole(setup) && request->pinned);
}

static uint64_t period_of(const struct stack_copies_setup *setup)
{
	uint64_t period = MAX(SHORTEST_PERIOD, MIN(setup->capacity, LONGEST_PERIOD));

	if (!setup->window)
		return is_lossless(setup) ? LONGEST_PERIOD : period;
	return MAX(SHORTEST_PERIOD_IN_WINDOWS, MIN(setup->window / COPIES_PER_WINDOW, period));
}

static struct error *add_event(struct stack_copies *copies, const char *name,
			       struct side_event event)
{
	uint64_t size = copies->setup.plan->request.stack_size;

	if (size) {
		event.attr.sample_type |= PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER;
		event.attr.sample_regs_user = (1ULL << REGISTER_COUNT) - 1;
		event.attr.sample_stack_user = roundup(size, sizeof(uint64_t));
	}
	TRY_ALLOC(array_reserve(&copies->events, copies->events.count + 1) &&
		  (event.name = strdup(name)));
	copies->events.items[copies->events.count++] = event;
	return NULL;
}

static struct error *add_samplers(struct stack_copies *copies)
{
	bool privileged = copies->setup.plan->rights.whole_cpus;
	struct side_event timer = { .attr = event_attr(PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CPU_CLOCK),
				    .on_traced_cpus = true };
	struct side_event switches = timer;

	timer.attr.sample_period = period_of(&copies->setup);
	timer.attr.exclude_idle = true;
	timer.attr.exclude_kernel = !privileged;
	TRY(add_event(copies, "cpu-clock", timer));
	switches.attr.config = PERF_COUNT_SW_CONTEXT_SWITCHES;
	switches.attr.freq = true;
	switches.attr.sample_freq = SWITCH_FREQUENCY;
	return privileged ? add_event(copies, "context-switches", switches) : NULL;
}

static struct error *list_events(struct stack_copies *copies)
{
	struct side_event ring_owner = { .attr = event_attr(PERF_TYPE_SOFTWARE,
							    PERF_COUNT_SW_DUMMY) };

	ring_owner.attr.exclude_kernel = true;
	TRY(add_event(copies, "dummy", ring_owner));
	if (needs_samples(&copies->setup))
		TRY(add_samplers(copies));
	if (!copies->setup.plan->rights.whole_cpus)
		return NULL;

	/* Without tracefs, the exit status still tells the signal. */
	struct error *failure = fatal_signal_event_make(true, &copies->signal_event);

	if (failure) {
		error_free(failure);
		return NULL;
	}
	copies->signal_id = EVENT_ID_SIDEBAND + copies->events.count;
	return add_event(copies, FATAL_SIGNAL_TRACEPOINT,
			 (struct side_event){ .attr = copies->signal_event.attr,
					      .filter = copies->signal_event.filter });
}

static size_t ring_size(const struct stack_copies *copies)
{
	const struct stack_copies_setup *setup = &copies->setup;
	uint64_t wanted = setup->plan->request.stack_size * (RING_TIME / period_of(setup));
	size_t size = SMALLEST_RING;

	if (!setup->plan->rights.whole_cpus)
		return UNPRIVILEGED_RING_SIZE;
	while (needs_samples(setup) && !is_snapshot(copies) && size < wanted &&
	       2 * size * cpu_list_count(&setup->plan->traced) <= ALL_RINGS)
		size *= 2;
	return size;
}

static struct error *open_events(struct stack_copies *copies)
{
	const struct plan *plan = copies->setup.plan;
	bool privileged = plan->rights.whole_cpus;
	/* A running process may have many threads, and each would need its own descriptors. */
	struct feed_setup setup = {
		.events = &copies->events,
		.online = plan->topology->online,
		.traced = plan->traced,
		.threads =
			privileged && !copies->setup.target_is_new ? NULL : copies->setup.threads,
		.inherit = plan->request.scope == SCOPE_PROCESS,
		.ring_size = ring_size(copies),
	};

	TRY(list_events(copies));
	if (copies->events.count == 1)
		return NULL;
	array_for_each (cpu, &plan->topology->cpus)
		cpu_list_add(&setup.present, cpu->number);
	return feed_open(&setup, &copies->feed);
}

struct error *stack_copies_open(const struct stack_copies_setup *setup,
				struct stack_copies **result)
{
	struct stack_copies *copies = malloc(sizeof *copies);

	TRY_ALLOC(copies);
	*copies = (struct stack_copies){ .setup = *setup,
					 .own_pid = getpid(),
					 .off.to = UNKNOWN_TIME,
					 .is_unbroken = begins_whole(setup) };

	struct error *failure = open_events(copies);

	if (!failure) {
		*result = copies;
		return NULL;
	}
	stack_copies_close(copies);

	struct error *error =
		notes_add(setup->notes, "stacks will not survive gaps: %s\n  " ADVICE_NO_STACK_COPY,
			  failure->message);

	error_free(failure);
	return error;
}

struct error *stack_copies_start(struct stack_copies *copies)
{
	return copies && copies->feed ? feed_start(copies->feed) : NULL;
}

void stack_copies_mute(const struct stack_copies *copies, bool is_muted)
{
	if (copies && copies->feed)
		feed_mute(copies->feed, is_muted);
}

size_t stack_copies_unread(const struct stack_copies *copies)
{
	return copies && copies->feed ? feed_unread(copies->feed) : 0;
}

void stack_copies_resume(struct stack_copies *copies, uint64_t starting)
{
	if (!copies)
		return;
	copies->starting = starting;
	copies->off.to = capture_now();
}

void stack_copies_stop(struct stack_copies *copies)
{
	if (!copies)
		return;
	copies->off = (struct trace_span){ capture_now(), UNKNOWN_TIME };
	copies->has_stopped = true;
}

static bool is_wanted(const struct stack_copies *copies, const struct record *record)
{
	const struct stack_copies_setup *setup = &copies->setup;

	return setup->plan->request.scope == SCOPE_CPUS
		       ? record->pid > 0 && record->pid != copies->own_pid
		       : processes_is_target(setup->processes, record->pid);
}

struct error *stack_copies_see(struct stack_copies *copies, const struct record *record)
{
	if (!copies || is_snapshot(copies) || !record_is_switch(record) ||
	    record_is_switch_out(record) ||
	    cpu_list_has(&copies->setup.plan->traced, record->cpu) || !is_wanted(copies, record))
		return NULL;

	struct map_entry *strayed = map_add(&copies->strayed, record->tid);

	TRY_ALLOC(strayed);
	strayed->value = record->time;
	return NULL;
}

static void held_free(struct held *held)
{
	packer_free(&held->copy);
	packer_free(&held->signal);
}

/* `time` is when a backlog takes it to have come. */
static struct error *send(const struct stack_copies *copies, const struct held *held, uint64_t time)
{
	const struct capture_output *output = copies->setup.output;

	if (held->signal.size)
		TRY(record_send_entry(TRAILER_SIGNAL, time, held->signal.bytes, held->signal.size,
				      output));
	return held->copy.size ? record_send_entry(TRAILER_STACK_COPY, time, held->copy.bytes,
						   held->copy.size, output)
			       : NULL;
}

static void drop(struct stack_copies *copies, size_t index)
{
	struct held *held = &copies->held.items[index];

	copies->held_size -= held->copy.size + sizeof *held;
	held_free(held);
	memmove(held, held + 1, (--copies->held.count - index) * sizeof *held);
}

/* Takes over what `fresh` owns. */
static struct error *hold(struct stack_copies *copies, struct held *fresh)
{
	for (size_t i = copies->held.count; i-- > 0;) {
		const struct held *held = &copies->held.items[i];

		if (held->stretch + 1 < fresh->stretch ||
		    (held->stretch == fresh->stretch && held->tid == fresh->tid &&
		     held->rank == fresh->rank))
			drop(copies, i);
	}
	TRY_ALLOC(array_push(&copies->held, *fresh));
	copies->held_size += fresh->copy.size + sizeof *fresh;
	*fresh = (struct held){ 0 };
	while (copies->held_size > (copies->setup.room ?: DEFAULT_ROOM)) {
		/* Or the counts of a daemon, which may never stop, would grow without end. */
		if (is_snapshot(copies))
			map_remove(&copies->counts, copies->held.items->tid);
		drop(copies, 0);
	}
	return NULL;
}

/* Sends and forgets the held ones of that span, from that rank up. */
static struct error *release(struct stack_copies *copies, struct trace_span span, int rank)
{
	for (size_t i = copies->held.count; i-- > 0;) {
		const struct held *held = &copies->held.items[i];

		if (held->time < span.from || held->time > span.to || held->rank < rank)
			continue;
		TRY(send(copies, held, span.to));
		drop(copies, i);
	}
	return NULL;
}

static struct error *pass_stop(struct stack_copies *copies)
{
	struct trace_span span = { 0, copies->off.from };

	copies->has_stopped = false;
	copies->stretch++;
	if (!is_lossless(&copies->setup)) {
		copies->is_unbroken = false;
		map_free(&copies->counts);
		map_free(&copies->strayed);
	}
	if (is_snapshot(copies))
		span.from = copies->setup.processes->span.from;
	return release(copies, span, is_snapshot(copies) ? 0 : RANK_OF_SIGNAL);
}

/* Leaves `out` empty for a thread of the kernel's, and for a 32-bit one. */
static struct error *pack_copy(struct packer *out, const struct record *record,
			       struct reader *sample)
{
	if (read_u64(sample) != PERF_SAMPLE_REGS_ABI_64)
		return NULL;

	const void *registers = read_bytes(sample, REGISTER_COUNT * sizeof(uint64_t));
	uint64_t room = read_u64(sample);
	const void *stack = read_bytes(sample, room);
	uint64_t size = room ? read_u64(sample) : 0;

	if (sample->overrun || size > room)
		return NULL;
	pack_u64(out, record->time);
	pack_u32(out, record->tid);
	pack_u32(out, size);
	pack_bytes(out, registers, REGISTER_COUNT * sizeof(uint64_t));
	pack_bytes(out, stack, size);
	return packer_check(out);
}

static struct error *pack_signal(struct packer *out, const struct record *record,
				 struct delivered_signal signal)
{
	pack_u64(out, record->time);
	pack_u32(out, record->pid);
	pack_u32(out, record->tid);
	pack_u32(out, signal.number);
	pack_u32(out, signal.code);
	pack_u32(out, signal.has_handler ? TRAILER_SIGNAL_HAS_HANDLER : 0);
	return packer_check(out);
}

/* Some runtimes handle faults all day, so of those only a thread's last is kept. */
static struct error *take_signal(struct stack_copies *copies, const struct record *record,
				 struct reader *sample, struct held *held)
{
	struct delivered_signal signal = fatal_signal_read(&copies->signal_event, sample);

	TRY(pack_signal(&held->signal, record, signal));
	TRY(pack_copy(&held->copy, record, sample));
	held->rank = RANK_OF_SIGNAL;
	copies->has_seen_crash |= !signal.has_handler;
	return signal.has_handler ? hold(copies, held) : send(copies, held, held->time);
}

static struct error *count_copy(struct stack_copies *copies, const struct record *record,
				uint64_t *result)
{
	struct map_entry *count = map_add(&copies->counts, record->tid);
	const struct map_entry *strayed = map_find(&copies->strayed, record->tid);

	TRY_ALLOC(count);
	if (!count->value && (copies->is_unbroken || is_snapshot(copies)))
		count->value = NEVER_BROKEN;
	if (strayed && strayed->value < record->time) {
		count->value = 0;
		map_remove(&copies->strayed, record->tid);
	}
	*result = ++count->value;
	return NULL;
}

static struct error *take_copy(struct stack_copies *copies, const struct record *record,
			       struct reader *sample, struct held *held)
{
	uint64_t count;
	bool is_early = record->time > copies->off.from && record->time < copies->off.to;

	if (is_early && (copies->starting < copies->off.from || record->time < copies->starting))
		return NULL;
	TRY(pack_copy(&held->copy, record, sample));
	/* A thread that is ending has no stack any more. */
	if (held->copy.size <= COPY_HEADER_SIZE)
		return NULL;
	/* A start can take long. This one may be in the trace or not, so it uses up no count. */
	if (is_early)
		return send(copies, held, held->time);
	TRY(count_copy(copies, record, &count));

	int fours = __builtin_ctzll(count) / 2;

	if (count == 2 || (count <= LAST_EARLY_COUNT && count == 1ULL << 2 * fours))
		return send(copies, held, held->time);
	held->rank = MIN(fours, RANKS - 1);
	return hold(copies, held);
}

static struct error *take_sample(void *taker, const struct record *record)
{
	struct stack_copies *copies = taker;

	if (copies->has_stopped && record->time > copies->off.from)
		TRY(pass_stop(copies));
	if (record->header->type != PERF_RECORD_SAMPLE || !is_wanted(copies, record))
		return NULL;

	CLEANUP(held_free)
	struct held held = { .tid = record->tid, .time = record->time, .stretch = copies->stretch };
	struct reader sample = sample_fields(record);

	return RECORD_AS(sample_record, record)->event == copies->signal_id
		       ? take_signal(copies, record, &sample, &held)
		       : take_copy(copies, record, &sample, &held);
}

struct error *stack_copies_read(struct stack_copies *copies)
{
	if (!copies || !copies->feed)
		return NULL;
	TRY(feed_read(copies->feed, &(struct capture_output){ take_sample, .taker = copies }));
	return copies->has_stopped ? pass_stop(copies) : NULL;
}

struct error *stack_copies_see_chunk(struct stack_copies *copies, const struct trace_chunk *chunk)
{
	if (!copies || !(chunk->flags & PERF_AUX_FLAG_TRUNCATED))
		return NULL;
	return release(copies, (struct trace_span){ chunk->start, chunk->end }, 0);
}

struct error *stack_copies_see_death(struct stack_copies *copies, int pid, int signal)
{
	if (!copies || copies->has_seen_crash || !signal_dumps_core(signal))
		return NULL;

	struct record death = { .time = copies->off.from, .pid = pid, .tid = UNKNOWN_ID };
	CLEANUP(held_free) struct held held = { 0 };

	TRY(pack_signal(&held.signal, &death, (struct delivered_signal){ .number = signal }));
	return send(copies, &held, death.time);
}

void stack_copies_renew(struct stack_copies *copies)
{
	if (!copies || !copies->feed)
		return;
	array_for_each (cpu, &copies->setup.plan->topology->cpus)
		error_free(feed_reopen_cpu(copies->feed, cpu->number));
}

void stack_copies_close(struct stack_copies *copies)
{
	if (!copies)
		return;
	feed_close(copies->feed);
	event_list_free(&copies->events);
	array_for_each (held, &copies->held)
		held_free(held);
	array_free(&copies->held);
	map_free(&copies->counts);
	map_free(&copies->strayed);
	free(copies);
}
