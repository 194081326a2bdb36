/* What the sideband says that a thread did in the kernel. */
#pragma once

#include "decode/input/recording.h"

enum kernel_event_kind {
	KERNEL_EVENT_SYSCALL,
	KERNEL_EVENT_FAULT,
	KERNEL_EVENT_SLEEP,      /* off the CPU: from a switch out to the next switch in */
	KERNEL_EVENT_TRACEPOINT, /* any but the system calls' */
	KERNEL_EVENT_FORK,       /* it made a thread or a process */
	KERNEL_EVENT_KIND_COUNT,
};

enum fault_kind {
	FAULT_UNTOLD,
	FAULT_MINOR,
	FAULT_MAJOR,
};

enum sleep_kind {
	SLEEP_UNTOLD,
	SLEEP_BLOCKED,
	SLEEP_PREEMPTED,
};

#define SYSCALL_ARGUMENT_COUNT 6

struct tracepoint;

struct kernel_event {
	enum kernel_event_kind kind;
	int cpu;
	/* "mmap", "minor-fault", "blocked", "preempted", "irq:softirq_entry". Untrusted. */
	const char *name;
	uint64_t time, end_time;     /* on the sideband's clock; equal if it has no end */
	uint64_t duration;           /* less the recorder's pauses; UNKNOWN_TIME if it has no end */
	const struct sample *sample; /* or NULL */
	union {
		struct {
			int number;
			bool returned;
			bool interrupted; /* by the recorder: the thread's next one carries it on */
			bool resumed;     /* it carries on such a one, whose duration it includes */
			int64_t result;
			const uint8_t *arguments; /* six little-endian words, or NULL */
		} syscall;
		struct {
			enum fault_kind kind;
			uint64_t address; /* or UINT64_MAX */
		} fault;
		struct {
			enum sleep_kind kind;
			bool unfinished; /* it lasted to the end of the recording */
			bool woken_by_interrupt;
			const char *syscall; /* the name of the one that it was in, or NULL */
			const struct thread *waker; /* or NULL */
			uint64_t wait_for_cpu; /* its part after the wakeup, if one was recorded */
		} sleep;
		struct {
			const struct tracepoint *format;
			bool is_end; /* of an earlier one, which has the duration */
		} tracepoint;
		const struct thread *child;
	};
};

struct thread_log {
	ARRAY(struct kernel_event) events; /* by time */
	size_t last_syscall;               /* while they are added: its index, plus one */
};

/* Gives an event of `thread` its end and its duration. */
static inline void kernel_event_end(struct kernel_event *event, const struct recording *recording,
				    const struct thread *thread, uint64_t end_time)
{
	event->end_time = MAX(end_time, event->time);
	if (recording->has_times)
		event->duration = unpaused(recording->sideband, thread, event->time, end_time);
}
