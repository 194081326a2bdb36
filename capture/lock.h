/* A mutex for what the thread that drains shares with threads that a gate may keep from running. */
#pragma once

#include <pthread.h>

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
