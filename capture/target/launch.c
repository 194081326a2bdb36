/* fork and exec, with a channel that holds the child, and tells why its exec failed. */
#include "capture/target/launch.h"
#include "common/advice.h"

#include <errno.h>
#include <fcntl.h>
#include <paths.h>
#include <sched.h>
#include <sys/socket.h>
#include <sys/stat.h>

struct sysfs_path launch_find_program(const char *name)
{
	const char *folders = getenv("PATH");
	struct sysfs_path path = { "" };
	struct stat status;

	if (strchr(name, '/')) {
		if (access(name, F_OK) == 0)
			snprintf(path.text, sizeof path.text, "%s", name);
		return path;
	}
	for (const char *next = folders ? folders : _PATH_DEFPATH;; next++) {
		int size = (int)strcspn(next, ":");

		snprintf(path.text, sizeof path.text, "%.*s%s%s", size, next, size ? "/" : "",
			 name);
		if (stat(path.text, &status) == 0 && S_ISREG(status.st_mode) &&
		    access(path.text, X_OK) == 0)
			return path;
		next += size;
		if (!*next)
			return (struct sysfs_path){ "" };
	}
}

static _Noreturn void be_the_child(const struct launch_setup *setup, int channel)
{
	char go;

	/* The channel ends without a word if the recorder dies. */
	if (TEMP_FAILURE_RETRY(read(channel, &go, sizeof go)) == sizeof go) {
		sigprocmask(SIG_SETMASK, setup->signal_mask, NULL);
		execvp(setup->command[0], setup->command);

		int number = errno;

		send(channel, &number, sizeof number, MSG_NOSIGNAL);
	}
	_exit(STATUS_NOT_FOUND);
}

static struct error *fork_child(const struct launch_setup *setup, struct launch *launch)
{
	int ends[2];

	if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0)
		return error_errno("cannot start %s", launch->name);

	int pid = fork();

	if (pid == 0) {
		close(ends[0]);
		be_the_child(setup, ends[1]);
	}

	struct error *error = pid < 0 ? error_errno("cannot start %s", launch->name) : NULL;

	close(ends[1]);
	if (error) {
		close(ends[0]);
		return error;
	}
	launch->pid = pid;
	launch->channel = ends[0];
	return NULL;
}

static struct error *pin(const struct launch *launch, const struct cpu_list *cpus)
{
	cpu_set_t set;

	CPU_ZERO(&set);
	cpu_list_for_each (cpu, cpus)
		CPU_SET(cpu, &set);
	if (sched_setaffinity(launch->pid, sizeof set, &set) == 0)
		return NULL;
	return error_hint(
		error_errno("cannot pin %s to CPUs %s", launch->name, cpu_list_format(cpus).text),
		"this control group may not use them; leave it, or " ADVICE_NO_PIN);
}

static void say_go(const struct launch *launch)
{
	/* If the child has been killed, the wait for it tells. */
	send(launch->channel, "", 1, MSG_NOSIGNAL);
}

/* Waits until the exec has closed the channel, or has failed. */
static struct error *check_exec(struct launch *launch)
{
	int number;

	if (TEMP_FAILURE_RETRY(read(launch->channel, &number, sizeof number)) != sizeof number)
		return NULL;
	launch->failure_status = number == ENOENT ? STATUS_NOT_FOUND : STATUS_CANNOT_RUN;
	errno = number;
	return error_errno("cannot run %s", launch->name);
}

static struct error *run_to_exec(struct launch *launch, struct tracer *tracer)
{
	say_go(launch);
	while (!tracer->child_at_exec && !tracer->child_ended) {
		tracer_resume(tracer);
		TRY(tracer_collect(tracer, true));
	}
	TRY(check_exec(launch));
	launch->at_exec = tracer->child_at_exec;
	return launch->at_exec ? NULL : error_new("%s was killed before it began", launch->name);
}

struct error *launch_start(const struct launch_setup *setup, struct tracer *tracer,
			   struct launch *launch)
{
	*launch = (struct launch){ .name = setup->command[0] };
	TRY(fork_child(setup, launch));
	tracer->child = launch->pid;
	if (setup->cpus)
		TRY(pin(launch, setup->cpus));

	struct error *error = tracer_seize(tracer, launch->pid);

	if (!error)
		return run_to_exec(launch, tracer);
	if (setup->needs_ptrace)
		return error;
	error_free(error);
	return NULL;
}

struct error *launch_release(struct launch *launch)
{
	if (launch->at_exec)
		return NULL;
	say_go(launch);
	return check_exec(launch);
}

void launch_abort(struct launch *launch, struct tracer *tracer)
{
	struct error *error = NULL;

	if (!launch->pid || tracer->child_ended)
		return;
	kill(launch->pid, SIGKILL);
	while (!error && !tracer->child_ended)
		error = tracer_collect(tracer, true);
	error_free(error);
}

void launch_free(struct launch *launch)
{
	if (launch->pid)
		close(launch->channel);
	launch->pid = 0;
}
