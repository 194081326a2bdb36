/* For what the thread that drains shares with threads that a gate may keep from running. */
#pragma once

#include <pthread.h>
#include <sched.h>
#include <stdbool.h>

/* Its holder borrows the priority of whoever waits. */
static inline void lock_init(pthread_mutex_t *lock)
{
	pthread_mutexattr_t attributes;

	pthread_mutexattr_init(&attributes);
	pthread_mutexattr_setprotocol(&attributes, PTHREAD_PRIO_INHERIT);
	if (pthread_mutex_init(lock, &attributes) != 0)
		pthread_mutex_init(lock, NULL); /* the kernel has no such futexes */
	pthread_mutexattr_destroy(&attributes);
}

/* Gates run at one less than the caller. From here on, the lowest priority is below theirs. */
#define LEAST_PRIORITY_ABOVE_GATES 3

/*
 * Gives the thread the caller's real-time priority, if it has one, or takes it back. If the caller
 * stands above gates, the thread keeps the lowest, so that it is the first to run when they let it.
 */
static inline void lend_priority(pthread_t thread, bool is_lent)
{
	struct sched_param lent = { 0 };

	sched_getparam(0, &lent);
	if (!is_lent)
		lent.sched_priority = lent.sched_priority >= LEAST_PRIORITY_ABOVE_GATES;
	pthread_setschedparam(thread, lent.sched_priority ? SCHED_FIFO : SCHED_OTHER, &lent);
}
