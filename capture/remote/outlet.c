/* Rearranging the standard descriptors, and the two threads that serve a host. */
#include "capture/remote/outlet.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <sys/eventfd.h>
#include <sys/ioctl.h>

#include "capture/lock.h"

/* TCP may take a quarter of an hour to notice a pulled cable, or never. */
#define LONGEST_SILENCE_MS (60 * 1000)

struct outlet {
	struct stream_sender stream;
	int from_host, from_command, closing;
	pthread_t threads[2];
	size_t thread_count;
};

/* Whether `fd` can be read before the outlet closes or the time is up. */
static bool await(const struct outlet *outlet, int fd, int ms, bool *is_closing)
{
	struct pollfd watched[] = { { fd, POLLIN, 0 }, { outlet->closing, POLLIN, 0 } };

	TEMP_FAILURE_RETRY(poll(watched, COUNT_OF(watched), ms));
	*is_closing = watched[1].revents;
	return watched[0].revents && !*is_closing;
}

static void *obey_host(void *context)
{
	struct outlet *outlet = context;
	bool is_closing;
	uint8_t signal;

	while (await(outlet, outlet->from_host, LONGEST_SILENCE_MS, &is_closing) &&
	       read(outlet->from_host, &signal, sizeof signal) == sizeof signal)
		if (signal)
			kill(0, signal);
	if (!is_closing) {
		outlet->stream.failure = ECONNRESET;
		kill(0, SIGTERM);
	}
	return NULL;
}

static ssize_t send_output(struct outlet *outlet)
{
	char bytes[PIPE_BUF];
	ssize_t got = read(outlet->from_command, bytes, sizeof bytes);

	if (got > 0)
		error_free(stream_send(&outlet->stream, STREAM_OUTPUT, 0, bytes, got));
	return got;
}

static void *pass_output_on(void *context)
{
	struct outlet *outlet = context;
	bool is_closing;
	int left = 0;

	while (await(outlet, outlet->from_command, -1, &is_closing) && send_output(outlet) > 0)
		continue;
	/* A child that outlives the command may never stop writing. */
	ioctl(outlet->from_command, FIONREAD, &left);
	for (ssize_t got = 1; left > 0 && got > 0; left -= (int)got)
		got = send_output(outlet);
	return NULL;
}

static struct error *start_thread(struct outlet *outlet, void *(*work)(void *))
{
	sigset_t all, before;

	/* Signals are for the recorder's thread. */
	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &before);

	int failure = pthread_create(&outlet->threads[outlet->thread_count], NULL, work, outlet);

	pthread_sigmask(SIG_SETMASK, &before, NULL);
	outlet->thread_count += !failure;
	errno = failure;
	return failure ? error_errno("cannot start a thread") : NULL;
}

/* The host's signals must reach the command, however sshd was started, and nobody else. */
static void prepare_for_signals(void)
{
	sigset_t none;

	setpgid(0, 0);
	signal(SIGINT, SIG_DFL);
	signal(SIGQUIT, SIG_DFL);
	signal(SIGTERM, SIG_DFL);
	sigemptyset(&none);
	pthread_sigmask(SIG_SETMASK, &none, NULL);
}

static struct error *serve_host(struct outlet *outlet)
{
	AUTO_CLOSE int nothing = open("/dev/null", O_RDONLY | O_CLOEXEC), to_us = -1;
	int ends[2];

	if (pipe2(ends, O_CLOEXEC) != 0)
		return error_errno("cannot make a pipe");
	outlet->from_command = ends[0];
	to_us = ends[1];
	outlet->from_host = fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
	outlet->closing = eventfd(0, EFD_CLOEXEC);
	if (outlet->from_host < 0 || outlet->closing < 0 || dup2(nothing, STDIN_FILENO) < 0 ||
	    dup2(to_us, STDOUT_FILENO) < 0 || fcntl(outlet->stream.fd, F_SETFL, O_NONBLOCK) != 0)
		return error_errno("cannot take standard input and output");
	outlet->stream.name = "to the host";
	prepare_for_signals();
	/* The stream's first bytes tell the host that we listen. */
	TRY(stream_send(&outlet->stream, STREAM_OUTPUT, 0, NULL, 0));
	TRY(start_thread(outlet, obey_host));
	return start_thread(outlet, pass_output_on);
}

struct error *outlet_check(void)
{
	if (!isatty(STDOUT_FILENO))
		return NULL;
	return error_hint(error_usage("will not write a recording to a terminal"),
			  "redirect standard output to a file or a pipe");
}

struct error *outlet_open(bool has_host, struct outlet **result)
{
	TRY(outlet_check());

	struct outlet *outlet = *result = malloc(sizeof *outlet);

	TRY_ALLOC(outlet);
	*outlet = (struct outlet){ .stream.name = "to standard output",
				   .stream.fd =
					   fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, STDERR_FILENO + 1),
				   .from_host = -1,
				   .from_command = -1,
				   .closing = -1 };
	lock_init(&outlet->stream.lock);
	if (outlet->stream.fd < 0 || dup2(STDERR_FILENO, STDOUT_FILENO) < 0)
		return error_errno("cannot take standard output");
	return has_host ? serve_host(outlet) : NULL;
}

struct stream_sender *outlet_stream(struct outlet *outlet)
{
	return &outlet->stream;
}

void outlet_close(struct outlet *outlet)
{
	if (!outlet)
		return;
	if (outlet->thread_count)
		eventfd_write(outlet->closing, 1);
	for (size_t i = 0; i < outlet->thread_count; i++)
		pthread_join(outlet->threads[i], NULL);
	close_descriptor(&outlet->stream.fd);
	close_descriptor(&outlet->from_host);
	close_descriptor(&outlet->from_command);
	close_descriptor(&outlet->closing);
	free(outlet);
}
