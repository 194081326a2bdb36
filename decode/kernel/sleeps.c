/* Makes the sleeps from the switch records, and adds what the scheduler's tracepoints tell. */
#include "decode/kernel/sleeps.h"

#include "common/partition.h"
#include "decode/kernel/syscalls.h"
#include "decode/kernel/tracepoints.h"

/* sched_switch's prev_state: a preempted task has none of these, whatever the kernel's version. */
#define STATES_NOT_RUNNABLE 0xff
#define STATE_TRACED 0x08
/* common_flags: in a hard or a soft interrupt. */
#define FLAGS_IN_INTERRUPT 0x18

static bool is_tracepoint(const struct kernel_event *event, const char *name)
{
	return event->kind == KERNEL_EVENT_TRACEPOINT && strcmp(event->name, name) == 0;
}

static bool read_field(const struct kernel_event *event, const char *name, int64_t *number)
{
	return tracepoint_number(event->tracepoint.format, event->sample, name, number);
}

/* Goes through the events that a thread has from samples, a run at a time. */
struct sampled {
	size_t next, count;
	struct kernel_event *sched_switch;  /* the last of the run, or NULL */
	const struct kernel_event *syscall; /* the last so far, or NULL */
};

static void pass_run(const struct thread_log *own, const struct run *run, uint64_t limit,
		     struct sampled *sampled)
{
	sampled->sched_switch = NULL;
	for (; sampled->next < sampled->count; sampled->next++) {
		struct kernel_event *event = &own->events.items[sampled->next];

		if (event->time >= limit)
			return;
		if (event->kind == KERNEL_EVENT_SYSCALL)
			sampled->syscall = event;
		if (event->time >= run->start && is_tracepoint(event, "sched:sched_switch"))
			sampled->sched_switch = event;
	}
}

static enum sleep_kind kind_of(const struct sideband *sideband, const struct run *run,
			       const struct kernel_event *sched_switch)
{
	int64_t state;

	if (sched_switch && read_field(sched_switch, "prev_state", &state))
		return state & STATES_NOT_RUNNABLE ? SLEEP_BLOCKED : SLEEP_PREEMPTED;
	if (sideband_tells_preemption(sideband))
		return run->preempted ? SLEEP_PREEMPTED : SLEEP_BLOCKED;
	return SLEEP_UNTOLD;
}

static bool is_recorders_doing(const struct sideband *sideband, const struct run *run,
			       const struct kernel_event *sched_switch, enum sleep_kind kind)
{
	int64_t state;

	if (run->wait == WAIT_FOR_RECORDER)
		return kind != SLEEP_BLOCKED;
	/* Outside the pauses, ptrace stops the target at each fork, exec and signal. */
	return is_paused(sideband, run->thread, run->end) ||
	       (is_under_ptrace(sideband, run->thread) && sched_switch &&
		read_field(sched_switch, "prev_state", &state) && state & STATE_TRACED);
}

static struct error *add_sleeps_of(const struct recording *recording, const struct thread *thread,
				   struct thread_log *own)
{
	static const char *const names[] = { "off-cpu", "blocked", "preempted" };
	const struct sideband *sideband = recording->sideband;
	struct sampled sampled = { .count = own->events.count };

	for_each_nth (run, thread_nth_run, thread) {
		const struct run *following = thread_nth_run(thread, run_n + 1);
		bool is_last = !following;
		uint64_t end = is_last ? MIN(thread->end, recording->end) : following->start;

		if (end <= run->end || run->end >= thread->end)
			continue;
		pass_run(own, run, end, &sampled);
		struct kernel_event *sched_switch = sampled.sched_switch;
		struct kernel_event sleep = { KERNEL_EVENT_SLEEP, run->cpu, .time = run->end,
					      .duration = UNKNOWN_TIME };

		if (sched_switch) {
			sleep.sample = sched_switch->sample;
			kernel_event_end(sched_switch, recording, thread, end);
		}
		sleep.sleep.kind = kind_of(sideband, run, sched_switch);
		sleep.sleep.unfinished = is_last;
		if (sampled.syscall && sampled.syscall->end_time > run->end)
			sleep.sleep.syscall = syscall_name(sampled.syscall->syscall.number);
		sleep.name = names[sleep.sleep.kind];
		kernel_event_end(&sleep, recording, thread, end);
		if (!is_recorders_doing(sideband, run, sched_switch, sleep.sleep.kind))
			TRY(spill_push(sideband_spill(sideband), &own->events, sleep));
	}
	return NULL;
}

/* The thread's sleep that ends first after `time`. Its sleeps are the last of its events. */
static struct kernel_event *sleep_ended_after(const struct thread_log *own, uint64_t time)
{
	struct kernel_event *events = own->events.items;
	size_t at =
		PARTITION_POINT(i, own->events.count,
				events[i].kind != KERNEL_EVENT_SLEEP || events[i].end_time < time);

	return at < own->events.count ? &events[at] : NULL;
}

/* `waker` is NULL for the idle task. */
static void apply_wakeup(const struct recording *recording, struct thread_log *logs,
			 const struct thread *waker, struct kernel_event *wakeup)
{
	int64_t tid, flags = 0;

	if (!read_field(wakeup, "pid", &tid))
		return;
	const struct thread *woken = sideband_thread(recording->sideband, tid, wakeup->time);
	struct kernel_event *sleep =
		woken ? sleep_ended_after(&logs[woken->index], wakeup->time) : NULL;

	if (!sleep || sleep->time > wakeup->time || sleep->sleep.kind == SLEEP_PREEMPTED)
		return;
	/* The wait for a CPU is the woken thread's, so it is no part of the waker's time. */
	if (!sleep->sleep.unfinished && recording->has_times)
		wakeup->duration = sleep->sleep.wait_for_cpu =
			unpaused(recording->sideband, woken, wakeup->time, sleep->end_time);
	if (is_paused(recording->sideband, woken, wakeup->time))
		return;
	read_field(wakeup, "common_flags", &flags);
	sleep->sleep.woken_by_interrupt = flags & FLAGS_IN_INTERRUPT || !waker;
	sleep->sleep.waker = sleep->sleep.woken_by_interrupt || waker->is_recorder ? NULL : waker;
}

static void apply_wakeups(const struct recording *recording, struct thread_log *logs,
			  const char *name)
{
	for (size_t i = 0; i <= sideband_counts(recording->sideband).threads; i++)
		array_for_each (event, &logs[i].events)
			if (is_tracepoint(event, name))
				apply_wakeup(recording, logs,
					     sideband_nth_thread(recording->sideband, i), event);
}

struct error *add_sleeps(const struct recording *recording, struct thread_log *logs)
{
	/* Kernel threads sleep nearly always, and where is known only if the kernel was traced. */
	for_each_nth (thread, sideband_nth_thread, recording->sideband)
		if (thread->is_user || recording->traces_kernel)
			TRY(add_sleeps_of(recording, thread, &logs[thread->index]));
	/* sched_wakeup may fire on the woken thread's CPU. sched_waking is the waker's own. */
	apply_wakeups(recording, logs, "sched:sched_wakeup");
	apply_wakeups(recording, logs, "sched:sched_waking");
	return NULL;
}
