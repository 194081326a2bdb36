/* Running a short-lived thread on a given CPU. */
#include "capture/sideband/visit.h"

#include <sched.h>
#include <time.h>

#define VISITOR_STACK_SIZE (256 * KIB)

static void *do_nothing(void *nothing)
{
	return nothing;
}

static void begin(struct visit *visit, int cpu, void *(*stay)(void *), void *context, bool urgent)
{
	pthread_attr_t attributes;
	cpu_set_t only;

	visit_end(visit);
	CPU_ZERO(&only);
	CPU_SET(cpu, &only);
	if (pthread_attr_init(&attributes) != 0)
		return;
	if (urgent && pthread_attr_setinheritsched(&attributes, PTHREAD_EXPLICIT_SCHED) == 0 &&
	    pthread_attr_setschedpolicy(&attributes, SCHED_FIFO) == 0)
		pthread_attr_setschedparam(&attributes,
					   &(struct sched_param){ .sched_priority = 1 });
	visit->begun = pthread_attr_setstacksize(&attributes, VISITOR_STACK_SIZE) == 0 &&
		       pthread_attr_setaffinity_np(&attributes, sizeof only, &only) == 0 &&
		       pthread_create(&visit->thread, &attributes, stay, context) == 0;
	pthread_attr_destroy(&attributes);
}

void visit_begin(struct visit *visit, int cpu)
{
	begin(visit, cpu, do_nothing, NULL, false);
}

bool visit_is_over(struct visit *visit)
{
	if (visit->begun && pthread_tryjoin_np(visit->thread, NULL) == 0)
		visit->begun = false;
	return !visit->begun;
}

void visit_end(struct visit *visit)
{
	cpu_set_t ours;

	if (!visit_is_over(visit)) {
		/* It never got its CPU, and can end on ours. */
		if (sched_getaffinity(0, sizeof ours, &ours) == 0)
			pthread_setaffinity_np(visit->thread, sizeof ours, &ours);
		pthread_join(visit->thread, NULL);
	}
	visit->begun = false;
}

bool visit_and_work(int cpu, uint64_t patience, void *(*work)(void *), void *context)
{
	struct visit visit = { 0 };
	struct timespec deadline;

	begin(&visit, cpu, work, context, true);
	if (!visit.begun)
		begin(&visit, cpu, work, context, false);
	if (!visit.begun) {
		work(context);
		return false;
	}
	clock_gettime(CLOCK_MONOTONIC, &deadline);
	patience += deadline.tv_nsec;
	deadline.tv_sec += (time_t)(patience / NS_PER_SECOND);
	deadline.tv_nsec = (long)(patience % NS_PER_SECOND);
	if (pthread_clockjoin_np(visit.thread, NULL, CLOCK_MONOTONIC, &deadline) == 0)
		return true;
	visit_end(&visit);
	return false;
}
