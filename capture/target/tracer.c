/* The ptrace state of each thread, as the manual page describes it for PTRACE_SEIZE. */
#include "capture/target/tracer.h"

#include <errno.h>
#include <signal.h>
#include <sys/ptrace.h>
#include <sys/wait.h>

#include "capture/failure.h"
#include "capture/sideband/proc.h"

/* A thread's value in the map: these flags, and the signal to give it in the low bits. */
#define THREAD_SIGNAL 0xff
#define THREAD_STOPPED 0x100
#define THREAD_JOB_STOPPED 0x200 /* by SIGSTOP or the like, and so must stay */
#define THREAD_IN_KERNEL 0x400   /* it was interrupted, and stops before it leaves the kernel */
#define THREAD_STEPS 0x800

#define SYSCALL_STOP (SIGTRAP | 0x80)
#define STOP_EVENT(status) ((status) >> 16)
#define PATIENCE_NS (2 * NS_PER_MS)

static long request(enum __ptrace_request what, int tid, uintptr_t data)
{
	return ptrace(what, tid, NULL, data);
}

struct error *tracer_seize(struct tracer *tracer, int tid)
{
	uintptr_t options = PTRACE_O_TRACEEXEC | PTRACE_O_TRACESYSGOOD;

	if (tracer->follows)
		options |= PTRACE_O_TRACECLONE | PTRACE_O_TRACEFORK | PTRACE_O_TRACEVFORK;
	TRY_ALLOC(map_add(&tracer->threads, tid));
	if (request(PTRACE_SEIZE, tid, options) == 0)
		return NULL;

	struct error *error = error_errno("cannot attach to thread %d with ptrace", tid);

	map_remove(&tracer->threads, tid);
	return error;
}

/* The kernel also refuses a thread that has ended, and one that we got by following its maker. */
static bool needs_no_seizing(struct tracer *tracer, int tid)
{
	struct task_status status;

	if (!proc_read_status(tid, &status) || status.state == 'Z' || status.state == 'X')
		return true;
	return request(PTRACE_INTERRUPT, tid, 0) == 0 && map_add(&tracer->threads, tid);
}

struct error *tracer_seize_family(struct tracer *tracer, int pid)
{
	/* A thread that is not seized yet may make another meanwhile. */
	for (bool seized = true; seized;) {
		AUTO_IDS struct id_list tids = { 0 };

		seized = false;
		TRY(proc_list_family_threads(pid, &tids));
		array_for_each (tid, &tids) {
			if (map_find(&tracer->threads, *tid))
				continue;

			struct error *error = tracer_seize(tracer, *tid);

			if (error && !needs_no_seizing(tracer, *tid))
				return error;
			seized |= !error;
			error_free(error);
		}
	}
	return NULL;
}

static int event_message(int tid)
{
	unsigned long message = 0;

	request(PTRACE_GETEVENTMSG, tid, (uintptr_t)&message);
	return (int)message;
}

static struct error *note_stop(struct tracer *tracer, int tid, int status)
{
	uint64_t state = THREAD_STOPPED;
	struct tracer_stop stop = { tid, .is_exec = STOP_EVENT(status) == PTRACE_EVENT_EXEC };
	int signal = WSTOPSIG(status), other;

	switch (STOP_EVENT(status)) {
	case 0:
		stop.signal = signal == SYSCALL_STOP ? 0 : signal;
		break;
	case PTRACE_EVENT_STOP:
		state |= signal == SIGTRAP ? 0 : THREAD_JOB_STOPPED;
		break;
	case PTRACE_EVENT_EXEC:
		/* A thread that calls exec takes the ID of the first, and its own is gone. */
		map_remove(&tracer->threads, event_message(tid));
		tracer->child_at_exec |= tid == tracer->child;
		break;
	default:
		other = event_message(tid);
		TRY_ALLOC(!other || map_add(&tracer->threads, other));
	}

	struct error *error = tracer->watcher.context
				      ? tracer->watcher.stopped(tracer->watcher.context, &stop)
				      : NULL;
	struct map_entry *thread = map_add(&tracer->threads, tid);

