/*
 * stepper [-c] COMMAND...: runs COMMAND an instruction at a time, as a debugger would. With -c it
 * stays attached, and lets COMMAND run freely.
 */
#include <string.h>
#include <sys/ptrace.h>
#include <sys/wait.h>
#include <unistd.h>

int main(int count, char **arguments)
{
	int runs_freely = count > 2 && strcmp(arguments[1], "-c") == 0;
	pid_t child = count > 1 ? fork() : -1;
	int status = -1;

	if (child == 0) {
		ptrace(PTRACE_TRACEME, 0, NULL, NULL);
		execvp(arguments[1 + runs_freely], arguments + 1 + runs_freely);
		_exit(127);
	}
	while (child > 0 && waitpid(child, &status, 0) == child && WIFSTOPPED(status))
		ptrace(runs_freely ? PTRACE_CONT : PTRACE_SINGLESTEP, child, NULL, NULL);
	return status != 0;
}
