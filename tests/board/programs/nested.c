/*
 * nested ROUNDS [ENDING]: two threads work without a break, deep in calls that never return until
 * the end, and below the C library's qsort. Then the first one crashes: by a bad store (store), the
 * same with a handler that works on and on (handler), a call of address 0x40 (call), or abort.
 * With `survive`, it first recovers from a bad store; with `nap`, it first sleeps and works again.
 */
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define OPAQUE __attribute__((noipa))

static volatile long effect;
static long rounds;
static const char *ending = "";
static sigjmp_buf recovery;

OPAQUE static void leaf(void)
{
	effect++;
}

static void (*volatile call_leaf)(void) = leaf;

OPAQUE static void spin(long count)
{
	while (count--)
		call_leaf();
	effect++;
}

OPAQUE static void store(long *record)
{
	record[3] = 1; /* NOLINT(*.NullDereference): it is meant to crash. */
	effect++;
}

static void on_fault(int signal)
{
	if (strcmp(ending, "survive") == 0)
		siglongjmp(recovery, 1);
	spin(rounds);
	_exit(signal);
}

OPAQUE static void end(void)
{
	if (strcmp(ending, "abort") == 0 || strcmp(ending, "survive") == 0)
		abort();
	if (strcmp(ending, "nap") == 0) {
		usleep(1);
		spin(rounds);
	}
	if (strcmp(ending, "call") == 0)
		((void (*)(void))0x40)();
	if (*ending)
		store((long *)0x1000);
	effect++;
}

static int compare(const void *one, const void *other)
{
	spin(rounds);
	end();
	return one != other;
}

OPAQUE static void sort(void)
{
	int pair[2] = { 0 };

	qsort(pair, 2, sizeof *pair, compare);
}

static void *beside(void *unused)
{
	spin(rounds);
	return unused;
}

int main(int count, char **arguments)
{
	pthread_t thread;

	rounds = strtol(arguments[1], NULL, 0);
	ending = count > 2 ? arguments[2] : "";
	if (strcmp(ending, "handler") == 0 || strcmp(ending, "survive") == 0)
		signal(SIGSEGV, on_fault);
	if (strcmp(ending, "survive") == 0 && !sigsetjmp(recovery, 1))
		store(NULL);
	if (!*ending)
		pthread_create(&thread, NULL, beside, NULL);
	sort();
	return *ending ? 0 : pthread_join(thread, NULL);
}