	if (!thread)
		return error_first(error, error_no_memory());
	thread->value = state | stop.signal | (stop.steps ? THREAD_STEPS : 0);
	return error;
}

struct error *tracer_collect(struct tracer *tracer, bool wait)
{
	for (;; wait = false) {
		int status;
		int tid = (int)TEMP_FAILURE_RETRY(
			waitpid(-1, &status, __WALL | __WNOTHREAD | (wait ? 0 : WNOHANG)));

		if (tid < 0 && wait)
			return error_errno("cannot wait for the command");
		if (tid <= 0)
			return NULL;
		if (WIFSTOPPED(status)) {
			TRY(note_stop(tracer, tid, status));
			continue;
		}
		map_remove(&tracer->threads, tid);
		if (tid == tracer->child) {
			tracer->child_ended = true;
			tracer->child_status = status;
		}
		if (tracer->watcher.context)
			TRY(tracer->watcher.ended(tracer->watcher.context, tid));
	}
}

static struct error *interrupt_all(struct tracer *tracer)
{
	AUTO_IDS struct id_list gone = { 0 };

	map_for_each (thread, &tracer->threads) {
		thread->value &= ~THREAD_IN_KERNEL;
		if (!(thread->value & THREAD_STOPPED) &&
		    request(PTRACE_INTERRUPT, (int)thread->key, 0) != 0)
			TRY_ALLOC(array_push(&gone, (int)thread->key));
	}
	array_for_each (tid, &gone)
		map_remove(&tracer->threads, *tid);
	return NULL;
}

static bool may_run(const struct map_entry *thread)
{
	return !(thread->value & (THREAD_STOPPED | THREAD_IN_KERNEL));
}

static bool any_may_run(const struct tracer *tracer)
{
	map_for_each (thread, &tracer->threads)
		if (may_run(thread))
			return true;
	return false;
}

/* A thread that waits for a disk, or for its vfork child, may not stop for a long time. */
static void excuse_sleepers(struct tracer *tracer)
{
	struct task_status status;

	map_for_each (thread, &tracer->threads)
		if (may_run(thread) &&
		    (!proc_read_status((int)thread->key, &status) || status.state != 'R'))
			thread->value |= THREAD_IN_KERNEL;
}

struct error *tracer_pause(struct tracer *tracer)
{
	const struct timespec patience = { .tv_nsec = PATIENCE_NS };
	sigset_t child_signal;

	sigemptyset(&child_signal);
	sigaddset(&child_signal, SIGCHLD);
	TRY(interrupt_all(tracer));
	while (any_may_run(tracer)) {
		if (sigtimedwait(&child_signal, NULL, &patience) < 0)
			excuse_sleepers(tracer);
		TRY(tracer_collect(tracer, false));
	}
	/* A stop is told a moment before the thread leaves its CPU. Any request waits for that. */
	map_for_each (thread, &tracer->threads)
		if (thread->value & THREAD_STOPPED)
			event_message((int)thread->key);
	return NULL;
}

static enum __ptrace_request way_on(const struct tracer *tracer, uint64_t state)
{
	if (tracer->releasing)
		return PTRACE_DETACH;
	if (state & THREAD_JOB_STOPPED)
		return PTRACE_LISTEN;
	if (state & THREAD_STEPS)
		return PTRACE_SINGLESTEP;
	return tracer->stops_at_syscalls ? PTRACE_SYSCALL : PTRACE_CONT;
}

void tracer_resume(struct tracer *tracer)
{
	map_for_each (thread, &tracer->threads) {
		/* This fails only for a thread that was killed meanwhile. */
		if (thread->value & THREAD_STOPPED)
			request(way_on(tracer, thread->value), (int)thread->key,
				thread->value & THREAD_SIGNAL);
		thread->value = 0;
	}
	if (tracer->releasing)
		map_free(&tracer->threads);
}

struct error *tracer_release(struct tracer *tracer)
{
	struct error *error = tracer_pause(tracer);

	tracer->releasing = true;
	tracer_resume(tracer);
	return error;
}

void tracer_free(struct tracer *tracer)
{
	map_free(&tracer->threads);
}
