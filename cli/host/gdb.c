/*
 * The socket loses its name before gdb starts, and gdb reaches it by a descriptor that it inherits.
 * So no command holds a name from outside, and nothing is left behind.
 */
#include "cli/host/gdb.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <spawn.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <sys/wait.h>

#include "common/array.h"
#include "common/file.h"
#include "common/text.h"

#define GDB "gdb-multiarch"
#define SIGNALLED 128

static char *const early_settings[] = {
	"set auto-load off",
	"set debuginfod enabled off",
};

static char *const settings[] = {
	"set osabi none", /* or it would look for the dynamic linker's and the kernel's data */
	"set sysroot target:", "set remotetimeout 1000",
	"set print finish off", /* it takes an unavailable result for 0 */
};

static char *const late_settings[] = {
	"set scheduler-locking step", /* or it does not say which thread steps back */
	"queue-signal 0",             /* or it warns that it cannot pass the crash's on */
};

static struct error *listen_unnamed(int listener, int *handle)
{
	AUTO_FREE char *folder = text_format("%s/cstrace-XXXXXX", temporary_folder());
	struct sockaddr_un address = { .sun_family = AF_UNIX };

	TRY_ALLOC(folder);
	if (!mkdtemp(folder))
		return temporary_file_failure(
			error_errno("cannot make a folder in %s", temporary_folder()));
	AUTO_CLOSE int inside = open(folder, O_PATH | O_CLOEXEC);

	snprintf(address.sun_path, sizeof address.sun_path, "/proc/self/fd/%d/socket", inside);
	bool is_made = bind(listener, (struct sockaddr *)&address, sizeof address) == 0 &&
		       listen(listener, 1) == 0 && (*handle = open(address.sun_path, O_PATH)) >= 0;
	struct error *error = is_made ? NULL : error_errno("cannot make a socket for gdb");

	remove_tree(folder);
	return error;
}

struct words {
	ARRAY(char *);
};

static bool add_commands(struct words *words, char *option, char *const *commands, size_t count)
{
	for (size_t i = 0; i < count; i++)
		if (!array_push(words, option) || !array_push(words, commands[i]))
			return false;
	return true;
}

static struct error *spawn(char **arguments, int handle, int *pid)
{
	/* gdb would tell of each file that it reads from us, and that this may be slow. */
	AUTO_FREE char *target = text_format(
		"pipe target remote /proc/self/fd/%d | grep -av -e '^Reading ' -e '^warning: File transfers'",
		handle);
	AUTO_ARRAY struct words words = { 0 };

	TRY_ALLOC(target && array_push(&words, GDB) && array_push(&words, "-quiet") &&
		  add_commands(&words, "-iex", early_settings, COUNT_OF(early_settings)) &&
		  add_commands(&words, "-ex", settings, COUNT_OF(settings)) &&
		  add_commands(&words, "-ex", &target, 1) &&
		  add_commands(&words, "-ex", late_settings, COUNT_OF(late_settings)));
	do
		TRY_ALLOC(array_push(&words, *arguments));
	while (*arguments++);
	errno = posix_spawnp(pid, GDB, NULL, NULL, words.items, environ);
	if (errno == ENOENT)
		return error_hint(error_new("%s is not installed", GDB), "try: sudo apt install %s",
				  GDB);
	return errno ? error_errno("cannot start %s", GDB) : NULL;
}

struct error *gdb_start(char **arguments, struct gdb *gdb)
{
	AUTO_CLOSE int listener = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0), handle = -1;
	int life[2]; /* gdb holds the writing end for as long as it runs */

	TRY(listen_unnamed(listener, &handle));
	if (pipe(life) != 0)
		return error_errno("cannot start %s", GDB);
	AUTO_CLOSE int end = life[0];
	struct error *error = spawn(arguments, handle, &gdb->pid);
	struct pollfd events[] = { { listener, POLLIN, 0 }, { end, POLLIN, 0 } };

	close(life[1]);
	TRY(error);
	signal(SIGINT, SIG_IGN);
	signal(SIGPIPE, SIG_IGN);
	TEMP_FAILURE_RETRY(poll(events, COUNT_OF(events), -1));
	gdb->connection = events->revents ? accept4(listener, NULL, NULL, SOCK_CLOEXEC) : -1;
	return NULL;
}

int gdb_finish(struct gdb *gdb)
{
	int status = 0;

	close_descriptor(&gdb->connection);
	TEMP_FAILURE_RETRY(waitpid(gdb->pid, &status, 0));
	return WIFEXITED(status) ? WEXITSTATUS(status) : SIGNALLED + WTERMSIG(status);
}
