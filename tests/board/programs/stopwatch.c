/* Prints the clock before and after each of some calls, without ever leaving its CPU. */
#include <stdio.h>
#include <time.h>

#define LAPS 3

static long long now(void)
{
	struct timespec time;

	clock_gettime(CLOCK_MONOTONIC_RAW, &time);
	return time.tv_sec * 1000000000LL + time.tv_nsec;
}

/* The system call has a timestamp of its own. */
__attribute__((noinline)) void lap(void)
{
	register long number __asm__("x8") = 173; /* getppid */

	__asm__ volatile("svc 0" : : "r"(number) : "x0", "memory");
}

int main(void)
{
	long long times[LAPS][2];

	for (int i = 0; i < LAPS; i++) {
		for (volatile int spin = 0; spin < 20000; spin++)
			;
		times[i][0] = now();
		lap();
		times[i][1] = now();
	}
	for (int i = 0; i < LAPS; i++)
		printf("lap %lld %lld\n", times[i][0], times[i][1]);
	return 0;
}
