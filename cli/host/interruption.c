/* A thread waits for the signals, since a handler could not safely walk a folder. */
#include "cli/host/interruption.h"

#include <errno.h>
#include <string.h>

#include "decode/output/export/destination.h"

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

struct error *interruption_watch_start(struct interruption_watch *watch, const char *draft)
{
	static const int endings[] = { SIGINT, SIGTERM, SIGHUP };
	AUTO_FREE char *copy = strdup(draft);
	struct sigaction action;

	TRY_ALLOC(copy);
	sigemptyset(&watch->signals);
	for (size_t i = 0; i < COUNT_OF(endings); i++)
		if (sigaction(endings[i], NULL, &action) == 0 && action.sa_handler != SIG_IGN)
			sigaddset(&watch->signals, endings[i]);
	signal(SIGXFSZ, SIG_IGN); /* a limit on file size becomes a write error */
	pthread_sigmask(SIG_BLOCK, &watch->signals, NULL);
	watch->draft = copy;
	if ((errno = pthread_create(&watch->thread, NULL, wait_for_signal, watch))) {
		watch->draft = NULL;
		return error_errno("cannot start a thread");
	}
	copy = NULL;
	return NULL;
}

void interruption_watch_stop(struct interruption_watch *watch)
{
	if (!watch->draft)
		return;
	pthread_cancel(watch->thread);
	pthread_join(watch->thread, NULL);
	pthread_sigmask(SIG_UNBLOCK, &watch->signals, NULL);
	free(TAKE(watch->draft));
}
