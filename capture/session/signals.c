/* Signals through a descriptor, so that no handler and no global state is needed. */
#include "capture/session/signals.h"

#include <errno.h>
#include <poll.h>
#include <sys/signalfd.h>

static bool is_ignored(int signal)
{
	struct sigaction action;

	return sigaction(signal, NULL, &action) == 0 && action.sa_handler == SIG_IGN;
}

struct error *signals_take(struct signals *signals)
{
	static const int taken[] = { SIGINT,  SIGTERM, SIGQUIT, SIGUSR1, SIGUSR2,
				     SIGALRM, SIGXCPU, SIGCHLD, SIGPIPE, SIGXFSZ };
	sigset_t set;

	sigemptyset(&set);
	for (size_t i = 0; i < COUNT_OF(taken); i++)
		sigaddset(&set, taken[i]);
	if (!is_ignored(SIGHUP)) /* as under nohup */
		sigaddset(&set, SIGHUP);
	/* Ignoring this one would have the kernel throw the command's status away. */
	signal(SIGCHLD, SIG_DFL);
	signals->fd = signalfd(-1, &set, SFD_CLOEXEC | SFD_NONBLOCK);
	if (signals->fd < 0)
		return error_errno("cannot watch for signals");
	pthread_sigmask(SIG_BLOCK, &set, &signals->original_mask);
	signals->taken = true;
	return NULL;
}

static void read_signals(struct signals *signals, bool *child_changed)
{
	struct signalfd_siginfo info;

	while (read(signals->fd, &info, sizeof info) == sizeof info) {
		/* For the last two, the write that caused them fails too, and says more. */
		if (info.ssi_signo == SIGCHLD) {
			*child_changed = true;
		} else if (info.ssi_signo != SIGPIPE && info.ssi_signo != SIGXFSZ) {
			signals->ending = (int)info.ssi_signo;
			signals->from_terminal =
				info.ssi_code == SI_KERNEL || (int)info.ssi_pid == getpid();
		}
	}
}

struct error *signals_wait(struct signals *signals, uint64_t time, int other_fd,
			   bool *child_changed)
{
	struct timespec timeout = { (time_t)(time / NS_PER_SECOND), (long)(time % NS_PER_SECOND) };
	struct pollfd watched[] = { { signals->fd, POLLIN, 0 }, { other_fd, POLLIN, 0 } };
	int ready = ppoll(watched, COUNT_OF(watched), time == UNKNOWN_TIME ? NULL : &timeout, NULL);

	if (ready < 0 && errno != EINTR)
		return error_errno("cannot wait for signals");
	if (ready > 0)
		read_signals(signals, child_changed);
	return NULL;
}

void signals_give_back(struct signals *signals)
{
	bool child_changed;

	if (!signals->taken)
		return;
	read_signals(signals, &child_changed);
	close(signals->fd);
	pthread_sigmask(SIG_SETMASK, &signals->original_mask, NULL);
	signals->taken = false;
}
