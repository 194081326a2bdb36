/* hog CPU: keeps that CPU from every other thread, until it is killed. */
#define _GNU_SOURCE
#include <sched.h>
#include <stdlib.h>

int main(int count, char **arguments)
{
	struct sched_param highest = { sched_get_priority_max(SCHED_FIFO) };
	cpu_set_t only;

	CPU_ZERO(&only);
	CPU_SET(atoi(arguments[count - 1]), &only);
	if (sched_setaffinity(0, sizeof only, &only) || sched_setscheduler(0, SCHED_FIFO, &highest))
		return 1;
	for (;;)
		continue;
}
