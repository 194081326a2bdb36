/* stall TID: stops that one thread, says so, and lets it go on when it is killed itself. */
#include <stdio.h>
#include <stdlib.h>
#include <sys/ptrace.h>
#include <sys/wait.h>
#include <unistd.h>

int main(int count, char **arguments)
{
	int tid = atoi(arguments[count - 1]);

	if (ptrace(PTRACE_SEIZE, tid, NULL, NULL) || ptrace(PTRACE_INTERRUPT, tid, NULL, NULL) ||
	    waitpid(tid, NULL, __WALL) != tid || puts("stalled") < 0 || fflush(stdout))
		return 1;
	return pause();
}
