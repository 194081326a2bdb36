/*
 * Works while signals arrive: a timer's at any instruction, and its own after a system call.
 * usage: signals TIMER SIZE, where TIMER is 1, or 0 to run the same instructions with no timer.
 */
#include <asm/signal.h>
#include <linux/time.h>

#include "bare.h"

FUNCTION void on_signal(int number)
{
	(void)number;
}

/* Returning through this, instead of the vDSO, keeps every instruction in the program. */
void restore(void);
__asm__(".type restore, %function\n"
	"restore:\n"
	"	mov x8, #139\n" /* rt_sigreturn */
	"	svc 0\n"
	".size restore, . - restore\n");

FUNCTION void handle(long number)
{
	static const struct sigaction action = { .sa_handler = on_signal,
						 .sa_flags = SA_RESTORER,
						 .sa_restorer = restore };
	register long x8 __asm__("x8") = __NR_rt_sigaction, x0 __asm__("x0") = number;
	register const void *x1 __asm__("x1") = &action, *x2 __asm__("x2") = 0;
	register long x3 __asm__("x3") = sizeof action.sa_mask;

	__asm__ volatile("svc 0" : "+r"(x0) : "r"(x8), "r"(x1), "r"(x2), "r"(x3) : "memory");
}

int main(int count, char **arguments)
{
	const struct itimerval often = { { 0, 2000 }, { 0, 100 * parse_number(arguments[1]) } };

	handle(SIGUSR1);
	handle(SIGALRM);
	system_call(__NR_setitimer, ITIMER_REAL, (long)&often, 0);
	for (int i = 0; i < 10; i++) {
		work(parse_number(arguments[count - 1]));
		system_call(__NR_kill, system_call(__NR_getpid, 0, 0, 0), SIGUSR1, 0);
	}
	return 0;
}
