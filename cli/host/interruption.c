/* A thread waits for the signals, since a handler could not safely walk a folder. */
#include "cli/host/interruption.h"

#include <errno.h>
#include <string.h>

static void *wait_for_signal(void *context)
{
	const struct interruption_watch *watch = context;
	int number;

	if (sigwait(&watch->signals, &number) != 0)
		return NULL;
	pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, NULL);
	remove_draft(watch->draft);
	pthread_sigmask(SIG_UNBLOCK, &watch->signals, NULL);
	raise(number);
	return NULL;
}

static void block_signals(struct interruption_watch *watch)
{
	static const int endings[] = { SIGINT, SIGTERM, SIGHUP };
	struct sigaction action;

	sigemptyset(&watch->signals);
	for (size_t i = 0; i < COUNT_OF(endings); i++)
		if (sigaction(endings[i], NULL, &action) == 0 && action.sa_handler != SIG_IGN)
			sigaddset(&watch->signals, endings[i]);
	pthread_sigmask(SIG_BLOCK, &watch->signals, NULL);
}

static struct error *start(struct interruption_watch *watch, const char *draft)
{
	AUTO_FREE char *copy = strdup(draft);

	TRY_ALLOC(copy);
	signal(SIGXFSZ, SIG_IGN); /* a limit on file size becomes a write error */
	watch->draft = copy;
	if ((errno = pthread_create(&watch->thread, NULL, wait_for_signal, watch))) {
		watch->draft = NULL;
		return error_errno("cannot start a thread");
	}
	copy = NULL;
	return NULL;
}

struct error *interruption_open(struct interruption_watch *watch, struct destination *destination,
				const char *path, bool is_folder)
{
	/* No signal may come as the draft is made. But to open a pipe may wait for ever. */
	if (is_folder || destination_needs_draft(path))
		block_signals(watch);
	TRY((is_folder ? destination_open_folder : destination_open_file)(destination, path));
	return destination->draft ? start(watch, destination->draft) : NULL;
}

void interruption_watch_stop(struct interruption_watch *watch)
{
	if (watch->draft) {
		pthread_cancel(watch->thread);
		pthread_join(watch->thread, NULL);
	}
	pthread_sigmask(SIG_UNBLOCK, &watch->signals, NULL);
	free(TAKE(watch->draft));
}
